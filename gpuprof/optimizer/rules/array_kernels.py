"""A hot run of whole-array statements becomes one Numba kernel, with no temporary arrays."""

import ast
import contextlib
import functools
import re
from collections.abc import Callable, Iterator, Sequence

from .. import names
from ..arrays import call_site, plan, repeating
from ..arrays.indices import Unsupported
from ..arrays.program import Variant
from ..arrays.runs import Run
from ..arrays.surroundings import Surroundings
from ..evidence import HOT_SHARE, Evidence
from ..rewrites import Rewrite
from ..traps import traps_float_errors

# The trials choose among those of the variants that differ.
_PLAIN = Variant(is_exact=False, functions="C library")
_WITH_OTHER_FUNCTIONS = Variant(False, "series"), Variant(False, "NumPy")
_EXACT = Variant(is_exact=True, functions="NumPy")
_LEAST_WORK = 2  # One pass over an array is as fast in NumPy.
_LEAST_SHARE = 0.01  # of a run's time, for a statement at either end to be worth taking in
_LONGEST_PASS_S = 1e-3  # Beside a longer pass of a loop, a guard and a call take no time.
_MOST_STATEMENTS = 60
_MOST_CALL_S, _MOST_ELEMENT_S = 5e-6, 4e-8  # A pass of NumPy's takes no longer than this.


def rewrites(evidence: Evidence) -> Iterator[Rewrite]:
    around, taken = Surroundings(evidence), set[str]()
    if traps_float_errors(evidence):  # A kernel signals none.
        return
    for block in evidence.hot_blocks():
        start = 0
        while start < len(block):
            found = _from_here(around, block[start : start + _MOST_STATEMENTS], taken)
            for rewrite in found or _whole_loop(around, block[start], taken):
                # Two changes that gave one new variable two meanings could not both be made.
                scope = rewrite.source.scope(block[start])
                around.temporaries[scope] |= names.written(ast.parse(rewrite.code).body)
                yield rewrite
            start += len(found[0].statements) if found else 1


def _from_here(around: Surroundings, block: Sequence[ast.stmt], taken: set[str]) -> list[Rewrite]:
    """Return the variants of the longest kernel that begins with the first of some statements."""
    evidence = around.evidence
    if not evidence.runs(block[0]):
        return []
    longest, works = Run(around, block[0], _PLAIN), [0]
    while len(works) <= len(block) and longest.add(block[len(works) - 1]):
        works.append(longest.program.work)
    most = len(works) - 1
    least_s = _LEAST_SHARE * evidence.time_s(block[: most + 1])
    size = around.largest_size(names.walk(block[:most]))

    def is_cold(statement: ast.stmt) -> bool:
        # One more pass over the large arrays takes little time now, but much beside the kernel's.
        is_small = around.largest_size(ast.walk(statement)) < size
        return is_small and evidence.time_s([statement]) < least_s

    # A view or an alias belongs to the kernel, which must know that it is one.
    is_view = block[0] in longest.viewing or _makes_alias(evidence, block[: most + 1])
    if most and not is_view and (not works[1] or is_cold(block[0])):
        return []
    for count in range(most, -1, -1):
        for has_last in True, False:
            statements = block[: count + has_last]
            if len(statements) < count + has_last or not statements:
                continue
            if has_last and count and _starts_more(around, statements, works[count]):
                continue
            is_return = isinstance(statements[-1], ast.Return)
            is_idle = not has_last and works[count] == works[count - 1]
            if (
                is_idle
                or (is_cold(statements[-1]) and not is_return)
                or not evidence.is_hot(statements)
            ):
                continue
            name = _name(evidence, statements, taken)
            if found := _variants(functools.partial(_read, around, statements, has_last), name):
                taken.add(name)
                return found
    return []


def _starts_more(around: Surroundings, statements: Sequence[ast.stmt], work: int) -> bool:
    """Whether the last statement would do more as the first of the next kernel."""
    own = Run(around, statements[-1], _PLAIN)
    if not own.add(statements[-1]) or own.program.work < _LEAST_WORK:
        return False
    joined = _read(around, statements, True, _PLAIN)
    return bool(joined and joined.program.work - work < _LEAST_WORK)


def _whole_loop(around: Surroundings, loop: ast.stmt, taken: set[str]) -> list[Rewrite]:
    """Return the variants of a kernel for all the passes of a loop, if that saves much in each."""
    evidence = around.evidence
    if not isinstance(loop, ast.For) or not evidence.is_hot([loop]):
        return []

    def read(variant: Variant) -> Run | None:
        with contextlib.suppress(Unsupported):
            repeating.read(run := Run(around, loop, variant), loop)
            is_long = evidence.time_s([loop]) > _LONGEST_PASS_S * evidence.runs(loop.body[0])
            return run if not is_long or _saves_more_than_calls(run) else None
        return None

    name = _name(evidence, [loop], taken)
    taken.update([name] if (found := _variants(read, name)) else [])
    return found


def _saves_more_than_calls(run: Run) -> bool:
    """Whether a kernel for a whole loop reuses its memory, or skips the elements that are done."""
    repeat = run.program.repeat
    assert repeat
    plan.stages(run.program, [])
    return bool(repeat.mask) or any(x.shape and not x.text for x in repeat.carried.values())


def _makes_alias(evidence: Evidence, statements: Sequence[ast.stmt]) -> bool:
    """Whether the first statement gives a second name to an array that the others still name."""
    value = getattr(statements[0], "value", None)
    if not isinstance(value, ast.Name | ast.Attribute):
        return False
    later = (ast.unparse(x) for x in names.walk(statements[1:]) if type(x) is type(value))
    return any(each.is_array for each in evidence.values(value)) and ast.unparse(value) in later


def _read(
    around: Surroundings, statements: Sequence[ast.stmt], has_last: bool, variant: Variant
) -> Run | None:
    run, whole = Run(around, statements[0], variant), statements[: len(statements) - has_last]
    is_read = all(map(run.add, whole)) and (not has_last or run.end_with(statements[-1]))
    return run if is_read else None


def _variants(read: Callable[[Variant], Run | None], name: str) -> list[Rewrite]:
    def written(run: Run | None) -> Rewrite | None:
        with contextlib.suppress(Unsupported):
            return call_site.rewrite(run, name) if run and _may_pay(run) else None
        return None

    if not (plain := read(_PLAIN)):
        return []
    found = [written(plain)]
    others = [
        *(_WITH_OTHER_FUNCTIONS if plain.program.functions else ()),
        *([_EXACT] if found[0] else ()),
    ]
    found += (written(read(each)) for each in others)
    return list({each.definitions: each for each in found if each}.values())


def _may_pay(run: Run) -> bool:
    evidence, work = run.evidence, run.program.work
    # If a function that it calls does nearly all of the work, the kernel belongs in there.
    inlined = 0 if run.program.repeat else max(run.variables.inlined.values(), default=0)
    if work - inlined < _LEAST_WORK:
        return False
    compiled = [*(each for each in run.statements if each is not run.last), *run.results]
    size = run.around.largest_size(names.walk([*compiled, *run.variables.inlined]))
    first = run.statements[0]
    runs = evidence.runs(first.body[0] if run.program.repeat else first)  # type: ignore[attr-defined]
    most_s = runs * work * (_MOST_CALL_S + size * _MOST_ELEMENT_S)
    return not evidence.record or most_s >= HOT_SHARE * evidence.whole_s


def _name(evidence: Evidence, statements: Sequence[ast.stmt], taken: set[str]) -> str:
    """Name a kernel after its function, or else after the last thing that it assigns."""
    source = evidence.source(statements[0])
    scope = source.scope(statements[0])
    function, owner = getattr(scope, "name", ""), getattr(source.parent(scope), "name", "")
    if isinstance(source.parent(scope), ast.ClassDef):
        function = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", owner).lower() + "_" + function.strip("_")
    targets = [
        x
        for each in statements
        for x in getattr(each, "targets", [getattr(each, "target", None)])
        if x
    ]
    words = re.findall(r"\w+", ast.unparse(targets[-1]).partition("[")[0]) if targets else []
    target = "loop" if isinstance(statements[-1], ast.For) else words[-1] if words else "step"
    wishes = [f"{function}_kernel", f"{function}_{target}_kernel"] if function else []
    wishes = wishes or [f"{target}_kernel"]
    wishes += [f"{wishes[-1]}{number}" for number in range(2, len(taken) + 3)]
    return next(name for name in map(source.fresh, wishes) if name not in taken)
