"""Statements that hold the spectrum of real data in variables, from the transform to its inverses.

They are copied into a function that uses real FFTs and changes nothing. If it gives up, the user's
own statements run.
"""

import ast
import contextlib
import itertools
import weakref
from collections.abc import Iterator
from dataclasses import dataclass

from .. import names
from ..evidence import Evidence
from ..idioms.expressions.real_ffts import REASON, SYMMETRIC_HALF
from ..idioms.helpers import has_builtins, is_global_name
from ..idioms.lanes.runtime import DEFINITIONS
from ..idioms.lanes.terms import RefusedError, refuse_unless
from ..idioms.site import Site
from ..idioms.spectra import Halving
from ..idioms.spectra_runtime import HALF_SPECTRA
from ..rewrites import Rewrite
from ..sources import indent
from ..traps import traps_float_errors

_MOST_STATEMENTS = 30
_RUN_LATER_OR_NEVER = ast.IfExp | ast.BoolOp | ast.Lambda | ast.JoinedStr
_Simple = ast.Assign | ast.AugAssign | ast.Return


@dataclass(frozen=True)
class _Run:
    """`put_off` has the statements that change an object or return, and each one's new variable."""

    statements: list[_Simple]
    halving: Halving
    lines: list[str]
    put_off: dict[_Simple, str]
    results: list[str]


_found: weakref.WeakKeyDictionary[Evidence, list[Rewrite]] = weakref.WeakKeyDictionary()


def rewrites(evidence: Evidence) -> list[Rewrite]:
    """The rule for single expressions asks for these too, so a round's answer is kept."""
    if evidence not in _found:
        _found[evidence] = list(_rewrites(evidence))
    return _found[evidence]


def _rewrites(evidence: Evidence) -> Iterator[Rewrite]:
    if traps_float_errors(evidence):
        return
    taken: set[str] = set()
    for block in evidence.hot_blocks():
        site, start = Site(evidence, block[0]), 0
        site.definitions = {}  # Here each variable is read where the user assigns it.
        while start < len(block):
            run = _longest_run(site, block[start : start + _MOST_STATEMENTS])
            start += len(run.statements) if run else 1
            if run and evidence.is_hot(run.statements):
                rewrite = _rewrite(site, run, taken)
                if has_builtins(site, list(rewrite.definitions)):
                    yield rewrite


def _longest_run(site: Site, block: list[ast.stmt]) -> _Run | None:
    """Return the most statements from the first on, after which no spectrum is read."""
    halving, found = Halving(site), None
    statements: list[_Simple] = []
    put_off: dict[_Simple, str] = {}
    with contextlib.suppress(RefusedError):
        for statement in block:
            if not isinstance(statement, _Simple) or not statement.value:
                break
            refuse_unless(_can_move(site, statement))
            refuse_unless(all(_can_wait(site, each, statement) for each in put_off))
            inverses = halving.inverses
            if not halving.binds(statement):
                bound = names.written(x for x in statements if x not in put_off)
                refuse_unless(bound.isdisjoint(_target_names(statement)))
                text = halving.text(statement.value)
                put_off[statement] = halving.fresh("result")
                halving.lines.append(f"{put_off[statement]} = {text}")
            statements.append(statement)
            refuse_unless(halving.held or halving.inverses)
            if halving.inverses > inverses:
                read_later = site.evidence.read_later(statements)
                bound = names.written(x for x in statements if x not in put_off)
                if read_later.isdisjoint(halving.held):
                    results = sorted(bound & read_later)
                    found = _Run([*statements], halving, [*halving.lines], {**put_off}, results)
    return found if found and (found.results or found.put_off) else None


def _can_move(site: Site, statement: _Simple) -> bool:
    """Whether a statement means the same in a function at the top of the file."""
    return (
        site.source.has_own_lines([statement])
        and not isinstance(site.source.scope(statement), ast.ClassDef)
        and all(site.is_pure(x) for x in ast.iter_child_nodes(statement) if isinstance(x, ast.expr))
        and not any(
            isinstance(x, _RUN_LATER_OR_NEVER)
            or (getattr(x, "attr", "") or getattr(x, "id", "")).startswith("__")
            for x in ast.walk(statement)
        )
    )


def _can_wait(site: Site, store: _Simple, later: _Simple) -> bool:
    """Whether a later statement can run before a store, as it can if it has no use for it."""
    match store:
        case ast.Assign([ast.Attribute(ast.Name(owner), attribute)]):
            used = {each.attr for each in ast.walk(later) if isinstance(each, ast.Attribute)}
            return attribute not in used and owner not in names.written([later])
    return False


def _target_names(statement: _Simple) -> set[str]:
    targets = (each for each in ast.iter_child_nodes(statement) if each is not statement.value)
    return {each.id for each in names.walk(targets) if isinstance(each, ast.Name)}


def _rewrite(site: Site, run: _Run, taken: set[str]) -> Rewrite:
    source, first = site.source, run.statements[0]
    np, imports = source.module("numpy", first)

    def fresh(wanted: str) -> str:
        choices = (source.fresh(f"{wanted}{n if n > 1 else ''}") for n in itertools.count(1))
        return next(each for each in choices if each not in taken)

    or_none, definitions = source.helper("or_none", DEFINITIONS["or_none"].replace("NP", np))
    symmetric_half, more = source.helper("symmetric_half", SYMMETRIC_HALF.replace("NP", np))
    text = HALF_SPECTRA.replace("NP", np).replace("symmetric_half", symmetric_half)
    class_name, the_class = source.helper("HalfSpectra", text)

    results = [*run.results, *run.put_off.values()]
    returned = f"return {', '.join(results)}" if results[1:] else f"return ({results[0]},)"
    body = "\n".join(
        [run.halving.opening(class_name), *run.halving.without_unread(run.lines), returned]
    )
    own = (x for x in names.walk(run.statements) if isinstance(x, ast.Name))
    own_names = {each.id for each in own if not is_global_name(site, each)}
    parameters = ", ".join(sorted(names.read_first(ast.parse(body).body) & own_names))
    scope = getattr(source.scope(first), "name", "step").strip("_")
    taken.add(name := fresh(f"{scope}_by_real_ffts"))
    function = f'@{or_none}\ndef {name}({parameters}):\n    """{REASON}"""\n{indent(body)}'

    found, count = fresh("found"), len(run.results)
    if len(run.results) > 1:
        new = [f"{', '.join(run.results)} = {found}{f'[:{count}]' if run.put_off else ''}"]
    else:
        new = [f"{each} = {found}[0]" for each in run.results]
    for number, each in enumerate(run.put_off, count):
        assert each.value
        new.append(source.code([each], {each.value: f"{found}[{number}]"}))
    fast, old = indent("\n".join(new)), indent(source.code(run.statements))
    return Rewrite(
        rule="real FFT",
        reason=REASON,
        source=source,
        statements=run.statements,
        code=f"if {found} := {name}({parameters}):\n{fast}\nelse:\n{old}",
        imports=imports,
        definitions=(*definitions, *more, *the_class, function),
    )
