"""This machine's best rates: measured once, in a child process, and remembered."""

import dataclasses
import json
import os
import subprocess
import time
from typing import Any, Literal

from ..model import Ceilings, Environment, codec
from ..util import helper_processes
from ..util.interruptions import reraise_interruption
from ..util.own_errors import comes_from_the_machine, report_own_error
from . import ceiling_trials, machine_notes

Side = Literal["cpu", "gpu"]

_IF_THEY_FAIL = "the report lacks this machine's best rates"
_METHOD = 1  # raise it when the trials change, so that old notes are dropped
_TIME_LIMITS_S = {"cpu": 20, "gpu": 60}
_BUSY_NOTE_LASTS_S = 3600  # rates from a busy machine are too low to keep for good
_THREAD_SETTINGS = (
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "OMP_NUM_THREADS",
)

_settled: dict[str, Ceilings | None] = {}  # by conditions; None where measuring failed


def with_ceilings(environment: Environment, may_measure: bool) -> Environment:
    """Return a copy with the ceilings that are known. A failure to measure is no error.

    With `may_measure`, those that this machine has no note of are measured, in about a second.
    """
    has_cpu = environment.numpy is not None
    has_gpu = environment.gpu is not None and not environment.emulated
    return dataclasses.replace(
        environment,
        cpu_ceilings=_find(environment, "cpu", may_measure) if has_cpu else None,
        gpu_ceilings=_find(environment, "gpu", may_measure) if has_gpu else None,
    )


def _find(environment: Environment, side: Side, may_measure: bool) -> Ceilings | None:
    conditions = _conditions(environment, side)
    if conditions in _settled:
        return _settled[conditions]
    note = machine_notes.recall("ceilings", conditions)
    noted = _decode(note)
    if noted and not _has_expired(note):
        _settled[conditions] = noted
    elif may_measure:
        _settled[conditions] = noted
        measure(environment, side, at_least=noted)
    return _settled.get(conditions, noted)


def measure(
    environment: Environment, side: Side, at_least: Ceilings | None = None
) -> Ceilings | str:
    """Measure now, and remember the result. Return it, or else why there is none.

    No rate of the result is lower than the same rate in `at_least`.
    """
    try:
        note = _run_trials(environment, side)
    except subprocess.TimeoutExpired:
        return f"no answer in {_TIME_LIMITS_S[side]} s"
    except Exception as error:  # noqa: BLE001
        reraise_interruption(error)
        if not comes_from_the_machine(error):
            report_own_error(error, _IF_THEY_FAIL)
        return str(error) or type(error).__name__
    if not (found := _decode(note)):
        return "the trials gave no rates"
    if at_least:
        _raise_to(found, at_least)
    expires = time.time() + _BUSY_NOTE_LASTS_S if note.get("was_busy") else None
    conditions = _conditions(environment, side)
    machine_notes.remember("ceilings", conditions, codec.encode(found) | {"expires": expires})
    _settled[conditions] = found
    return found


def _conditions(environment: Environment, side: Side) -> str:
    if side == "gpu":
        card = environment.gpu, environment.gpu_pci_bus_id, environment.gpu_memory_bytes
        return repr((_METHOD, *card, environment.driver))
    blas = environment.blas, environment.blas_threads
    return repr((_METHOD, environment.cpu, environment.cpu_count, *blas, environment.numpy))


def _run_trials(environment: Environment, side: Side) -> Any:
    settings = dict(os.environ)
    if environment.blas_threads:
        settings |= dict.fromkeys(_THREAD_SETTINGS, str(environment.blas_threads))
    request: dict[str, Any] = {"pci_bus_id": environment.gpu_pci_bus_id}
    if side == "cpu":
        request = {"threads": min(environment.blas_threads or 1, environment.cpu_count or 1)}
    child = helper_processes.run(
        ceiling_trials.__name__, request, _IF_THEY_FAIL, _TIME_LIMITS_S[side], settings
    )
    if child.returncode:
        reason = helper_processes.last_words(child.stderr, child.returncode)
        raise helper_processes.HelperError(reason)
    note = json.loads(child.stdout.splitlines()[-1])
    if note == ceiling_trials.OUT_OF_REACH:  # Only this process can use the card.
        return ceiling_trials.on_gpu(**request)
    return note


def _decode(note: Any) -> Ceilings | None:
    try:
        found = codec.decode_record(Ceilings, note)
    except codec.FormatError:
        return None
    sizes = [each.working_set_bytes for each in found.bandwidths]
    rates = [each.bytes_per_s for each in found.bandwidths]
    figures = found.float32_flops_per_s, found.float64_flops_per_s, *sizes, *rates
    return found if sizes and sizes == sorted(sizes) and all(figures) else None


def _has_expired(note: dict[str, Any]) -> bool:
    expires = note.get("expires")
    return expires is not None and not (isinstance(expires, float) and time.time() < expires)


def _raise_to(found: Ceilings, earlier: Ceilings) -> None:
    found.float32_flops_per_s = max(found.float32_flops_per_s, earlier.float32_flops_per_s)
    found.float64_flops_per_s = max(found.float64_flops_per_s, earlier.float64_flops_per_s)
    rates = {each.working_set_bytes: each.bytes_per_s for each in earlier.bandwidths}
    for each in found.bandwidths:
        each.bytes_per_s = max(each.bytes_per_s, rates.get(each.working_set_bytes, 0.0))
