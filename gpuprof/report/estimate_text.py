"""A CPU run beside its estimate for a GPU, and the card behind that estimate."""

from ..analysis import comparison, losses
from ..analysis.estimate.prediction import as_run, lacking_flops
from ..model import ProfileRecord
from ..model.estimate import Card, Estimate
from . import advice_text, layout, losses_text, page, paired_text, processes_text, sections, units
from .options import Options
from .page import Page

_SLIGHT_GAIN = 1.5  # a real port, which misses the peak rates, may well lose below this
_DOUBTS = {
    "emulated": "the card was calibrated on an emulator, and its times are not a GPU's",
    "unused": "no op would run on a GPU",
    "processes": "other processes did part of the work, which the model cannot follow",
    "threads": "ops ran in other threads, which the model cannot follow",
    "flops": "the gain would rest on ops with no FLOP count",
}


def render(
    cpu: ProfileRecord, estimate: Estimate, note: str, width: int | None, options: Options | None
) -> str:
    """`note` says why there is no GPU run."""
    return f"{write(Page([cpu], width, options), cpu, estimate)}\n\n{note}"


def write(report: Page, cpu: ProfileRecord, estimate: Estimate) -> str:
    run = as_run(cpu, estimate)
    opening = [headline(estimate), losses_text.break_even(estimate.break_even)]
    report.add_text([*opening, *_totals(cpu, run), *_cautions(cpu, estimate), *page.cautions(cpu)])
    report.add_text(processes_text.notes(cpu))
    title = page.title(cpu.name, cpu.environment, cpu.environment)
    report.add_text([title, _method(estimate.card), page.filter_note(report, cpu.applies)])
    paired_text.add_tables(report, cpu, run, estimate=estimate)
    if report.matching(apply for apply in run.applies if apply.fallback):
        report.add_fallbacks(run)
        report.add_note("These are foreseen, and their transfers are estimates.")
    if estimate.doubt in (None, "flops"):
        found = losses.find(cpu, run, estimate.card)
        losses_text.add(report, found, max(estimate.cpu_s, estimate.gpu_s), is_estimate=True)
    report.run = "CPU run"
    processes_text.add(report, cpu)
    sections.add(report, cpu)
    advice_text.add(report, cpu, "CPU run")
    return report.finish(sections.closing(report, [cpu]))


def headline(estimate: Estimate) -> str:
    cpu_s, gpu_s = estimate.cpu_s, estimate.gpu_s
    times = layout.unbroken(f"{units.seconds(cpu_s)} -> {units.seconds(gpu_s)}")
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


def _totals(cpu: ProfileRecord, run: ProfileRecord) -> list[str]:
    on_cpu, estimated = comparison.break_down(cpu), comparison.break_down(run)
    device = "emulated" if run.environment.emulated else "GPU"
    uncounted = paired_text.uncounted(on_cpu)
    uncounted["their upload (an estimate)"] = estimated.random_upload_s
    return [
        f"CPU run = {paired_text.listed(paired_text.cpu_parts(on_cpu), ' + ')}",
        f"Estimate = {paired_text.listed(paired_text.gpu_parts(estimated, device), ' + ')}",
        f"Not counted: {paired_text.listed(uncounted, ', ')}",
    ]


def _cautions(cpu: ProfileRecord, estimate: Estimate) -> list[str]:
    cautions = []
    uncounted = lacking_flops(cpu.applies, estimate)
    if (rough_s := sum(apply.time_s for apply in uncounted)) > page.MATTERS * estimate.cpu_s:
        names = ", ".join(list(dict.fromkeys(apply.op for apply in uncounted))[:3])
        cautions.append(
            f"The estimate may be far too low: {units.seconds(rough_s)} of the CPU run is in ops "
            f"with no FLOP count ({names}), which are charged only for their memory traffic."
        )
    peak, memory = cpu.totals.peak_host_bytes, int(estimate.card.memory_bytes.value)
    if peak > memory:
        cautions.append(
            f"The arrays peak at {units.size(peak)}, and the card holds {units.size(memory)}: "
            "the estimate leaves out the transfers that this would cause."
        )
    return cautions


def _method(card: Card) -> str:
    return (
        f"The model is unvalidated. It takes {describe(card)}. "
        "Choose another with --card (card= in Python)."
    )


def describe(card: Card) -> str:
    """The card's figures, as part of a sentence."""
    forms = [
        ("launch {}", units.seconds, card.launch_s),
        ("copy latency {}", units.seconds, card.copy_s),
        ("memory {}", units.byte_rate, card.memory_bytes_per_s),
        ("link {}", units.byte_rate, card.link_bytes_per_s),
        ("float32 {}", units.flop_rate, card.float32_flops_per_s),
        ("float64 {}", units.flop_rate, card.float64_flops_per_s),
    ]
    figures = ", ".join(
        layout.unbroken(form.format(unit(figure.value)) + " (assumed)" * figure.is_assumed)
        for form, unit, figure in forms
    )
    return f"{card.name}{' (EMULATED, not a GPU)' * card.emulated}: {figures}"
