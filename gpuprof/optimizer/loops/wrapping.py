"""Writes the compiled function, and the code that tries it in place of the lifted statements."""

import ast
import itertools
from collections.abc import Iterator
from typing import NamedTuple

from .. import names
from ..rewrites import Rewrite
from ..sources import indent
from . import held_twice, live_stores, sharing
from .frames import Frame, listed
from .inputs import passed
from .kinds import Declined, Dict, List, select
from .passing import Passing
from .printing import SHOWN
from .results import Results
from .support import JIT
from .translating import MORE_RESULTS

REASON = "Compiled with Numba. If that raises, nothing has changed and the old code runs."


class Attempt(NamedTuple):
    """The lines that may fail, and those that follow if they do not."""

    frame: Frame
    lines: list[str]
    after: list[str]
    definitions: tuple[str, ...]


def wrapped(attempts: list[Attempt]) -> Rewrite:
    """Each attempt is made if the one before it fails, and then the old code runs."""
    frame, lifting = attempts[0].frame, attempts[0].frame.lifting
    if lifting.way.is_shared:
        old, last = sharing.old_turns(frame), [f"{lifting.local_name('turns')}.succeeded()"]
    elif lifting.way.is_late:
        old, last = "pass", ["break"]
    else:
        old, last = lifting.source.code(lifting.statements), []
    for each in reversed(attempts):
        lines = ["try:", *map(indent, each.lines), "except Exception:", indent(old)]
        after = [*each.after, *last]
        old = "\n".join([*lines, *(["else:", *map(indent, after)] if after else [])])
    code = sharing.around(frame, old) if lifting.way.is_shared else _around(frame, old)
    definitions = tuple(dict.fromkeys(x for each in attempts for x in each.definitions))
    imports = (x for each in attempts for x in each.frame.lifting.support.imports)
    _check_names(frame, code, definitions)
    return Rewrite(
        rule="compiled loop",
        reason=REASON,
        source=lifting.source,
        statements=lifting.statements,
        code=code,
        imports=tuple(dict.fromkeys(imports)),
        compile_s_per_node=0.006,  # Numba also has to compile each NumPy function that it meets.
        definitions=definitions,
    )


def attempted(frame: Frame, body: str) -> Attempt:
    lifting = frame.lifting
    held_twice.refuse(frame)
    name = lifting.local_name("results")
    values = [*([frame.returned] if lifting.returns else []), *lifting.outputs.values()]
    results = Results(frame, name, len(values))
    for number, place in enumerate(lifting.outputs, lifting.returns):
        results.variables[f"{name}[{number}]"] = frame.argument(place)
    texts = [results.converted(f"{name}[{number}]", each) for number, each in enumerate(values)]
    inputs = passed(frame, results)
    if lifting.way.is_shared:
        lifting.support.name("Turns", sharing.TURNS)
        turns = f"{lifting.local_name('turns')}.for_compiled_code()"
        inputs.arguments[frame.new_name("turns", "turns")] = turns
    if lifting.printed:
        printed, shown = frame.new_name("printed", "printed"), lifting.local_name("shown")
        inputs.opening.append(f"{printed} = []")
        line = lifting.printed.replace(SHOWN, shown)
        inputs.write_backs.append(f"for {shown} in {results.add(printed)}:\n{indent(line)}")
    links = list(_links(frame, results))
    plain = [f"{name}[{number}]" for number in range(len(values) + len(results.more))]
    texts += [inputs.conversions.get(each, each) for each in plain[len(values) :]]
    targets = dict(zip((x.text for x in lifting.outputs), plain[lifting.returns :], strict=False))
    targets |= inputs.boxes

    function, definition = _definition(frame, body, inputs, results.more, len(plain))
    attempt, after = _attempt(frame, function, inputs, plain, texts, targets, links)
    if len(plain) == 1:  # One result comes back by itself, and not in a tuple.
        attempt, after = ([x.replace(plain[0], name) for x in each] for each in (attempt, after))
    if inputs.undoing:
        attempt = [f"with {', '.join(inputs.undoing)}:", *map(indent, attempt)]
    attempt = [*inputs.checks, *attempt]
    definitions = *lifting.support.definitions, *lifting.copies.values(), definition
    return Attempt(frame, attempt, after, definitions)


def _links(frame: Frame, results: Results) -> Iterator[str]:
    """Yield the lines that let two variables share a list or dict again, as they did at the end."""
    for (first, value), (second, other) in itertools.combinations(frame.lifting.outputs.items(), 2):
        for kind, part in (List, ""), (Dict, "[0]"):
            if select(value & other, kind):
                one, two = (f"{frame.argument(each)}{part}" for each in (first, second))
                is_same = results.add(frame.written("$is_same({}, {})", one, two))
                yield f"if {is_same}:\n    {second.text} = {first.text}"


def _definition(
    frame: Frame, body: str, inputs: Passing, more: list[str], count: int
) -> tuple[str, str]:
    lifting = frame.lifting
    if not count:
        body = body.removesuffix(f"\nreturn {MORE_RESULTS}")
    body = (
        body.replace(MORE_RESULTS, ", ".join(more))
        if more
        else body.replace(f", {MORE_RESULTS}", "")
    )
    body = live_stores.protected(frame, "\n".join([*inputs.opening, body]), inputs.arguments)
    scope = getattr(lifting.scope, "name", "main").strip("_")
    name = lifting.name_for(f"{scope}_loop", f"{list(inputs.arguments)} {body}")
    head = listed(f"def {name}(", list(inputs.arguments), "):")
    return name, f"{lifting.support.filled(JIT)}{head}\n{indent(body)}"


def _attempt(
    frame: Frame,
    function: str,
    inputs: Passing,
    plain: list[str],
    texts: list[str],
    targets: dict[str, str],
    links: list[str],
) -> tuple[list[str], list[str]]:
    """Return the lines that may fail, and those that follow if they do not."""
    lifting, name = frame.lifting, frame.lifting.local_name("results")

    def call(start: str) -> str:
        return listed(f"{start}{function}(", list(inputs.arguments.values()), ")", 16)

    def assignment(target: str, values: list[str]) -> str:
        line = f"{target} = {', '.join(values)}"
        return (
            line if len(line) < 80 or len(values) == 1 else listed(f"{target} = (", values, ")", 16)
        )

    if not plain:
        return [call("")], []
    if not inputs.write_backs and list(targets.values()) == plain:
        if texts == plain:
            return [call(f"{', '.join(targets)} = ")], []
        return [call(f"{name} = "), assignment(", ".join(targets), texts)], []
    attempt = [call(f"{name} = "), *([assignment(name, texts)] if texts != plain else [])]
    after = [*inputs.write_backs, *(f"{target} = {text}" for target, text in targets.items())]
    after += links
    return attempt, [*after, *([f"return {plain[0]}"] if lifting.returns else [])]


def _around(frame: Frame, code: str) -> str:
    lifting, source = frame.lifting, frame.lifting.source
    if not lifting.way.is_late or not isinstance(loop := lifting.statements[0], ast.For):
        return code
    turn = lifting.local_name("turn")
    note = "  # By now the variables have the types that they keep."
    body = [f"if {turn} == {lifting.FIRST_TURNS}:{note}", indent(code), source.code(loop.body)]
    target = source.text(loop.target)
    target = target if isinstance(loop.target, ast.Name) else f"({target})"
    head = frame.written("for {}, {} in enumerate({}):", turn, target, source.text(loop.iter))
    return "\n".join([head, *map(indent, body)])


def _check_names(frame: Frame, code: str, definitions: tuple[str, ...]) -> None:
    lifting = frame.lifting
    try:
        ast.parse(code)
        defined = ast.parse("\n".join(definitions)).body
    except SyntaxError:
        raise Declined("the code is laid out in a way that cannot be edited") from None
    if hidden := names.read(defined) & lifting.program.hidden_builtins(lifting.source.tree):
        raise Declined(f"the program has another meaning for {min(hidden)}")
