"""The machine and the versions that a profile was taken with."""

import dataclasses
from collections.abc import Iterator

from ...model import Environment
from .. import units
from ..context import Context
from ..document import Heading, Property, Section, SectionPart, Sentence
from .rates import ceilings


def build(context: Context) -> Iterator[Section]:
    """A comparison has one such section, because both of its runs were on the same machine."""
    if not context.is_requested("environment"):
        return
    first, last = context.runs.records[0].environment, context.environment
    environment = dataclasses.replace(last, cpu_ceilings=last.cpu_ceilings or first.cpu_ceilings)
    parts: list[SectionPart] = []
    for name, facts in _facts(environment).items():
        if value := ", ".join(str(fact) for fact in facts if fact):
            parts.append(Property(name, value))
    for device, known in ("cpu", environment.cpu_ceilings), ("gpu", environment.gpu_ceilings):
        if known:
            parts.append(Sentence(ceilings(device, environment)))
    yield Section(Heading("Environment", run="CPU run" if context.runs.estimate else ""), parts)


def _facts(environment: Environment) -> dict[str, list[object]]:
    versions = {
        "gpuprof": environment.gpuprof,
        "Python": environment.python,
        "NumPy": environment.numpy,
        "SciPy": environment.scipy,
        "Numba": environment.numba,
        "CuPy": environment.cupy,
    }
    cores, threads = environment.cpu_count, environment.blas_threads
    memory, floor_s = environment.gpu_memory_bytes, environment.timer_floor_s
    return {
        "Versions": [f"{name} {version}" for name, version in versions.items() if version],
        "System": [environment.system],
        "CPU": [environment.cpu, cores and units.count(cores, "logical core")],
        "BLAS": [environment.blas, threads and units.count(threads, "thread")],
        "GPU": [
            environment.gpu,
            environment.emulated and "emulated",
            memory and units.size(memory),
            environment.cuda and f"CUDA {environment.cuda}",
            environment.driver and f"driver {environment.driver}",
            environment.offload and f"{environment.offload} offload",
            floor_s and f"timer floor {units.seconds(floor_s)}",
        ],
    }
