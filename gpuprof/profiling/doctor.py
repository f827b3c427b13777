"""`doctor`: tries each part of gpuprof on this machine, and says what works."""

import contextlib
import dataclasses
import importlib
import platform
import warnings
from dataclasses import dataclass
from typing import Literal

from ..capture.recorder import recorder
from ..device import ceilings, host
from ..device.discovery import find_gpu, open_gpu, summarise
from ..errors import GpuprofError, NoGpuError
from ..model import Ceilings, Check
from ..version import __version__
from ..watch.hook_points import GROUPS
from ..watch.session import watching
from . import numba_trial
from .profiler import Profiler

_SPIN_S = 0.02


@dataclass(frozen=True)
class Finding:
    """The result of one check. The status "absent" is not a fault: a machine may have no GPU."""

    subject: str
    status: Literal["ok", "absent", "failed"]
    detail: str


def doctor() -> list[Finding]:
    """Check the hooks and, if there is a GPU, its timer and its answers. Measure the ceilings."""
    import numpy as np

    versions = f"gpuprof {__version__}, Python {platform.python_version()}, NumPy {np.__version__}"
    threads = host.blas_threads() or "unknown"
    environment = host.environment(host.blas_threads())
    blas = environment.blas or "BLAS"
    findings = [
        Finding("Versions", "ok", versions),
        Finding("CPU", "ok", f"{host.cpu_name()}; {blas}, threads: {threads}"),
        _rates("CPU rates", ceilings.measure(environment, "cpu"), "one thread streams"),
        _hooks(),
    ]
    try:
        # These come first, because their processes may need the card to themselves.
        guard, numba = _guard(), Finding("Numba", *numba_trial.run(find_gpu()))
        facts = open_gpu().environment
    except NoGpuError as error:
        return [*findings, Finding("GPU", "absent", str(error)), *_hook_points()]
    software = f"CuPy {facts['cupy']}, CUDA {facts['cuda']}, driver {facts['driver']}"
    if facts["emulated"]:
        software += "; it is emulated, so no time is a GPU's"
    findings.append(Finding("GPU", "ok", f"{facts['gpu']}, {software}"))
    if not facts["emulated"]:
        measured = ceilings.measure(dataclasses.replace(environment, **facts), "gpu")
        findings.append(_rates("GPU rates", measured, "it streams"))
    trials = {
        "Timer": _timer,
        "Guard": lambda: guard,
        "Offload": _offload,
        "Watching": _watching,
        "Numba": lambda: numba,
        "Kernels": _own_kernels,
    }
    for subject, trial in trials.items():
        try:
            findings.append(trial())
        except Exception as error:  # noqa: BLE001  a fault is what the caller asked about
            findings.append(Finding(subject, "failed", summarise(error)))
    return [*findings, *_hook_points()]


def _rates(subject: str, measured: Ceilings | str, streams: str) -> Finding:
    """Describe the ceilings. Without them a report lacks only one figure, so nothing has failed."""
    from ..report import units

    if isinstance(measured, str):
        return Finding(subject, "absent", f"they could not be measured: {measured}")
    single, double = measured.float32_flops_per_s, measured.float64_flops_per_s
    sizes = ", ".join(
        f"{units.byte_rate(each.bytes_per_s)} over {units.size(each.working_set_bytes)}"
        for each in measured.bandwidths
    )
    products = f"matmul {units.flop_rate(single)} in float32, {units.flop_rate(double)} in float64"
    return Finding(subject, "ok", f"{products}; {streams} {sizes}")


def _hooks() -> Finding:
    import numpy.fft
    import numpy.random  # noqa: F401  each has a self-check of its own

    try:
        with Profiler():
            pass
    except GpuprofError as error:
        return Finding("Hooks", "failed", str(error))
    if recorder.unhooked:
        return Finding("Hooks", "failed", f"these ops go unseen: {', '.join(recorder.unhooked)}")
    return Finding("Hooks", "ok", "the self-check passed")


def _timer() -> Finding:
    from ..kernels.spin import spin

    gpu = open_gpu()
    gpu.time(spin, [0])
    span_s = gpu.time(spin, [_SPIN_S])[1].time_s
    detail = (
        f"a kernel of about {_SPIN_S * 1e3:.0f} ms reads {span_s * 1e3:.1f} ms; "
        f"no work reads {gpu.environment['timer_floor_s'] * 1e6:.1f} us"
    )
    # Clocks vary and devices are shared, so only a timer that does not wait is called broken.
    return Finding("Timer", "ok" if span_s > _SPIN_S / 2 else "failed", detail)


def _guard() -> Finding:
    """Test the page guard afresh. Without it a GPU run is only slower, so nothing has failed."""
    gpu = find_gpu()
    from ..offload import guarding, selftest

    if guarding.EXISTS:
        selftest.run(gpu)  # afresh, in case a remembered failure has been mended
        selftest.problem.cache_clear()
    if reason := guarding.why_eager(gpu, is_asked_for=False):
        return Finding("Guard", "absent", f"GPU runs are eager, because {reason}")
    return Finding("Guard", "ok", "results can stay on the device until the host touches them")


def _offload() -> Finding:
    import numpy as np

    matrix, profiler = np.eye(8) + 1, Profiler(device="gpu")
    profiler.measurement.check = check = Check()
    with profiler:
        # As text, because only the user's code is offloaded, and this file is ours.
        eval("np.fft.fft(np.linalg.inv(x @ x) + 1).sum()", {"np": np, "x": matrix})
    if problems := [f"{each.op}: {each.fallback}" for each in profiler.applies if each.fallback]:
        return Finding("Offload", "failed", "; ".join(problems))
    if first := check.first_difference:
        return Finding("Offload", "failed", f"{first.op}: {first.detail}")
    return Finding("Offload", "ok", "kernels, cuBLAS, cuSOLVER and cuFFT give NumPy's answers")


def _watching() -> Finding:
    """Check that the hooks on CuPy's private parts see calls, and are not merely in place."""
    import cupy

    source = (
        "x = cp.asarray([1.0, 2.0])\nfor _ in range(9): y = -x\nfloat(y[0])\nstream.synchronize()"
    )
    with Profiler() as profiler:
        exec(source, {"cp": cupy, "stream": cupy.cuda.Stream.null})
    rows = {each.op: each for each in profiler.applies}
    expected = {"GpuFromHost", "negative", "getitem", "HostFromGpu", "synchronize"}
    if missing := sorted(expected - rows.keys()):
        return Finding("Watching", "failed", f"CuPy's {', '.join(missing)} went unseen")
    if rows["negative"].kernel_s is None:
        return Finding("Watching", "failed", "streams cannot be held, so kernel times are unknown")
    return Finding("Watching", "ok", "CuPy's ops, kernel times, hidden copies and waits are seen")


def _own_kernels() -> Finding:
    """Try both ways in which our Numba kernels are launched. Without them, ops only fall back."""
    import cupy
    import numpy as np

    from ..fusion.decorator import FuseWarning, fuse

    host = np.sin(np.arange(200.0))
    try:
        from ..kernels.accumulate import accumulate

        peaks = accumulate("maximum", cupy.asarray(host), 0)
    except (ImportError, NotImplementedError) as error:
        return Finding("Kernels", "absent", f"@fuse and a few ops cannot use the GPU: {error}")
    with warnings.catch_warnings(action="error", category=FuseWarning):
        total = fuse(lambda x, y, scale: (x * y * scale).sum())(peaks, peaks[::-1], 0.5)
    expected = np.maximum.accumulate(host)
    if not np.array_equal(peaks.get(), expected):
        return Finding("Kernels", "failed", "maximum.accumulate does not give NumPy's answer")
    if not np.isclose(float(total), (expected * expected[::-1] * 0.5).sum(), rtol=1e-12):
        return Finding("Kernels", "failed", "a fused sum does not give NumPy's answer")
    return Finding("Kernels", "ok", "@fuse and gpuprof's other Numba kernels give NumPy's answers")


def _hook_points() -> list[Finding]:
    """Return a finding for each place in CuPy and Numba that is hooked, or has moved."""
    for group in GROUPS:
        if "simulator" not in group.module:
            with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
                importlib.import_module(group.module)  # it may be absent or broken
    with contextlib.suppress(GpuprofError), Profiler():
        pass
    findings = []
    for covers, problem in watching.covered.items():
        if problem:
            findings.append(Finding("Hook", "failed", f"{covers} ({problem})"))
        elif not covers.startswith("the functions of cupyx"):  # There are too many to list.
            findings.append(Finding("Hook", "ok", covers))
    return findings
