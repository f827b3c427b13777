"""How a report writes the names of the user's functions."""

from collections.abc import Sequence

from ..model.call_tree import Function
from .context import Context

MODULE = "<module>"


def short(name: str) -> str:
    return name.replace("<locals>.", "") or "(unnamed)"


def in_a_sentence(name: str) -> str:
    if name == MODULE:
        return "top-level code"
    return short(name) if name.endswith(">") or not name else f"{short(name)}()"


def in_a_tree(context: Context, function: Function) -> str:
    """Every file's top-level code has the same name, so its file stands for it."""
    return context.file(function.file) if function.name == MODULE else short(function.name)


def chain(path: Sequence[str], room: int) -> str:
    """Name the last function, and as many of its callers as fit in `room` characters."""
    *callers, last = path
    text = in_a_sentence(last)
    for caller in reversed(callers):
        longer = f"{in_a_sentence(caller)} > {text}"
        if caller in (MODULE, "main") or len(longer) > room:
            break
        text = longer
    return text
