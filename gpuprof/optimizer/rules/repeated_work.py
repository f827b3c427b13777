"""Statements and expressions that a loop, or a function's callers, compute from the same values."""

import ast
import itertools
from collections.abc import Iterator, Sequence

from .. import names
from ..evidence import Evidence
from ..idioms.helpers import has_builtins
from ..idioms.proposals import is_in_added_code, purpose
from ..idioms.purity import is_new
from ..idioms.remembering import REASON, REMEMBERING, Inputs, is_sparse
from ..idioms.sharing import Readers
from ..idioms.site import LEAST_SIZE, Site
from ..rewrites import Rewrite
from ..sources import Source
from ..traps import traps_float_errors

_LEAST_RUNS = 3
_SIMPLE = ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Return | ast.Expr
_HAVE_OWN_VARIABLES = ast.Lambda | ast.JoinedStr

_NEVER_ARRAYS = "shape", "size", "ndim", "pi", "e", "inf"
_Given = set[tuple[Source, str]]


def rewrites(evidence: Evidence) -> Iterator[Rewrite]:
    if traps_float_errors(evidence):
        return
    given: _Given = set()
    for block in evidence.hot_blocks():
        site, start = Site(evidence, block[0]), 0
        if max(map(evidence.runs, block)) < _LEAST_RUNS or is_in_added_code(
            site, [REASON, REMEMBERING]
        ):
            continue
        while start < len(block):
            site, end = Site(evidence, block[start]), start
            while end < len(block) and _can_be_kept(site, block[start : end + 1]):
                end += 1
            run = block[start : max(end, start + 1)]
            if evidence.is_hot(run):
                yield from (
                    _statements(site, run, given) if end > start else _expressions(site, given)
                )
            start += len(run)


def _can_be_kept(site: Site, run: Sequence[ast.stmt]) -> bool:
    """Whether the statements only make new values, from inputs that repeat."""
    made: set[str] = set()
    is_harmless = all(_only_makes(site, each, made) for each in run)
    return (
        is_harmless and site.evidence.runs(run[-1]) >= _LEAST_RUNS and Inputs(site, run).do_repeat()
    )


def _only_makes(site: Site, statement: ast.stmt, made: set[str]) -> bool:
    parts = [each for each in ast.iter_child_nodes(statement) if isinstance(each, ast.expr)]
    if not all(map(site.is_pure, parts)) or any(
        isinstance(x, _HAVE_OWN_VARIABLES) for x in names.walk(parts)
    ):
        return False
    match statement:
        case ast.Assign([ast.Name() | ast.Tuple() as target], value):
            if _is_borrowed(value, made):
                return False
            made |= names.written([target])
            are_names = all(isinstance(x, ast.Name) for x in getattr(target, "elts", ()))
            return are_names and is_new(site.spellings, value)
        case ast.Assign(targets) if all(isinstance(each, ast.Subscript) for each in targets):
            return all(_is_in(site, each, made) for each in targets)
        case ast.AugAssign(target):
            return _is_in(site, target, made)
        case ast.For(_, items, body, []):
            is_counted = site.spellings.parts(items)[0] == "builtins.range"
            return is_counted and all(_only_makes(site, each, made) for each in body)
        case ast.If(_, body, orelse):
            return all(_only_makes(site, each, made) for each in (*body, *orelse))
    return False


def _is_borrowed(value: ast.expr, made: set[str]) -> bool:
    """Whether a value is only looked up. Where it was a number, another run may find an array."""
    if isinstance(value, ast.Tuple):
        return any(_is_borrowed(each, made) for each in value.elts)
    while isinstance(value, ast.Subscript):
        value = value.value
    if isinstance(value, ast.Attribute):
        return value.attr not in _NEVER_ARRAYS and _is_borrowed(value.value, made)
    return isinstance(value, ast.Name) and value.id not in made


def _is_in(site: Site, target: ast.expr, made: set[str]) -> bool:
    while isinstance(target, ast.Subscript):
        target = target.value
    is_holder = any(each.type in ("list", "dict", "tuple") for each in site.evidence.values(target))
    return isinstance(target, ast.Name) and target.id in made and not is_holder


def _statements(site: Site, run: list[ast.stmt], given: _Given) -> Iterator[Rewrite]:
    results = sorted(site.evidence.read_later(run))
    surely_set = names.written(each for each in run if isinstance(each, ast.Assign))
    if results and surely_set.issuperset(results) and any(_is_costly(site, each) for each in run):
        listed = ", ".join(results)
        name = _name(site, f"make_{results[0]}", given)
        call, definition = (inputs := Inputs(site, run)).function(name, listed)
        readers, scope = (
            Readers(site.evidence, frozenset(names.walk(run))),
            site.source.scope(run[0]),
        )
        imports: tuple[str, ...] = ()
        if not all(readers.only_read_in(scope, each) for each in results):
            copy, imports = site.source.module("copy", run[0])
            call = f"{copy}.deepcopy({call})"
        yield from _rewrite(site, run, f"{listed} = {call}", {definition: inputs}, imports)


def _expressions(site: Site, given: _Given) -> Iterator[Rewrite]:
    if not isinstance(site.statement, _SIMPLE):
        return
    replacing, definitions = {}, {}
    imports: tuple[str, ...] = ()
    for node in (x for each in site.expressions for x in _repeated_parts(site, each)):
        name = _name(site, f"constant_{purpose(site) or 'part'}", given)
        call, definition = (inputs := Inputs(site, [node])).function(name)
        if not Readers(site.evidence).only_read(node):
            copy, imports = site.source.module("copy", node)
            call = f"{copy}.deepcopy({call})"
        replacing[node] = call
        definitions[definition] = inputs
    if replacing:
        code = site.source.code([site.statement], replacing)
        yield from _rewrite(site, [site.statement], code, definitions, imports)


def _repeated_parts(site: Site, node: ast.AST) -> Iterator[ast.expr]:
    if isinstance(node, _HAVE_OWN_VARIABLES):
        return
    if isinstance(node, ast.BinOp | ast.Call) and site.is_pure(node) and _is_costly(site, node):
        is_plain = not any(isinstance(each, _HAVE_OWN_VARIABLES) for each in ast.walk(node))
        inputs = Inputs(site, [node])
        if is_plain and is_new(site.spellings, node) and inputs.do_repeat():
            yield node
            return
    for each in ast.iter_child_nodes(node):
        yield from _repeated_parts(site, each)


def _is_costly(site: Site, code: ast.AST) -> bool:
    """Whether there is more work than comparing the inputs and copying the result would be."""
    cost = 0
    for node in ast.walk(code):
        if isinstance(node, ast.For):
            return True
        if isinstance(node, ast.BinOp | ast.Call):
            name = site.spellings.parts(node)[0]
            parts = (each for each in ast.walk(node) if isinstance(each, ast.expr))
            makes_sparse = any(map(is_sparse, site.evidence.values(node)))
            if makes_sparse or ("." in name and not name.startswith(("builtins", "math"))):
                cost += 3
            elif any((seen := site.value(x)) and seen.size >= LEAST_SIZE / 10 for x in parts):
                is_cheap = isinstance(node, ast.BinOp) and name not in ("power", "matmul")
                is_free = name.startswith(
                    ("builtins", "zeros", "empty", "ones", "full", "copy", "reshape")
                )
                cost += 0 if is_free else 1 if is_cheap else 3
    return cost >= 3


def _name(site: Site, wanted: str, given: _Given) -> str:
    choices = itertools.chain([wanted], (f"{wanted}{number}" for number in itertools.count(2)))
    name = next(x for x in choices if site.source.fresh(x) == x and (site.source, x) not in given)
    given.add((site.source, name))
    return name


def _rewrite(
    site: Site,
    run: list[ast.stmt],
    code: str,
    functions: dict[str, Inputs],
    imports: tuple[str, ...],
) -> Iterator[Rewrite]:
    name, shared = site.source.helper("remembering", REMEMBERING.replace("NP", site.np))
    definitions = [*shared, *(f"@{name}\n{each}" for each in functions)]
    if has_builtins(site, definitions) and not isinstance(site.source.scope(run[0]), ast.ClassDef):
        yield Rewrite(
            rule="repeated work",
            reason=REASON,
            source=site.source,
            statements=run,
            code=code,
            imports=(*site.imports, *imports),
            definitions=tuple(definitions),
            most_speed_up=max(each.most_speed_up for each in functions.values()),
        )
