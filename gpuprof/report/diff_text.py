"""A diff as text: the verdict, then a table for each kind of change."""

from collections.abc import Sequence

from ..analysis.diff import changes as analysis
from ..analysis.diff.changes import Change, DiffRecord, Reading, Run
from ..model import Environment
from . import layout, page, units
from .layout import Row

DOUBTS = {
    "emulated": "the device is emulated and its times are not a GPU's",
    "failed": "CUDA failed and not everything was timed",
}
_DEFAULT_ROWS = 8
_TITLES = {
    "slower": "Slower",
    "faster": "Faster",
    "emulated": "On the emulated device",
    "new": "New",
    "gone": "Gone",
}
_COUNTED = {
    "ops": "ops_s",
    "transfers": "transfers_s",
    "wait": "wait_s",
    "outside ops": "outside_s",
}
_UNCOUNTED = {"compile": "compile_s", "profiler": "profiler_s", "imports": "imports_s"}


def render(
    found: DiffRecord,
    sides: Sequence[tuple[str, Environment]],
    warnings: Sequence[str],
    width: int | None,
    rows: int | None,
) -> str:
    if rows is not None and rows < 1:
        raise ValueError(f"rows must be 1 or more, not {rows}")
    width = layout.page_width(width)

    def text(*paragraphs: str) -> str:
        return "\n".join(layout.paragraph(each, width) for each in paragraphs if each)

    files = _file_names(found.changes)
    emulated = sides[0][1].emulated, sides[1][1].emulated
    sections = [
        text(
            _verdict(found),
            _parts("Counted", _COUNTED, found.before, found.after),
            _parts("Not counted", _UNCOUNTED, found.before, found.after),
        ),
        text(*_titles(sides), *(f"Warning: {each}" for each in warnings)),
    ]
    for status, title in _TITLES.items():
        if changes := [row for row in found.changes if row.status == status]:
            sections.append(_table(title, changes, files, emulated, width, rows or _DEFAULT_ROWS))
    sections.append(text(_unchanged(found), _rule(found)))
    return "\n\n".join(filter(None, sections))


def against_limit(found: DiffRecord, limit: float, has_failed: bool) -> str:
    before_s, after_s = found.before.counted_s, found.after.counted_s
    change = f"{_arrow(before_s, after_s)}{_percent(found, decimals=1)}"
    if not has_failed:
        is_over = 100 * (after_s - before_s) > limit * before_s
        reason = "is over the limit of {}, but within noise" if is_over else "is within {}"
        return f"passed: {change} {reason.format(f'{limit:g}%')}"
    verdict = f"failed: {change} is slower than the limit of {limit:g}%"
    worst = next((row for row in found.changes if row.status in ("slower", "new")), None)
    if worst is None or worst.change_s < (after_s - before_s) / 10:
        return f"{verdict}; the change is spread over many sites"
    place = f" at {_where(worst.latest, _file_names(found.changes))}" * bool(worst.latest.line)
    cause = f"{worst.op or 'time outside ops'}{place}, {_signed(worst.change_s)}"
    return layout.printable(f"{verdict}; the largest part is {cause}")


# ---- the text around the tables ----


def _arrow(before_s: float, after_s: float) -> str:
    return f"{units.seconds(before_s)} -> {units.seconds(after_s)}"


def _signed(change_s: float) -> str:
    return f"{'-' if change_s < 0 else '+'}{units.seconds(abs(change_s))}"


def _percent(found: DiffRecord, decimals: int = 0) -> str:
    before_s = found.before.counted_s
    change = units.percent(found.after.counted_s - before_s, before_s)
    return f" ({change:+z.{decimals}f}%)" if before_s else ""


def _verdict(found: DiffRecord) -> str:
    before_s, after_s = found.before.counted_s, found.after.counted_s
    times = layout.unbroken(_arrow(before_s, after_s))
    if found.doubt:
        return f"No verdict, because {DOUBTS[found.doubt]}: {times}."
    if found.verdict == "same":
        has_rows = any(row.status != "same" for row in found.changes)
        return f"No change{' in total' * has_rows} beyond noise: {times}{_percent(found)}."
    fast_s, slow_s = sorted([before_s, after_s])
    if fast_s and slow_s >= 1.5 * fast_s:
        return f"{units.ratio(slow_s / fast_s)} {found.verdict}: {times}."
    return f"{str(found.verdict).capitalize()}: {times}{_percent(found)}."


def _parts(label: str, fields: dict[str, str], before: Run, after: Run) -> str:
    times = {name: (getattr(before, key), getattr(after, key)) for name, key in fields.items()}
    terms = [
        layout.unbroken(f"{name} {_arrow(*pair)}") for name, pair in times.items() if any(pair)
    ]
    return f"{label}: {', '.join(terms)}" if terms else ""


def _titles(sides: Sequence[tuple[str, Environment]]) -> list[str]:
    (old_name, old), (new_name, new) = sides
    if page.title("", old, old) == page.title("", new, new):
        return [page.title(f"{old_name} -> {new_name}", new, new)]
    return [page.title(f"Before: {old_name}", old, old), page.title(f"After: {new_name}", new, new)]


def _unchanged(found: DiffRecord) -> str:
    same = [row for row in found.changes if row.status == "same" and row.op]
    if not same:
        return ""
    text = f"Within noise, each by itself: {units.count(len(same), 'site')}, {_sums(same)}."
    firm_s = sum(row.firm_s for row in same)
    if found.verdict in ("slower", "faster") and firm_s / found.firm_s > 0.25:
        text += f" Small changes among them add up to {_signed(firm_s)}."
    return text


def _sums(changes: Sequence[Change]) -> str:
    before_s = sum(row.before.time_s for row in changes if row.before)
    after_s = sum(row.after.time_s for row in changes if row.after)
    return layout.unbroken(_arrow(before_s, after_s))


def _rule(found: DiffRecord) -> str:
    longer_s = max(found.before.counted_s, found.after.counted_s)
    least = units.seconds(max(analysis.ROW_SHARE * longer_s, analysis.LEAST_CHANGE_S))
    noise, wide = found.noise_percent, analysis.THIN_FACTOR * found.noise_percent
    return (
        f"To be slower or faster, a site must move by over {least}, and by over {noise:g}% in its "
        f"total, median and fastest call; by over {wide:g}% if only its total is known"
        f"{', or if nothing else about it changed' * (found.verdict == 'same')}."
    )


# ---- the tables ----


def _file_names(changes: Sequence[Change]) -> dict[str, str]:
    """Each run's files are named apart, as two checkouts would otherwise seem to clash."""
    old = layout.short_names(row.before.file for row in changes if row.before)
    return old | layout.short_names(row.after.file for row in changes if row.after)


def _where(reading: Reading, files: dict[str, str]) -> str:
    return f"{files[reading.file]}:{reading.line}" if reading.line else "-"


def _table(
    title: str,
    changes: Sequence[Change],
    files: dict[str, str],
    emulated: tuple[bool, bool],
    width: int,
    limit: int,
) -> str:
    shown, rest = changes[:limit], changes[limit:]
    first = changes[0]
    is_paired = bool(first.before and first.after)
    columns = {
        "before": [_time(row.before) for row in shown],
        "after": [_time(row.after) for row in shown],
    }
    if is_paired and first.status != "emulated":
        columns["change"] = [_signed(row.change_s) for row in shown]
        columns["factor"] = [_factor(row) for row in shown]
    columns["calls"] = [_calls(row) for row in shown]
    columns["where"] = [_where(row.latest, files) for row in shown]
    columns = {header: cells for header, cells in columns.items() if set(cells) != {"-"}}
    rows = [
        Row(cells, row.op or "outside ops", row.latest.source, _details(row, files, emulated))
        for row, *cells in zip(shown, *columns.values(), strict=True)
    ]
    more = ""
    if rest:
        total = _sums(rest) if is_paired else units.seconds(sum(row.latest.time_s for row in rest))
        more = f"{units.count(len(rest), 'more site')}: {total}"
    return layout.table(title, [*columns, "apply"], rows, width, more)


def _time(reading: Reading | None) -> str:
    return units.seconds(reading.time_s) if reading else "-"


def _factor(row: Change) -> str:
    fast_s, slow_s = sorted(each.time_s for each in (row.before, row.after) if each)
    return units.ratio(slow_s / fast_s) if fast_s else "-"


def _calls(row: Change) -> str:
    counts = dict.fromkeys(each.calls for each in (row.before, row.after) if each)
    return "->".join(map(str, counts)) if row.op else "-"


def _shapes(reading: Reading) -> str:
    return " ".join(map(units.operand, reading.inputs[:3])) + " ..." * (len(reading.inputs) > 3)


def _details(row: Change, files: dict[str, str], emulated: tuple[bool, bool]) -> list[str]:
    """What else changed at this site: most often, the reason for its time."""
    devices = [
        each.device.replace("gpu", "emulated") if is_emulated else each.device
        for each, is_emulated in zip((row.before, row.after), emulated, strict=True)
        if each
    ]
    sides = [each for each in (row.before, row.after) if each]
    if devices[-1] == "transfer":
        size = " -> ".join(dict.fromkeys(units.size(each.bytes) for each in sides))
        return [size + ", emulated" * emulated[bool(row.after)]]
    if not (row.before and row.after):
        return [_shapes(row.latest), f"on {devices[0]}" * (devices[0] != "cpu")]
    before, after = sides
    was = [_where(before, files)] * (_where(before, files) != _where(after, files))
    was += [layout.shorten(before.source, 50)] * (before.source != after.source)
    has_new_shapes = before.inputs and after.inputs and before.inputs != after.inputs
    return [
        " -> ".join(devices) * (devices[0] != devices[1]),
        f"{_shapes(before)} -> {_shapes(after)}" if has_new_shapes else "",
        f"was {'  '.join(was)}" if was else "",
    ]
