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
    bessels,
    binning,
    builtin_reductions,
    choices,
    convolutions,
    decompositions,
    distances,
    distributions,
    draws,
    fft_convolutions,
    filter_designs,
    gathers,
    image_filters,
    image_regions,
    image_sampling,
    integrals,
    matrix_products,
    moving_windows,
    orders,
    padded_ffts,
    partial_sorts,
    phasors,
    powers,
    real_ffts,
    remainders,
    repeated_draws,
    result_fields,
    rolls,
    round_trips,
    scatters,
    short_axes,
    signal_features,
    signal_filters,
    signal_spectra,
    small_calls,
    solves,
    stacks,
    statistics,
    summed_products,
    without_scipy,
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
    padded_ffts,
    solves,
    decompositions,
    fft_convolutions,
    convolutions,
    image_filters,
    image_regions,
    image_sampling,
    filter_designs,
    signal_filters,
    signal_spectra,
    signal_features,
    moving_windows,
    distances,
    summed_products,
    matrix_products,
    short_axes,
    powers,
    angle_sums,
    phasors,
    stacks,
    partial_sorts,
    orders,
    binning,
    scatters,
    gathers,
    choices,
    remainders,
    rolls,
    builtin_reductions,
    distributions,
    bessels,
    statistics,
    result_fields,
    integrals,
    small_calls,
    repeated_draws,
    draws,
    without_scipy,
)
_LEAST_IMPORT_SHARE = 0.1  # For less, a patch should not grow by helpers for cold code.
_MOST_PROPOSALS = 4  # for one statement
_MANY_RUNS = 1000
_SIMPLE = ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Return | ast.Expr
_KINDS = _SIMPLE | ast.If | ast.While

_Preference = Callable[[list[Option]], list[Option]]


def rewrites(evidence: Evidence) -> Iterator[Rewrite]:
    if traps_float_errors(evidence):
        return
    helper_names = HelperNames()
    texts = [each for rule in RULES for each in vars(rule).values() if isinstance(each, str)]
    halved = {each for run in half_spectra.rewrites(evidence) for each in run.statements}
    needless = _needless_libraries(evidence)
    uses = {use: each.time_s / len(each.running) for each in needless for use in each.running}
    users = [imports.user(evidence.source(each), each) for each in uses]
    for statement in dict.fromkeys([*itertools.chain(*evidence.hot_blocks()), *users]):
        if not isinstance(statement, _KINDS) or not evidence.runs(statement):
            continue
        site = Site(evidence, statement)
        own: set[ast.AST] = {each for each in names.walk(site.expressions) if each in uses}
        if is_in_added_code(site, texts) or not ((is_hot := _is_hot(site)) or own):
            continue
        options = functools.cache(
            functools.partial(_options, site, own, is_hot, statement in halved)
        )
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
    for block in evidence.hot_blocks():
        if not is_in_added_code(Site(evidence, block[0]), texts):
            yield from _small_calls_together(evidence, block, helper_names)


def _small_calls_together(
    evidence: Evidence, block: list[ast.stmt], helper_names: HelperNames
) -> Iterator[Rewrite]:
    """Many small calls may each be too little to count, and yet be much of a function's time."""

    def chosen(site: Site, node: ast.expr) -> Option | None:
        rules = small_calls, draws
        return next((Option(x.RULE, x.REASON, y) for x in rules for y in x.swaps(site, node)), None)

    for is_simple, run in itertools.groupby(block, lambda each: isinstance(each, _SIMPLE)):
        sites = [Site(evidence, each) for each in run if evidence.runs(each) >= _MANY_RUNS]
        new = proposal(sites, chosen, helper_names) if is_simple and sites[1:] else None
        if new and new.statements[1:] and evidence.is_hot(new.statements):
            yield new


def _needless_libraries(evidence: Evidence) -> list[imports.Library]:
    """Return the slow imports for which swaps can stand in at every use that ran, hot or not."""

    def has_swap(use: ast.Name) -> bool:
        site = Site(evidence, imports.user(evidence.source(use), use))
        around = (x for x in site.source.ancestors(use) if isinstance(x, ast.expr))
        swaps = (each.swap for x in around for each in _options(site, {use}, False, False, x))
        return isinstance(site.statement, _KINDS) and any(swaps)

    found = [each for each in imports.libraries(evidence) if all(map(has_swap, each.running))]
    found = imports.really_freed(evidence, found)
    is_slow = sum(each.time_s for each in found) >= _LEAST_IMPORT_SHARE * evidence.whole_s
    return found if is_slow or not evidence.record else []


def _taken_away(swap: Swap) -> set[ast.AST]:
    """Return the parts of an expression that now run only where the helper gives up."""
    return set(ast.walk(swap.node)) - set(names.walk(swap.operands))


def _is_hot(site: Site) -> bool:
    """Count the time of the statement's temporaries, but not that of its blocks."""
    evidence = site.evidence
    inner = [each for block in blocks(site.statement) for each in block]
    time_s = evidence.time_s([site.statement, *set(site.definitions.values())])
    return not evidence.record or time_s - evidence.time_s(inner) >= HOT_SHARE * evidence.whole_s


def _options(
    site: Site, uses: set[ast.AST], is_hot: bool, is_halved: bool, node: ast.expr
) -> list[Option]:
    """Return the swaps that may be faster, and those that take away a use of a slow import."""
    if isinstance(node, ast.Name) or isinstance(getattr(node, "ctx", 0), ast.Store | ast.Del):
        return []
    return [
        Option(rule.RULE, rule.REASON, swap)
        for rule in RULES
        for swap in rule.swaps(site, node)
        if (is_hot and rule is not without_scipy) or uses & _taken_away(swap)
        # Whole spectra are more work, but a noisy trial might prefer them.
        if not (is_halved and swap.name in real_ffts.WITH_WHOLE_SPECTRA)
    ]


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

    def chosen(prefer: _Preference, swaps: list[Swap], _: Site, node: ast.expr) -> Option | None:
        rules_found.update(dict.fromkeys(each.rule for each in options(node)))
        first = prefer(options(node))[:1]
        swaps += [each.swap for each in first]
        return first[0] if first else None

    seen: set[tuple[str, ...]] = set()
    for prefer in preferences():
        swaps: list[Swap] = []
        new = proposal([site], functools.partial(chosen, prefer, swaps), helper_names)
        if new and (key := (new.code, *new.definitions)) not in seen:
            seen.add(key)
            yield new, swaps
            if len(seen) == _MOST_PROPOSALS:
                return


def _of_rule(rule: str, found: list[Option]) -> list[Option]:
    return [each for each in found if each.rule == rule]
