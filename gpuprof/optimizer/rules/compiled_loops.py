"""Compiles hot Python loops with Numba, with the user's functions that they call."""

import ast
import contextlib
import importlib.util
from collections.abc import Iterator, Sequence

from .. import names
from ..evidence import Evidence
from ..loops.compiling import Compiled, compiled, with_same_bits
from ..loops.kinds import Declined
from ..loops.program import Program, declared
from ..rewrites import Rewrite
from ..traps import traps_float_errors

_MOST_PROPOSALS = 8  # Each takes seconds to compile.
_LARGE_ARRAY = 2000  # With more items than this, NumPy's own loops hide the cost of calling them.
_LARGE_WORK_S = 30e-6  # A statement that is done sooner spends much of its time on calls.
_MOST_SHARE_IN_LARGE_ARRAYS = 0.4
_LEAST_ENTRY_S = 6e-6  # Checking the inputs and calling compiled code takes about half of this.
_LONG_ENTRY_S = 2e-3  # Beside this, the cost of an entry does not matter.
_SMALL_SHARE = 0.03
_MAJOR_SHARE = 0.2
_LEAST_PART = 0.12  # of a proposal's time, for a part of it to be a second choice
_MANY_RUNS = 500
_CONTAINERS = "dict", "set", "deque", "Counter"
_Repeating = ast.For | ast.While | ast.ListComp | ast.GeneratorExp


def rewrites(evidence: Evidence) -> Iterator[Rewrite]:
    program = Program(evidence)
    # Compiled code gives few of NumPy's warnings, so it cannot serve a program that acts on them.
    if traps_float_errors(evidence) or program.is_concurrent:
        return
    if not importlib.util.find_spec("numba"):
        return
    offered: list[Compiled] = []
    starts = _starts(evidence)
    for start in starts:
        around = [each for each in offered if start[0] in each.lifting.translated]
        covered_s = sum(evidence.time_s(each.rewrite.statements) for each in around)
        is_covered = bool(around) and covered_s >= 0.8 * evidence.time_s(start)
        if is_covered and (len(around) > 1 or evidence.time_s(start) <= _LEAST_PART * covered_s):
            continue
        is_block = len(start) > 1 or not _repeats(start)
        is_body = isinstance(evidence.source(start[0]).parent(start[0]), ast.FunctionDef)
        if (is_covered and is_block and not is_body) or _has_smaller_equal(program, start, starts):
            continue
        whole = None if is_block else _first_compiled(program, start)
        for found in _parts(program, start) if is_block else filter(None, [whole]):
            if is_covered and not _is_simpler(found, around[0]):
                continue
            if any(found.rewrite.statements == each.rewrite.statements for each in offered):
                continue
            offered.append(found)
            yield _reserving_names(found)
            is_major = evidence.time_s(found.rewrite.statements) >= _MAJOR_SHARE * evidence.whole_s
            if is_major and not is_covered and (exact := with_same_bits(found)):
                yield _reserving_names(exact)
            if len(offered) == _MOST_PROPOSALS:
                return


def _reserving_names(found: Compiled) -> Rewrite:
    source, lifting = found.rewrite.source, found.lifting
    lifting.program.new_names |= {(source, x): y for x, y in lifting.new_names.items()}
    return found.rewrite


def _is_simpler(part: Compiled, whole: Compiled) -> bool:
    """A part of a proposal is a second choice if it does without something that may fail."""
    is_short = len(part.lifting.translated) <= len(whole.lifting.translated) / 2
    return is_short or len(part.rewrite.definitions) < len(whole.rewrite.definitions)


def _parts(program: Program, run: list[ast.stmt]) -> Iterator[Compiled]:
    """Yield some statements compiled, or else the runs between those that cannot be."""
    evidence = program.evidence
    if not run or not _pays(evidence, run):
        return
    if isinstance((source := evidence.source(run[0])).scope(run[0]), ast.ClassDef):
        return
    can_return = isinstance(run[-1], ast.Return) or (
        isinstance(source.parent(run[0]), ast.FunctionDef) and run[-1] is source.block(run[0])[-1]
    )
    unfit = (
        each
        for each in run
        if names.leaves_its_loop([each])
        or _must_stay(each)
        or not source.has_own_lines([each])
        or (_returns([each]) and not can_return)
        or not (_is_interpreted(evidence, run) or _is_interpreted(evidence, [each]))
    )
    if not (blamed := next(unfit, None)):
        try:
            yield compiled(program, run)
        except Declined as error:
            blamed = error.statement or run[-1]
    if blamed:
        yield from _parts(program, run[: run.index(blamed)])
        yield from _parts(program, run[run.index(blamed) + 1 :])


def _must_stay(statement: ast.stmt) -> bool:
    """A docstring or a declaration has no effect, or is an error, inside the wrapper."""
    is_text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_text or bool(declared([statement]))


def _pays(evidence: Evidence, statements: list[ast.stmt]) -> bool:
    least_s = _LEAST_ENTRY_S * evidence.runs(statements[0])
    is_long = not evidence.record or evidence.time_s(statements) >= least_s
    return is_long and evidence.is_hot(statements)


def _starts_recursion(evidence: Evidence, statement: ast.stmt) -> bool:
    callees = evidence.callees([statement]) - {evidence.source(statement).scope(statement)}
    return any(each in evidence.callees(each.body) for each in callees)


def _returns(statements: Sequence[ast.stmt]) -> bool:
    return any(isinstance(each, ast.Return) for each in names.walk(statements))


def _starts(evidence: Evidence) -> list[list[ast.stmt]]:
    """Return the hot loops, and the hot blocks that run very often, the slowest first."""
    found = [
        [each]
        for each in evidence.hot_statements()
        if isinstance(each, ast.For | ast.While)
        or (not hasattr(each, "body") and (_repeats([each]) or _starts_recursion(evidence, each)))
    ]
    for block in evidence.hot_blocks():
        run = [each for each in block if evidence.runs(each)]
        run = block[block.index(run[0]) : block.index(run[-1]) + 1]
        if run and run not in found and evidence.runs(run[0]) >= _MANY_RUNS:
            found.append(run)
    found = [each for each in found if _pays(evidence, each)]

    def rank(start: list[ast.stmt]) -> tuple[float, int, bool]:
        return evidence.time_s(start), len(evidence.callees(start)), hasattr(start[0], "body")

    return sorted(found, key=rank, reverse=True)


def _repeats(statements: Sequence[ast.stmt]) -> bool:
    return any(isinstance(each, _Repeating) for each in names.walk(statements))


def _has_smaller_equal(
    program: Program, start: list[ast.stmt], starts: list[list[ast.stmt]]
) -> bool:
    """Whether compiling loops in the functions that some code calls would gain as much."""
    evidence = program.evidence
    callees, inner, seen = evidence.callees(start), [], set[ast.AST]()
    for each in starts:
        is_called = evidence.source(each[0]).scope(each[0]) in callees and each[0] not in seen
        if is_called and evidence.time_s(each) >= _LONG_ENTRY_S * evidence.runs(each[0]):
            inner.append(each)
            seen.update(names.walk([*each, *evidence.callees(each)]))
    left_s = evidence.time_s(start) - sum(map(evidence.time_s, inner))
    is_enough = bool(inner) and left_s <= _SMALL_SHARE * evidence.whole_s
    return is_enough and all(_first_compiled(program, each) for each in inner)


def _first_compiled(program: Program, start: list[ast.stmt]) -> Compiled | None:
    for statements in _extents(program.evidence, start):
        if _is_interpreted(program.evidence, statements):
            with contextlib.suppress(Declined):
                return compiled(program, statements)
    return None


def _extents(evidence: Evidence, start: list[ast.stmt]) -> Iterator[list[ast.stmt]]:
    """Yield the runs of statements around a loop that may be lifted, the best first.

    A list or a dict that is made just before the loop is best made in compiled code.
    """
    source = evidence.source(start[0])
    if isinstance(source.scope(start[0]), ast.ClassDef):
        return
    block = source.block(start[0])
    first, end = block.index(start[0]), block.index(start[-1]) + 1
    can_return = isinstance(source.parent(start[0]), ast.FunctionDef) or isinstance(
        block[-1], ast.Return
    )
    earlier = [index for index in range(first) if _makes_list(evidence, block[index], start)][:1]
    extents = [(each, len(block)) for each in earlier if can_return]
    extents += [(each, end) for each in (*earlier, first)]
    extents += [(first, len(block))] if can_return else []
    for low, high in dict.fromkeys(extents):
        statements = block[low:high]
        is_whole = not _returns(statements) or (can_return and high == len(block))
        if is_whole and source.has_own_lines(statements) and not names.leaves_its_loop(statements):
            yield statements


def _makes_list(evidence: Evidence, statement: ast.stmt, loop: list[ast.stmt]) -> bool:
    if not isinstance(statement, ast.Assign) or not names.written([statement]) & names.read(loop):
        return False
    values = [x for each in evidence.values(statement.value) for x in (each, *each.items)]
    return any((x.type == "list" and x.size) or x.type.endswith(_CONTAINERS) for x in values)


def _is_interpreted(evidence: Evidence, statements: Sequence[ast.stmt]) -> bool:
    """Whether the time goes to the interpreter, and not to work on large arrays."""
    nodes = names.walk([*statements, *evidence.callees(statements)])
    simple = [x for x in nodes if isinstance(x, ast.stmt) and not hasattr(x, "body")]
    slow = (x for x in simple if evidence.time_s([x]) >= _LARGE_WORK_S * evidence.runs(x))
    large = [each for each in slow if any(_is_large(evidence, x) for x in ast.walk(each))]
    return evidence.time_s(large) <= _MOST_SHARE_IN_LARGE_ARRAYS * evidence.time_s(statements)


def _is_large(evidence: Evidence, node: ast.AST) -> bool:
    match node:
        case ast.BinOp():
            operands = [node.left, node.right]
        case ast.AugAssign():
            operands = [node.target, node.value]
        case ast.Compare():
            operands = [node.left, *node.comparators]
        case ast.Call() if evidence.name(node.func).startswith("numpy."):
            operands = [node, *node.args, getattr(node.func, "value", node)]
        case _:
            return False
    values = (value for each in operands for value in evidence.values(each))
    return any(each.is_array and each.size > _LARGE_ARRAY for each in values)
