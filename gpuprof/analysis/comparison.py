"""Sets a CPU run beside a GPU run, fairly."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Literal

from ..model import (
    FOR_A_FALLBACK,
    RANDOM_NUMBERS,
    Apply,
    ComparisonRecord,
    ProfileRecord,
    after_fallback,
)
from ..model.processes import own_applies
from .balance import children_matter
from .tables import other_threads_s, time_of

# There is no verdict if other threads have more of a run's op time than this. The profiling thread
# has then waited for gpuprof's work in those threads, which looks like the program's own time.
_THREADED_SHARE = 0.05


@dataclass(frozen=True)
class Breakdown:
    """A run's time. The first six fields are counted in a comparison, and the rest are not."""

    gpu_ops_s: float
    transfers_s: float
    fallbacks_s: float
    host_ops_s: float
    wait_s: float
    outside_s: float
    compile_s: float
    profiler_s: float
    imports_s: float
    random_draws_s: float
    random_upload_s: float

    @property
    def counted_s(self) -> float:
        ops = self.gpu_ops_s + self.fallbacks_s + self.host_ops_s
        return ops + self.transfers_s + self.wait_s + self.outside_s


def break_down(record: ProfileRecord) -> Breakdown:
    totals, applies = record.totals, own_applies(record)
    ops = [apply for apply in applies if apply.op_class not in ("Transfer", "Wait")]
    transfers = [apply for apply in applies if apply.device == "transfer"]

    def share(rows: list[Apply], total_s: float, wanted: Callable[[Apply], object]) -> float:
        """Return the wanted rows' part of `total_s`, which leaves out other threads' time."""
        all_s = time_of(rows)
        return total_s * time_of(filter(wanted, rows)) / all_s if all_s else 0.0

    return Breakdown(
        gpu_ops_s=share(ops, totals.ops_s, lambda op: op.device == "gpu"),
        transfers_s=share(transfers, totals.transfers_s, lambda copy: not is_random(copy)),
        fallbacks_s=share(ops, totals.ops_s, lambda op: op.fallback),
        host_ops_s=share(
            ops,
            totals.ops_s,
            lambda op: op.device == "cpu" and not op.fallback and not is_random(op),
        ),
        wait_s=totals.wait_s,
        outside_s=max(totals.outside_s - totals.imports_s, 0.0),
        compile_s=totals.compile_s,
        profiler_s=totals.profiler_s,
        imports_s=totals.imports_s,
        random_draws_s=share(ops, totals.ops_s, is_random),
        random_upload_s=share(transfers, totals.transfers_s, is_random),
    )


def is_random(apply: Apply) -> bool:
    """Whether it draws random numbers on the host, or uploads them.

    A comparison leaves these out. NumPy draws in both runs, where a port would use the device.
    """
    return (apply.op_class, apply.device) == ("Random", "cpu") or apply.cause == RANDOM_NUMBERS


def pipelined_bound_s(record: ProfileRecord) -> float:
    """The least that a port could take if each launch overlapped the kernel before it."""
    hidden = sum(
        max(apply.time_s - max(apply.launch_s, apply.least_kernel_s), 0.0)
        for apply in record.applies
        if apply.device == "gpu" and apply.launch_s is not None
    )
    breakdown = break_down(record)
    return breakdown.counted_s - min(hidden, breakdown.gpu_ops_s)


def launching(record: ProfileRecord) -> tuple[float, int]:
    """Return the time that the host took to start the GPU's ops, and how many there were.

    Ops that wait inside a library are left out, since their launch time is not known.
    """
    ops = [each for each in record.applies if each.device == "gpu" and each.op_class != "Wait"]
    ops = [op for op in ops if not op.waits_in_library]
    return sum(min(op.launch_s or 0.0, op.time_s) for op in ops), sum(op.calls for op in ops)


@dataclass(frozen=True)
class Verdict:
    cpu_s: float
    gpu_s: float
    winner: Literal["cpu", "gpu"] | None
    doubt: Literal["emulated", "unused", "processes", "threads", "overlap"] | None  # why no winner


def verdict(comparison: ComparisonRecord, gpu: ProfileRecord) -> Verdict:
    cpu_s, gpu_s = break_down(comparison.cpu).counted_s, break_down(gpu).counted_s
    cpu_runs, gpu_runs = comparison.cpu_runs_s or [cpu_s], comparison.gpu_runs_s or [gpu_s]
    if children_matter(comparison.cpu) or children_matter(gpu):
        return Verdict(cpu_s, gpu_s, None, "processes")
    if gpu.environment.emulated:
        return Verdict(cpu_s, gpu_s, None, "emulated")
    if not any(apply.device == "gpu" for apply in gpu.applies):
        return Verdict(cpu_s, gpu_s, None, "unused")
    if other_threads_s(gpu) > _THREADED_SHARE * time_of(gpu.applies):
        return Verdict(cpu_s, gpu_s, None, "threads")
    if max(gpu_runs) < min(cpu_runs):
        return Verdict(cpu_s, gpu_s, "gpu", None)
    if max(cpu_runs) < min(gpu_runs):
        return Verdict(cpu_s, gpu_s, "cpu", None)
    return Verdict(cpu_s, gpu_s, None, "overlap")


@dataclass
class Pair:
    """The same class, op or site in both runs. Either side may be empty."""

    cpu: list[Apply] = field(default_factory=list)
    gpu: list[Apply] = field(default_factory=list)

    @property
    def example(self) -> Apply:
        return (self.gpu or self.cpu)[0]


def pair_up(cpu: ProfileRecord, gpu: ProfileRecord, key: Callable[[Apply], Hashable]) -> list[Pair]:
    """Return the pairs, those that matter most to either run first."""
    pairs: dict[Hashable, Pair] = {}
    for apply in cpu.applies:
        pairs.setdefault(key(apply), Pair()).cpu.append(apply)
    for apply in gpu.applies:
        pairs.setdefault(key(apply), Pair()).gpu.append(apply)
    cpu_s, gpu_s = time_of(cpu.applies) or 1.0, time_of(gpu.applies) or 1.0
    return sorted(
        pairs.values(), key=lambda pair: -max(time_of(pair.cpu) / cpu_s, time_of(pair.gpu) / gpu_s)
    )


def fallbacks(record: ProfileRecord) -> list[tuple[Apply, list[Apply]]]:
    """Return each fallback with the transfers that it caused, costliest first."""
    caused: dict[Hashable, list[Apply]] = {}
    for apply in record.applies:
        if apply.device == "transfer":
            by = apply.position if apply.cause == FOR_A_FALLBACK else apply.cause
            caused.setdefault(by, []).append(apply)
    # Several ops of one library call share a position; the costliest takes the downloads.
    rows = [
        (
            each,
            caused.pop(each.position, [])
            + caused.pop(after_fallback(each.op, each.file, each.line), []),
        )
        for each in record.applies
        if each.fallback
    ]
    return sorted(rows, key=lambda row: -row[0].time_s - time_of(row[1]))
