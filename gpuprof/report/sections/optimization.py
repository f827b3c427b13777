"""The report of `optimize`: each change and its proof, what was left alone, and then the times."""

from collections.abc import Iterator
from pathlib import Path

from ...model.optimization import Improvement, LeftAlone, OptimizationRecord
from .. import units
from ..document import Code, Document, Heading, Section, SectionPart, Sentence, prose

_MOST_LEFT_ALONE, _MOST_CODE_LINES = 8, 12
_OUTPUT_CHECKS = {
    "identical": "What it prints and writes is identical.",
    "rounding": "What it prints and writes is the same, apart from rounding.",
    "varies": "Parts of its output differ between any two runs; the rest is the same.",
    "none": "It prints and writes nothing that could be compared.",
}


def build_document(record: OptimizationRecord, folder: Path) -> Document:
    on_request = [each for each in record.left_alone if each.code]
    others = [each for each in record.left_alone if not each.code]
    left: list[SectionPart] = [
        Sentence(f"{_place(each, folder)}  {each.share:.0%}  {_why(each)}", "item")
        for each in others[:_MOST_LEFT_ALONE]
    ]
    if rest := units.more(len(others[_MOST_LEFT_ALONE:]), "place"):
        left.append(Sentence(rest, "rest"))
    base = "the time that remains" if record.improvements else "the time"
    sections = [
        prose(Sentence(_title(record), "title")),
        Section(Heading("Changes"), [_change(each, folder) for each in record.improvements]),
        Section(
            Heading("Faster, with another answer", ": patched only with --inexact"),
            [part for each in on_request for part in _on_request(each, folder)],
        ),
        Section(Heading("Left alone", f", with its share of {base}"), left),
        prose(*_result(record), *record.notes),
    ]
    return Document([section for section in sections if section.parts])


def _title(record: OptimizationRecord) -> str:
    if not record.improvements:
        return f"{record.name}: no patch"
    files = units.count(len({each.file for each in record.improvements}), "file")
    return f"{record.name}: {units.count(len(record.improvements), 'change')} in {files}"


def _place(entry: Improvement | LeftAlone, folder: Path) -> str:
    path = Path(entry.file)
    name = path.relative_to(folder).as_posix() if path.is_relative_to(folder) else path.name
    if not entry.line:
        return name
    return f"{name}:{entry.line}" + (f"-{entry.end_line}" if entry.end_line > entry.line else "")


def _change(change: Improvement, folder: Path) -> Sentence:
    start = f"{_place(change, folder)}  {change.rule}"
    if change.speed_up is None:
        return Sentence(f"{start}. {change.reason} It changes no arithmetic.", "item")
    calls = f"{change.checked_calls} of {change.calls:,} calls"
    if change.checked_calls == change.calls:
        calls = "its only call" if change.calls == 1 else f"all {change.calls} calls"
    kinds = f", of {change.kinds} kinds" if change.kinds > 1 else ""
    inputs = f" ({change.inputs})" if change.inputs else ""
    result = f"largest difference {units.error(change.difference)}"
    precision = " It changes the precision." if change.changes_precision else ""
    gain = f"{units.ratio(change.speed_up)} faster there"
    if change.speed_up < 1:
        gain = f"{units.ratio(1 / change.speed_up)} slower there, but it saves more time elsewhere"
    return Sentence(
        f"{start}, {gain}. {change.reason}{precision} Checked on {calls}{kinds}{inputs}: {result}.",
        "item",
    )


def _why(entry: LeftAlone) -> str:
    gain = f"{units.ratio(entry.speed_up)} as fast there" if entry.speed_up else ""
    match entry.why:
        case "no rule":
            return f"no rule matched: {entry.source}"
        case "no faster" if gain:
            return f"tried, and no faster as a whole: {entry.rule}, {gain}"
        case "no faster":
            return f"tried, and no faster: {entry.rule}"
        case "longer run":
            return (
                f"would pay in a longer run: {entry.rule}, {gain}, but Numba's start-up costs "
                f"more. If the real run is {entry.scale:g} or more times longer, give --scale"
            )
        case "out of time":
            return f"out of time before this was proven and timed: {entry.rule}"
        case "needs Numba":
            return f"not tried, because Numba is not installed: {entry.rule}"
        case "unchecked":
            return f"could not be checked: {entry.rule}; {entry.detail}"
    return f"tried, and did something else: {entry.rule}; {entry.detail}"


def _on_request(entry: LeftAlone, folder: Path) -> Iterator[SectionPart]:
    error = units.error(entry.difference or 0.0)
    effect = f"It changes the precision: largest difference {error}."
    if entry.why == "amplified":
        example = f": {entry.detail}" if entry.detail else ""
        effect = f"Each call agrees to {error}, but the program amplifies rounding{example}."
    gain = f"{units.ratio(entry.speed_up or 1.0)} faster there"
    yield Sentence(
        f"{_place(entry, folder)}  {entry.share:.0%}  {entry.rule}, {gain}. {effect}", "item"
    )
    if len(lines := entry.code.split("\n")) <= _MOST_CODE_LINES:
        yield Code([("+", line) for line in lines])


def _result(record: OptimizationRecord) -> Iterator[Sentence | str]:
    if record.improvements:
        yield from _times(record)
    elif record.before_runs_s and not (record.is_out_of_time or record.was_interrupted):
        yield (
            f"No change that was found makes the whole program 1.1x faster. It takes "
            f"{units.seconds(record.before_s)}."
        )
    if record.was_interrupted:
        yield Sentence("Interrupted: the search did not finish.", "warning")
    if record.is_out_of_time or any(each.why == "out of time" for each in record.left_alone):
        stage = "before the search did" if record.before_runs_s else "before one run did"
        message = f"Out of time: the budget of {record.budget_s:g} s ended {stage}."
        yield Sentence(f"{message} Give it a larger --budget, or a smaller input.", "warning")


def _times(record: OptimizationRecord) -> Iterator[Sentence | str]:
    before, after = record.before_runs_s, record.after_runs_s
    gain = record.before_s / record.after_s
    how = f"{units.ratio(gain)} faster" if gain >= 1 else "slower at this size"
    yield Sentence(
        f"Whole program: {units.change(record.before_s, record.after_s)}, {how}", "verdict"
    )
    if record.scaled_s:
        old_s, new_s = record.scaled_s
        yield (
            f"A run {record.scale:g} times longer is projected at {units.change(old_s, new_s)}, "
            f"{units.ratio(old_s / new_s)} faster."
        )
    ranges = (
        f"{units.seconds(min(each))} to {units.seconds(max(each))}" for each in (before, after)
    )
    yield (
        f"These are medians of {len(before)} and {len(after)} whole processes, run in turns "
        f"({', and '.join(ranges)})."
    )
    if record.was_busy:
        yield "The machine was busy, so the time that other programs took is left out."
    if record.first_run_s:
        yield (
            f"The patch needs Numba. Its first run compiles, and took "
            f"{units.seconds(record.first_run_s)}; that happens again after an edit to the file."
        )
    if record.without_gpuprof_s:
        yield (
            "It also runs where gpuprof is not installed, but Numba then starts more slowly, and "
            f"the program takes {units.seconds(record.without_gpuprof_s)}."
        )
    if record.output_check == "differs":
        yield Sentence(f"Its answer changes: {record.output_difference}.", "warning")
    else:
        yield _OUTPUT_CHECKS[record.output_check]
