"""Reads some statements until their kinds settle, in each of the ways that may suit them."""

import ast
import contextlib
import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple, cast

from .. import names
from ..rewrites import Rewrite
from . import sharing
from .kinds import Ambiguous, Declined, SecondThought
from .lifting import Lifting, Way
from .products import OWN_ROUNDING
from .program import Program, is_store
from .translating import Translator, UnusedBranch
from .wrapping import Attempt, attempted, wrapped

_MOST_PASSES = 60
_MOST_VARIANTS = 6  # Each takes seconds to compile.
_MANY_ENTRIES = 20  # Among so many, it hardly matters if Python runs the first.
_REPEATABLE_CALLS = "range", "len", "zip", "enumerate"


class Compiled(NamedTuple):
    rewrite: Rewrite
    lifting: Lifting


def compiled(program: Program, statements: Sequence[ast.stmt]) -> Compiled:
    """Raises Declined."""
    ways = [Way(), Way(is_pruned=True)]
    if sharing.can_share(program, statements):
        ways.append(Way(is_pruned=True, is_shared=True))
    elif _can_start_late(program, statements):
        ways.append(Way(is_pruned=True, is_late=True))
    for way in ways[:-1]:
        with contextlib.suppress(Declined):
            return _all_variants(program, statements, way)
    return _all_variants(program, statements, ways[-1])


def with_same_bits(found: Compiled) -> Compiled | None:
    """Return a slower translation that rounds as NumPy does, if the one found does not."""
    lifting = found.lifting
    if lifting.knows(OWN_ROUNDING):
        with contextlib.suppress(Declined):
            way = lifting.way._replace(keeps_bits=True)
            return _all_variants(lifting.program, lifting.statements, way)
    return None


def _all_variants(program: Program, statements: Sequence[ast.stmt], way: Way) -> Compiled:
    """Translate the statements once for each function, or class of object, that they were given."""
    attempts = [_unambiguous(program, statements, way, {})]
    first = attempts[0].frame.lifting
    if (count := math.prod(first.choices)) > _MOST_VARIANTS:
        raise Declined("the code is given too many different functions")
    for variant in range(1, count):
        other = _unambiguous(program, statements, way._replace(variant=variant), first.new_names)
        first.new_names |= other.frame.lifting.new_names
        first.translated |= other.frame.lifting.translated
        if other.frame.lifting.knows(OWN_ROUNDING):
            first.learn(OWN_ROUNDING)
        if all(other.lines != each.lines for each in attempts):
            attempts.append(other)
    return Compiled(wrapped(attempts), first)


def _unambiguous(
    program: Program, statements: Sequence[ast.stmt], way: Way, taken_names: dict[str, str]
) -> Attempt:
    if not way.is_late:
        with contextlib.suppress(Ambiguous):
            return _compiled(program, statements, way, taken_names)
    return _compiled(program, statements, way._replace(is_steady=True), taken_names)


def _compiled(
    program: Program, statements: Sequence[ast.stmt], way: Way, taken_names: dict[str, str]
) -> Attempt:
    left_out, facts = set[ast.stmt](), list[Hashable]()
    while True:
        lifting = Lifting(program, statements, left_out, way, taken_names)
        for fact in facts:
            lifting.learn(fact)
        try:
            return _attempted(*_settled(lifting))
        except UnusedBranch as branch:
            left_out.add(branch.args[0])
            continue
        except SecondThought as thought:
            if thought.args[0] in facts:
                raise Declined("a container is used in too many ways") from None
            facts.append(thought.args[0])
            continue
        except Declined as error:
            error.statement = error.statement or lifting.current
            raise


def _attempted(frame: Translator, body: str) -> Attempt:
    lifting = frame.lifting
    program, statements, way = lifting.program, lifting.statements, lifting.way
    if way.is_late and isinstance(loop := statements[0], ast.For):
        _require_unchanged(lifting, loop.iter)
    is_seldom = program.evidence.runs(statements[0]) < _MANY_ENTRIES
    can_wait = sharing.can_share(program, statements) or (
        is_seldom and _can_start_late(program, statements)
    )
    if can_wait and not lifting.is_under_way and _makes_attributes(lifting):
        raise Ambiguous("an attribute does not exist before the first turn")
    return attempted(frame, body)


def _settled(lifting: Lifting) -> tuple[Translator, str]:
    frame = Translator(lifting, None, None)
    for _ in range(_MOST_PASSES):
        lifting.begin_pass()
        body = frame.run({})
        if lifting.has_learnt:
            continue
        if blamed := next(filter(None, lifting.unknown), None):
            raise UnusedBranch(blamed)
        if lifting.unknown:
            raise lifting.unknown[None]
        lifting.current = None  # What goes wrong from now on is the fault of no one statement.
        return frame, body
    raise Declined("the types do not settle")


def _makes_attributes(lifting: Lifting) -> bool:
    """Whether a loop takes an attribute that only it gives a value other than None."""
    program, inside = lifting.program, set(names.walk(lifting.translated))
    for name in (x.words[-1] for x in lifting.boxes if x.text.endswith(f".{x.words[-1]}")):
        owners: dict[bool, set[str]] = {True: set(), False: set()}
        stores = (each for each in program.attribute_uses(name) if is_store(each))
        for store in (x for x in stores if {y.type for y in program.given(x)} != {"NoneType"}):
            owners[store in inside] |= {
                x.type for x in program.given(getattr(store, "value", store))
            }
        classes = (each for each in program.nodes if isinstance(each, ast.ClassDef))
        with_default = {each.name for each in classes if name in names.written(each.body)}
        if {each.rpartition(".")[2] for each in owners[True] - owners[False]} - with_default:
            return True
    return False


def _can_start_late(program: Program, statements: Sequence[ast.stmt]) -> bool:
    """Whether compiled code can take a loop over, by going through the same items once more."""
    loop = statements[0]
    if len(statements) > 1 or not isinstance(loop, ast.For) or loop.orelse:
        return False
    calls = [x for x in ast.walk(loop.iter) if isinstance(x, ast.Call)]
    is_repeatable = all(getattr(each.func, "id", "") in _REPEATABLE_CALLS for each in calls)
    return is_repeatable and program.evidence.source(loop).has_own_lines(loop.body)


def _require_unchanged(lifting: Lifting, items: ast.expr) -> None:
    mentioned = {ast.unparse(each).replace("'", '"') for each in ast.walk(items)}
    changed = {each.text for each in lifting.assigned} | lifting.changed_lists()
    changed |= {each.text for each in lifting.tables.values() if f"list({each.text})" in changed}
    if mentioned & changed or any(_reads_contents(lifting, each) for each in ast.walk(items)):
        raise Declined("what the loop goes through may change in its first turns")


def _reads_contents(lifting: Lifting, node: ast.AST) -> bool:
    """Whether an expression copies something out of an array or a list."""
    if isinstance(node, ast.Subscript) and not isinstance(node.slice, ast.Slice):
        return any(
            each.type not in ("tuple", "dict") for each in lifting.evidence.values(node.value)
        )
    is_operator = isinstance(node, ast.BinOp | ast.UnaryOp | ast.Compare)
    return is_operator and any(
        each.is_array for each in lifting.evidence.values(cast(ast.expr, node))
    )
