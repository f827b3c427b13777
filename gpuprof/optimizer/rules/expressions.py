"""Applies the rules in `idioms/expressions/` to each hot statement, several of them at once.

They are also applied to cold statements, if those alone make the program import a slow library.
"""

import ast
import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator
from types import ModuleType

from .. import names
from ..evidence import HOT_SHARE, Evidence
from ..idioms import imports
from ..idioms.expressions import (
    angle_sums,
    builtin_reductions,
    choices,
    convolutions,
    distances,
    gathers,
    matrix_products,
    moving_windows,
    partial_sorts,
    powers,
    real_ffts,
    remainders,
    rolls,
    round_trips,
    scatters,
    short_axes,
    small_calls,
    solves,
    statistics,
    summed_products,
)
from ..idioms.helpers import Swap
from ..idioms.proposals import HelperNames, Option, is_in_added_code, proposal
from ..idioms.site import Site
from ..rewrites import Rewrite
from ..sources import blocks
from ..traps import traps_float_errors
from . import half_spectra

# Where several rules take one expression, the earlier rule's forms are tried first.
RULES: tuple[ModuleType, ...] = (
    round_trips,
    real_ffts,
    solves,
    convolutions,
    moving_windows,
    distances,
    summed_products,
    matrix_products,
    short_axes,
    powers,
    angle_sums,
    partial_sorts,
    scatters,
    gathers,
    choices,
    remainders,
    rolls,
    builtin_reductions,
    statistics,
    small_calls,
)
_LEAST_IMPORT_SHARE = 0.1  # For less, a patch should not grow by helpers for cold code.
_MOST_PROPOSALS = 4  # for one statement
_KINDS = ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Return | ast.Expr | ast.If | ast.While

_Preference = Callable[[list[Option]], list[Option]]


def rewrites(evidence: Evidence) -> Iterator[Rewrite]:
    if traps_float_errors(evidence):
        return
    helper_names = HelperNames()
    texts = [each for rule in RULES for each in vars(rule).values() if isinstance(each, str)]
    halved = {each for run in half_spectra.rewrites(evidence) for each in run.statements}
    needless = [each for each in imports.libraries(evidence) if _can_go(evidence, each)]
    uses = {use: each.time_s / len(each.running) for each in needless for use in each.running}
    users = [imports.user(evidence.source(each), each) for each in uses]
    for statement in dict.fromkeys([*itertools.chain(*evidence.hot_blocks()), *users]):
        if not isinstance(statement, _KINDS) or not evidence.runs(statement):
            continue
        site = Site(evidence, statement)
        own: set[ast.AST] = {each for each in names.walk(site.expressions) if each in uses}
        if is_in_added_code(site, texts) or not ((is_hot := _is_hot(site)) or own):
            continue
        options = functools.cache(functools.partial(_options, site, statement in halved))
        if not is_hot:
            options = functools.cache(functools.partial(_options_without, site, own))
        for new, swaps in _proposals(site, helper_names, options):
            if own and own <= set().union(*map(_taken_away, swaps)):
                yield dataclasses.replace(
                    new,
                    rule=f"{new.rule}, {imports.RULE}",
                    expected_saving_s=sum(uses[each] for each in uses if each in own),
                    last_edit=imports.moving(site.source, needless),
                )
            elif is_hot:
                yield new


def _can_go(evidence: Evidence, library: imports.Library) -> bool:
    """Whether swaps can stand in for every use of a slow import that ran, hot or not."""

    def has_swap(use: ast.Name) -> bool:
        site = Site(evidence, imports.user(evidence.source(use), use))
        around = (x for x in site.source.ancestors(use) if isinstance(x, ast.expr))
        swaps = (each.swap for x in around for each in _options_without(site, {use}, x))
        return isinstance(site.statement, _KINDS) and any(swaps)

    is_slow = not evidence.record or library.time_s >= _LEAST_IMPORT_SHARE * evidence.whole_s
    return is_slow and all(map(has_swap, library.running))


def _taken_away(swap: Swap) -> set[ast.AST]:
    """Return the parts of an expression that now run only where the helper gives up."""
    return set(ast.walk(swap.node)) - set(names.walk(swap.operands))


def _is_hot(site: Site) -> bool:
    """Count the time of the statement's temporaries, but not that of its blocks."""
    evidence = site.evidence
    inner = [each for block in blocks(site.statement) for each in block]
    time_s = evidence.time_s([site.statement, *set(site.definitions.values())])
    return not evidence.record or time_s - evidence.time_s(inner) >= HOT_SHARE * evidence.whole_s


def _options(site: Site, is_halved: bool, node: ast.expr) -> list[Option]:
    if isinstance(node, ast.Name) or isinstance(getattr(node, "ctx", 0), ast.Store | ast.Del):
        return []
    found = [Option(x.RULE, x.REASON, swap) for x in RULES for swap in x.swaps(site, node)]
    if is_halved:  # Whole spectra are more work, but a noisy trial might prefer them.
        return [each for each in found if each.swap.name not in real_ffts.WITH_WHOLE_SPECTRA]
    return found


def _options_without(site: Site, uses: set[ast.AST], node: ast.expr) -> list[Option]:
    return [each for each in _options(site, False, node) if uses & _taken_away(each.swap)]


def _proposals(
    site: Site, helper_names: HelperNames, options: Callable[[ast.expr], list[Option]]
) -> Iterator[tuple[Rewrite, list[Swap]]]:
    rules_found: dict[str, None] = {}

    def preferences() -> Iterator[_Preference]:
        yield lambda found: found
        # A program that amplifies rounding can only keep the forms that give the same bits.
        yield lambda found: [each for each in found if each.swap.is_exact]
        yield lambda found: found[1:] or found
        yield lambda found: found[2:] or found
        for rule in list(rules_found):
            yield functools.partial(_of_rule, rule)

    def chosen(prefer: _Preference, swaps: list[Swap], node: ast.expr) -> Option | None:
        rules_found.update(dict.fromkeys(each.rule for each in options(node)))
        first = prefer(options(node))[:1]
        swaps += [each.swap for each in first]
        return first[0] if first else None

    seen: set[tuple[str, ...]] = set()
    for prefer in preferences():
        swaps: list[Swap] = []
        new = proposal(site, functools.partial(chosen, prefer, swaps), helper_names)
        if new and (key := (new.code, *new.definitions)) not in seen:
            seen.add(key)
            yield new, swaps
            if len(seen) == _MOST_PROPOSALS:
                return


def _of_rule(rule: str, found: list[Option]) -> list[Option]:
    return [each for each in found if each.rule == rule]
