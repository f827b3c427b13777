"""The opening of a comparison: the verdict, both runs' times, and how they were taken."""

import os
from collections.abc import Iterator

from ...analysis import comparison as analysis
from ...analysis import losses
from ...model import Check, ComparisonRecord, ProfileRecord
from .. import layout, units
from ..context import MATTERS, Context
from ..document import Section, Sentence, prose
from . import estimate_opening, phrases, processes

_DOUBTS = {
    "emulated": "No verdict, because the device is emulated and its times are not a GPU's",
    "unused": "No verdict, because no op ran on the GPU",
    "threads": "No verdict, because ops ran in other threads, so the totals include waiting for "
    "the profiler",
    "processes": "No verdict, because other processes did part of the work",
    "overlap": "No clear winner, because the repeats overlap",
}


def build(context: Context) -> Iterator[Section]:
    record = context.runs.comparison
    if record is None or record.gpu is None:
        return
    cpu, gpu = record.cpu, record.gpu
    verdict = analysis.verdict(record, gpu)
    on_cpu, on_gpu = analysis.break_down(cpu), analysis.break_down(gpu)
    bound = units.seconds(analysis.pipelined_bound_s(gpu))
    yield prose(
        Sentence(_verdict(verdict), "verdict"),
        _why_slower(gpu, on_gpu) if verdict.winner == "cpu" else "",
        _agreement(record.check),
        phrases.break_even(losses.break_even_of(record)),
        phrases.cpu_sum(on_cpu),
        phrases.gpu_sum("GPU run", on_gpu),
        f"Each GPU op was waited for. The bound for a pipelined port (an estimate) is {bound}.",
        f"Not counted, CPU run: {phrases.uncounted(on_cpu)}",
        f"Not counted, GPU run: {phrases.uncounted(on_gpu)}",
        estimate_opening.headline(record.estimate) if record.estimate else "",
        *phrases.gaps_in(gpu),
    )
    yield prose(*processes.comparison_notes(cpu, gpu))
    title = phrases.title(cpu.name, cpu.environment, gpu.environment)
    yield prose(title, _method(record), phrases.filter_note(context, gpu))


def _verdict(verdict: analysis.Verdict) -> str:
    times = units.change(verdict.cpu_s, verdict.gpu_s)
    if verdict.doubt:
        return f"{_DOUBTS[verdict.doubt]}: {times}."
    fast, slow = sorted([verdict.cpu_s, verdict.gpu_s])
    direction = "faster" if verdict.winner == "gpu" else "slower"
    return f"GPU {units.ratio(slow / max(fast, 1e-9))} {direction}: {times}."


def _why_slower(gpu: ProfileRecord, split: analysis.Breakdown) -> str:
    launch_s, launches = analysis.launching(gpu)
    launch_s = min(launch_s, split.gpu_ops_s)
    parts = {
        f"launching {units.count(launches, 'op')}": launch_s,
        "device work after the launches": split.gpu_ops_s - launch_s,
        "transfers": split.transfers_s,
        "CPU fallbacks": split.fallbacks_s,
        "host ops": split.host_ops_s,
        "waiting": split.wait_s,
        "code outside ops": split.outside_s,
    }
    shares = [
        f"{name} ({units.percent(parts[name], split.counted_s):.0f}%)"
        for name in sorted(parts, key=lambda name: -parts[name])
        if parts[name] > MATTERS * split.counted_s
    ]
    return f"Its time goes to {', '.join(shares)}."


def _agreement(check: Check | None) -> Sentence | str:
    if check is None or not check.applies:
        return "Results were not checked."
    if first := check.first_difference:
        place = f"{os.path.basename(first.file)}:{first.line}"
        text = f"RESULTS DIFFER, first in {first.op} at {place}: {first.detail}."
        return Sentence(text, "alarm")
    if not check.largest_relative_difference:
        return "Results agree exactly."
    largest = units.error(check.largest_relative_difference)
    return f"Results agree (largest relative difference {largest})."


def _method(record: ComparisonRecord) -> str:
    def spread(runs: list[float]) -> str:
        return layout.unbroken(f"{units.seconds(min(runs))} to {units.seconds(max(runs))}")

    threads = "NumPy's elementwise ops use one thread."
    if min(len(record.cpu_runs_s), len(record.gpu_runs_s)) < 2:
        return f"Only one run of each, so the noise is unknown. {threads}"
    return (
        f"Medians of {len(record.cpu_runs_s)} runs each: CPU {spread(record.cpu_runs_s)}, "
        f"GPU {spread(record.gpu_runs_s)}. {threads}"
    )
