"""The opening of an estimate: its verdict, its doubts, and the card behind it."""

from collections.abc import Iterator

from ...analysis import comparison
from ...analysis.estimate.prediction import lacking_flops
from ...model import ProfileRecord
from ...model.estimate import Card, Estimate
from .. import layout, units
from ..context import MATTERS, Context
from ..document import Section, Sentence, prose
from . import phrases, processes

_SLIGHT_GAIN = 1.5  # A real port misses the peak rates, so below this gain it may well lose.
_DOUBTS = {
    "emulated": "the card was calibrated on an emulator, and its times are not a GPU's",
    "unused": "no op would run on a GPU",
    "processes": "other processes did part of the work, which the model cannot follow",
    "threads": "ops ran in other threads, which the model cannot follow",
    "flops": "the gain would rest on ops with no FLOP count",
}


def build(context: Context) -> Iterator[Section]:
    estimate = context.runs.estimate
    if estimate is None:
        return
    cpu, estimated = context.runs.records
    on_cpu, on_gpu = comparison.break_down(cpu), comparison.break_down(estimated)
    yield prose(
        Sentence(headline(estimate), "verdict"),
        phrases.break_even(estimate.break_even),
        phrases.cpu_sum(on_cpu),
        phrases.gpu_sum("Estimate", on_gpu, "emulated" if estimate.card.emulated else "GPU"),
        f"Not counted: {phrases.uncounted(on_cpu, on_gpu.random_upload_s)}",
        *_cautions(cpu, estimate),
        *phrases.gaps_in(cpu),
    )
    yield prose(*processes.notes(cpu))
    yield prose(
        phrases.title(cpu.name, cpu.environment, cpu.environment),
        f"The model is unvalidated. It takes {describe(estimate.card)}. "
        "Choose another with --card (card= in Python).",
        phrases.filter_note(context, cpu),
    )


def headline(estimate: Estimate) -> str:
    cpu_s, gpu_s = estimate.cpu_s, estimate.gpu_s
    times = units.change(cpu_s, gpu_s)
    if estimate.doubt:
        return f"ESTIMATE with no verdict, because {_DOUBTS[estimate.doubt]}: {times}."
    ratio = max(cpu_s, gpu_s) / max(min(cpu_s, gpu_s), 1e-9)
    if not estimate.would_gain:
        finding = f"would not gain, and be at least {units.ratio(ratio)} slower"
    elif ratio < _SLIGHT_GAIN:
        finding = f"would gain little or nothing, at most {units.ratio(ratio)}"
    else:
        finding = f"would gain, at most {units.ratio(ratio)}"
    return f"ESTIMATE, best case, for {estimate.card.name}: it {finding}: {times}."


def _cautions(cpu: ProfileRecord, estimate: Estimate) -> Iterator[Sentence]:
    uncounted = lacking_flops(cpu.applies, estimate)
    if (rough_s := sum(apply.time_s for apply in uncounted)) > MATTERS * estimate.cpu_s:
        names = ", ".join(list(dict.fromkeys(apply.op for apply in uncounted))[:3])
        yield Sentence(
            f"The estimate may be far too low: {units.seconds(rough_s)} of the CPU run is in ops "
            f"with no FLOP count ({names}), which are charged only for their memory traffic.",
            "warning",
        )
    peak, memory = cpu.totals.peak_host_bytes, int(estimate.card.memory_bytes.value)
    if peak > memory:
        yield Sentence(
            f"The arrays peak at {units.size(peak)}, and the card holds {units.size(memory)}: "
            "the estimate leaves out the transfers that this would cause."
        )


def describe(card: Card) -> str:
    """Give the card's name and figures, as part of a sentence."""
    forms = [
        ("launch {}", units.seconds, card.launch_s),
        ("copy latency {}", units.seconds, card.copy_s),
        ("memory {}", units.byte_rate, card.memory_bytes_per_s),
        ("link {}", units.byte_rate, card.link_bytes_per_s),
        ("float32 {}", units.flop_rate, card.float32_flops_per_s),
        ("float64 {}", units.flop_rate, card.float64_flops_per_s),
    ]
    figures = ", ".join(
        layout.unbroken(
            form.format(unit(figure.value)) + (" (assumed)" if figure.is_assumed else "")
        )
        for form, unit, figure in forms
    )
    return f"{card.name}{' (EMULATED, not a GPU)' if card.emulated else ''}: {figures}"
