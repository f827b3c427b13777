"""The sentences that the openings of several kinds of report share."""

from ...analysis.comparison import Breakdown
from ...analysis.tables import time_of
from ...model import Environment, ProfileRecord
from ...model.estimate import BreakEven
from .. import layout, units
from ..context import Context
from ..document import Sentence


def machine(host: Environment, device: Environment) -> str:
    text = host.cpu
    if host.blas_threads:
        text += f" ({units.count(host.blas_threads, 'BLAS thread')})"
    text = (text or "an unknown CPU") + (f" and {device.gpu}" if device.gpu else "")
    versions = {"NumPy": host.numpy, "CuPy": device.cupy}
    return text + "".join(f", {layout.unbroken(f'{k} {v}')}" for k, v in versions.items() if v)


def title(name: str, host: Environment, device: Environment) -> Sentence:
    return Sentence(f"{name or 'Profile'} on {machine(host, device)}", "title")


def filter_note(context: Context, record: ProfileRecord) -> str:
    if not context.options.match:
        return ""
    wanted = context.matching(record.applies)
    share = units.percent(time_of(wanted), time_of(record.applies))
    return (
        f'Only rows that match "{context.options.match}": {len(wanted)} of '
        f"{units.count(len(record.applies), 'Apply')}, with {share:.1f}% of the time."
    )


def gaps_in(record: ProfileRecord) -> list[Sentence]:
    """Say what the profile failed to record."""
    error, dropped = record.device_error, record.trace and record.trace.dropped
    failure = f"CUDA FAILED, and nothing on the GPU was timed after that: {error}." if error else ""
    warnings = [
        f"The trace is not whole: {dropped} later events were dropped." if dropped else "",
        f"Not seen, for want of hooks: {'; '.join(record.unseen)}." if record.unseen else "",
    ]
    return [Sentence(failure, "alarm"), *(Sentence(text, "warning") for text in warnings)]


def cpu_sum(split: Breakdown) -> Sentence:
    return _sum("CPU run", {"ops": split.host_ops_s, "outside ops": split.outside_s})


def gpu_sum(run: str, split: Breakdown, device: str = "GPU") -> Sentence:
    parts = {
        f"{device} ops": split.gpu_ops_s,
        "transfers": split.transfers_s,
        "CPU fallbacks": split.fallbacks_s,
        "host ops": split.host_ops_s,
        "wait": split.wait_s,
        "outside ops": split.outside_s,
    }
    return _sum(run, parts)


def _sum(run: str, parts: dict[str, float]) -> Sentence:
    return Sentence(f"{run} = {units.listed(parts, ' + ') or 'nothing'}", "sum")


def uncounted(split: Breakdown, estimated_upload_s: float = 0.0) -> str:
    parts = {
        "compile": split.compile_s,
        "profiler": split.profiler_s,
        "imports": split.imports_s,
        "random draws": split.random_draws_s,
        "their upload": split.random_upload_s,
        "their upload (an estimate)": estimated_upload_s,
    }
    return units.listed(parts, ", ") or "nothing"


def break_even(found: BreakEven | None) -> str:
    if found is None:
        return ""
    if found.scale is None:
        return (
            "Break-even (an estimate): at no size, because the GPU's ops and transfers would grow "
            "at least as fast as the CPU's ops."
        )
    size = layout.unbroken(f"about {float(f'{found.scale:.2g}'):,.{int(found.scale < 9.95)}f}x")
    fit = "" if found.fits else ", but then the arrays would not fit in the GPU's memory"
    return (
        f"Break-even (an estimate): with {size} the data in each call, and as many calls, "
        f"transfers included{fit}."
    )
