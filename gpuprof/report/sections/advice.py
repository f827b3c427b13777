"""What to change: rewrites that were timed, and then tips that were not."""

from collections.abc import Iterator
from typing import Literal

from ...analysis import tips
from ...analysis.tips.evidence import program_s
from ...analysis.tips.memory import GROWING
from ...model import ProfileRecord
from ...model.advice import Advice
from .. import units
from ..context import BRIEF_ROWS, Context, for_each_run
from ..document import Code, Heading, Section, SectionPart, Sentence


@for_each_run
def build(context: Context, record: ProfileRecord) -> Iterator[Section]:
    found = tips.all_advice(record)
    if context.options.match:
        wanted = {apply.id for apply in context.matching(record.applies)}
        found = [advice for advice in found if wanted.intersection(advice.applies)]
    if found:
        whole_s = context.runs.whole_s(record)
        yield _rewrites(context, [each for each in found if each.measured], program_s(record))
        yield _tips(context, [each for each in found if not each.measured], whole_s)


def _tips(context: Context, found: list[Advice], whole_s: float) -> Section:
    shown, rest = context.cut(found, BRIEF_ROWS)
    parts: list[SectionPart] = []
    for tip in shown:
        stake = f"{units.seconds(tip.saving_s)} ({units.percent(tip.saving_s, whole_s):.0f}%)"
        is_about_time = tip.kind != GROWING
        parts.append(_item(context, tip, f"{stake}  {tip.text}" if is_about_time else tip.text))
    if rest:
        parts.append(Sentence(units.more(len(rest), "tip"), "rest"))
    return Section(Heading("Tips", " (not timed), by the time at stake"), parts, "advice")


def _rewrites(context: Context, found: list[Advice], whole_s: float) -> Section:
    remark = " (timed on arrays like the program's)"
    saving_s = sum(each.saving_s for each in found)
    if len(found) > 1 and saving_s < whole_s:
        remark += f". All of it: {units.change(whole_s, whole_s - saving_s)}"
    parts: list[SectionPart] = []
    defined: set[tuple[str, str]] = set()
    for advice in found:
        parts.append(_item(context, advice, f"{_figures(advice)} {advice.text}"))
        if lines := list(_changed_lines(advice, defined)):
            parts.append(Code(lines))
    return Section(Heading("Advice", remark), parts, "advice")


def _changed_lines(
    advice: Advice, defined: set[tuple[str, str]]
) -> Iterator[tuple[Literal["+", "-"], str]]:
    """A definition that several rewrites in one file need is given with the first of them."""
    new = [each for each in advice.definitions if (advice.file, each) not in defined]
    defined.update((advice.file, each) for each in new)
    yield from (("+", line) for line in "\n".join(new).splitlines())
    for edit in advice.edits:
        yield from (("-", line) for line in edit.old.splitlines())
        yield from (("+", line) for line in edit.new.splitlines())


def _figures(advice: Advice) -> str:
    text = (
        f"{units.ratio(advice.speed_up or 1)} faster, error {units.error(advice.error or 0)}: "
        f"saves {units.seconds(advice.saving_s)}"
    )
    if advice.start_up_s:
        text += f" after {units.seconds(advice.start_up_s)} of start-up"
    if advice.compile_s:
        text += f" (the first run also compiles for {units.seconds(advice.compile_s)})"
    if advice.program_speed_up is None:
        return f"{text}, summed over threads and processes."
    return f"{text}, {advice.program_speed_up:.2f}x for the program."


def _item(context: Context, advice: Advice, text: str) -> Sentence:
    return Sentence(f"{context.place(advice.file, advice.line)}  {text}", "item")
