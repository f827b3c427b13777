"""Tables with the CPU run and the GPU run in each row."""

import dataclasses
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from ..analysis import comparison as analysis
from ..analysis import selection, subprofiles
from ..analysis.comparison import Pair
from ..analysis.estimate.prediction import is_mostly_guessed
from ..analysis.tables import time_of
from ..model import Apply, Loop, ProfileRecord, Region, Totals
from ..model.estimate import Estimate, EstimatedApply
from . import layout, page, subprofile_text, table_text, units
from .layout import Row
from .page import Page


def listed(parts: dict[str, float], separator: str) -> str:
    terms = [f"{name} {units.seconds(time_s)}" for name, time_s in parts.items() if time_s]
    return separator.join(map(layout.unbroken, terms)) or "nothing"


def cpu_parts(split: analysis.Breakdown) -> dict[str, float]:
    return {"ops": split.host_ops_s, "outside ops": split.outside_s}


def gpu_parts(split: analysis.Breakdown, device: str = "GPU") -> dict[str, float]:
    return {
        f"{device} ops": split.gpu_ops_s,
        "transfers": split.transfers_s,
        "CPU fallbacks": split.fallbacks_s,
        "host ops": split.host_ops_s,
        "wait": split.wait_s,
        "outside ops": split.outside_s,
    }


def uncounted(split: analysis.Breakdown) -> dict[str, float]:
    return {
        "compile": split.compile_s,
        "profiler": split.profiler_s,
        "imports": split.imports_s,
        "random draws": split.random_draws_s,
        "their upload": split.random_upload_s,
    }


def add_tables(
    report: Page,
    cpu: ProfileRecord,
    gpu: ProfileRecord,
    inside: str = "",
    estimate: Estimate | None = None,
) -> None:
    """`inside` names the loop or the region. With `estimate`, `gpu` is that in a run's form."""
    by = report.options.by
    tables: list[tuple[str, str, str, Callable[[Apply], Hashable]]] = [
        ("Class", "class", "classes", lambda apply: apply.op_class),
        ("Ops", "op", "ops", lambda apply: apply.op),
        ("Apply", by, f"{by}s", selection.GROUP_KEYS[by])
        if by
        else ("Apply", "Apply", "Applies", lambda apply: (apply.site, apply.cause)),
    ]
    emulated = gpu.environment.emulated
    device = "estimate" if estimate and not emulated else _name(gpu)
    foreseen = {(row.id, row.cause): row for row in estimate.applies} if estimate else {}
    for title, noun, plural, key in tables:
        pairs = analysis.pair_up(_matching(report, cpu), _matching(report, gpu), key)
        shown, rest = _choose(
            pairs, report.sort_for(title), report.limit("Inner" if inside else title)
        )
        rows = []
        for pair in shown:
            mark = report.floor_mark(pair.gpu) if title == "Apply" else ""
            moved = units.size(int(_weight(pair, "bytes"))) * (report.options.sort == "bytes")
            cells = [_time(pair.cpu), mark + _time(pair.gpu), "" if emulated else _speed_up(pair)]
            if estimate and cells[-1] and is_mostly_guessed(pair.cpu, estimate, time_of(pair.cpu)):
                cells[-1] = "?"
            cells += [moved, _calls(pair)]
            example = pair.example
            if title != "Apply":
                row = Row([_places(pair)], str(key(example)))
            elif by:
                row = table_text.group_row(report, pair.gpu + pair.cpu)
            else:
                guess = foreseen.get((example.id, example.cause))
                details = _foreseen(example, guess) if guess else page.details(example)
                details.append(_remark(pair))
                row = Row([report.where(example)], example.op, example.source, details)
            rows.append(row._replace(cells=[*cells, *row.cells]))
        more = ""
        if rest:
            times = [sum(time_of(getattr(pair, side)) for pair in rest) for side in ("cpu", "gpu")]
            more = units.count(len(rest), f"more {noun}", f"more {plural}")
            more += f": CPU {units.seconds(times[0])}, {device} {units.seconds(times[1])}"
        headers = ["CPU", device, "speed-up", "bytes", "calls"]
        headers += ["where" if title == "Apply" else "on", noun.lower()]
        report.add_table(report.heading(title, inside), headers, rows, more)


def _foreseen(apply: Apply, row: EstimatedApply) -> list[str]:
    """An estimated row shows no rates, which would only repeat the card's."""
    is_copy = row.device == "transfer"
    return [
        f"{units.size(row.bytes)}, {row.cause}" if is_copy else page.operands(apply),
        f"{row.bound}-bound" if row.bound else "",
        "no FLOP count" if row.lacks_flops else "",
        f"fallback: {row.fallback}" if row.fallback else "",
        f"in {apply.library_call}" if apply.library_call and not row.fallback else "",
    ]


def _name(gpu: ProfileRecord) -> str:
    return "emulated" if gpu.environment.emulated else "GPU"


def _matching(report: Page, record: ProfileRecord) -> ProfileRecord:
    return dataclasses.replace(record, applies=report.matching(record.applies))


def _weight(pair: Pair, sort: selection.Sort) -> float:
    return max(selection.weight(pair.cpu, sort), selection.weight(pair.gpu, sort))


def _choose(pairs: list[Pair], sort: selection.Sort, limit: int) -> tuple[list[Pair], list[Pair]]:
    if sort not in ("time", "line"):
        pairs = sorted(pairs, key=lambda pair: -_weight(pair, sort))
    shown = pairs[:limit]
    if sort == "line":
        shown.sort(key=lambda pair: selection.first_place(pair.cpu or pair.gpu))
    return shown, pairs[limit:]


def _time(applies: list[Apply]) -> str:
    return units.seconds(time_of(applies)) if applies else "-"


def _speed_up(pair: Pair) -> str:
    if not pair.cpu or not any(apply.device == "gpu" and apply.time_s for apply in pair.gpu):
        return "-"
    return units.ratio(time_of(pair.cpu) / time_of(pair.gpu))


def _calls(pair: Pair) -> str:
    """One figure, or the CPU run's and the GPU run's where they differ."""
    counts = [sum(apply.calls for apply in side) for side in (pair.cpu, pair.gpu) if side]
    return "/".join(map(str, dict.fromkeys(counts)))


def _places(pair: Pair) -> str:
    """Where the GPU run did it."""
    return "+".join(sorted({apply.device for apply in pair.gpu}, reverse=True)) or "-"


def _remark(pair: Pair) -> str:
    example = pair.example
    if example.device == "transfer":
        return "not counted" if analysis.is_random(example) else ""
    if not (pair.cpu and pair.gpu):
        return f"only in the {'CPU' if pair.cpu else 'GPU'} run"
    if analysis.is_random(example):
        return "by NumPy in both, not counted"
    if len({apply.device for apply in pair.gpu}) > 1:
        return "partly by NumPy"
    return "by NumPy in both" if example.device == "cpu" and not example.fallback else ""


# ---- loops and regions ----


class _Both(NamedTuple):
    """One loop or region. A run that did not have it has an empty record."""

    what: Loop | Region
    cpu: ProfileRecord
    gpu: ProfileRecord
    counts: list[int | None]  # its steps or calls, in each run that had it


def add_loops(report: Page, cpu: ProfileRecord, gpu: ProfileRecord) -> None:
    def share(both: _Both) -> float:
        runs = (both.cpu, cpu), (both.gpu, gpu)
        return max(
            part.totals.wall_s / (analysis.break_down(run).counted_s or 1) for part, run in runs
        )

    in_full = "loops" in report.options.show
    loops = _join(report, cpu, gpu, subprofiles.loops)
    loops = sorted(
        (each for each in loops if in_full or share(each) > page.MATTERS), key=share, reverse=True
    )
    _add(report, "loop", loops, report.limit("Loops" if in_full else "Brief"), in_full)


def add_regions(report: Page, cpu: ProfileRecord, gpu: ProfileRecord) -> None:
    regions = _join(report, cpu, gpu, subprofiles.regions)
    _add(report, "region", regions, report.limit("Regions"), "regions" in report.options.show)


def _join(
    report: Page,
    cpu: ProfileRecord,
    gpu: ProfileRecord,
    find: Callable[[ProfileRecord], Sequence[tuple[Loop | Region, ProfileRecord]]],
) -> list[_Both]:
    absent = ProfileRecord(environment=gpu.environment, totals=Totals(), applies=[])
    joined: dict[Hashable, _Both] = {}
    for run in cpu, gpu:
        for what, inner in find(run):
            key = (what.file, what.line) if isinstance(what, Loop) else what.path
            both = joined.get(key) or _Both(what, absent, absent, [])
            both.counts.append(what.steps if isinstance(what, Loop) else what.totals.calls)
            joined[key] = both._replace(cpu=inner) if run is cpu else both._replace(gpu=inner)
    return [
        both
        for both in joined.values()
        if any(subprofile_text.is_wanted(report, both.what, run) for run in (both.cpu, both.gpu))
    ]


def _add(report: Page, noun: str, found: list[_Both], limit: int, in_full: bool) -> None:
    if not found:
        return
    unit, device = "step" if noun == "loop" else "call", _name(found[0].gpu)
    rows, names = [], []
    for what, cpu, gpu, counts in found[:limit]:
        cpu_s, gpu_s = (analysis.break_down(run).counted_s for run in (cpu, gpu))
        speed_up = units.ratio(cpu_s / gpu_s) if cpu_s and gpu_s else "-"
        is_loop = isinstance(what, Loop)
        where = report.place(what.file, what.line) if isinstance(what, Loop) else ""
        label = what.source if isinstance(what, Loop) else " > ".join(what.path)
        cells = [units.seconds(time_s) if time_s else "-" for time_s in (cpu_s, gpu_s)]
        cells += ["" if gpu.environment.emulated else speed_up]
        cells += ["/".join("?" if n is None else str(n) for n in dict.fromkeys(counts)), where]
        details = [_step("CPU", unit, cpu, counts[0]), _step(device, unit, gpu, counts[-1])]
        rows.append(Row(cells, label, "", details))
        names.append(f"the loop at {where}" if is_loop else f"the region {label}")
    more = units.count(len(found[limit:]), f"more {noun}") if found[limit:] else ""
    headers = ["CPU", device, "speed-up", f"{unit}s", "where", noun]
    report.add_table(
        "Loops (overhead is sampled)" if noun == "loop" else "Regions", headers, rows, more
    )
    if in_full:
        for name, both in zip(names, found, strict=False):
            add_tables(report, both.cpu, both.gpu, name)


def _step(run: str, unit: str, inner: ProfileRecord, count: int | None) -> str:
    split = analysis.break_down(inner)
    if not split.counted_s:
        return ""
    parts = {
        "ops": split.gpu_ops_s + split.host_ops_s,
        "fallbacks": split.fallbacks_s,
        "transfers": split.transfers_s,
        "wait": split.wait_s,
        "overhead": split.outside_s,
    }
    shares = ", ".join(
        f"{name} {units.percent(time_s, split.counted_s):.0f}%"
        for name, time_s in parts.items()
        if time_s or name == "overhead"
    )
    each = f" {units.seconds(split.counted_s / count)} a {unit}" if count else ""
    return f"{run}{each}: {shares}"
