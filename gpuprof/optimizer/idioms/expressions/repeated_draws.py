"""A large draw that is made again and again from the same seed, as for common random numbers."""

import ast
from collections.abc import Iterator

from .. import forms
from ..helpers import Helper, Swap
from ..remembering import is_repeated
from ..sharing import Readers
from ..site import LEAST_SIZE, Site

RULE = "repeated draw"
REASON = "A generator in the same state draws the same numbers, so recent draws are kept."

_DRAWS = """
    beta binomial chisquare exponential gamma integers laplace lognormal multivariate_normal normal
    poisson rand randint randn random standard_exponential standard_normal standard_t uniform
""".split()  # noqa: SIM905
_PLAIN = "int", "float", "tuple", "list", "numpy.int64", "numpy.float64", "numpy.ndarray"
_PLACE = '''\
@{functools}.lru_cache(maxsize=4)
def place_for_draw(request):
    """Return the list that keeps a draw, and the state in which it left its generator."""
    return []'''


def swaps(site: Site, node: ast.expr) -> Iterator[Swap]:
    name, positional, named = site.spellings.parts(node)
    owner, _, method = name.rpartition(".")
    result, arguments = site.array(node, None), [*positional, *named.values()]
    if not isinstance(node, ast.Call) or method not in _DRAWS or "out" in named:
        return
    is_method = owner in ("random.Generator", "random.RandomState") and site.spellings.is_method(
        node
    )
    if not (owner == "random" or is_method) or not result or result.size < LEAST_SIZE:
        return
    if not is_repeated(site, node) or not all(
        (x := site.value(e)) and x.type in _PLAIN for e in arguments
    ):
        return
    helper = Helper(site, node)
    rng = forms.generator(site, helper, node)
    texts = [helper.take(each) for each in positional]
    by_name = {key: helper.take(each, key) for key, each in named.items()}
    given = [*texts, *by_name.values()]
    plain = "(int, float, tuple, list, NP.int64, NP.float64, NP.ndarray)"
    helper.require(*(f"type({each}) in {plain}" for each in given))
    state, restore = f"{rng}.get_state(legacy=False)", f"{rng}.set_state(kept_[1])"
    if owner == "random.Generator":
        state = f"{rng}.bit_generator.state"
        restore = f"{state} = kept_[1]"
    place = helper.shared("place_for_draw", _PLACE.format(functools=helper.module("functools")))
    label = " ".join([method, *named])
    draw = f"{rng}.{method}({', '.join([*texts, *(f'{k}={v}' for k, v in by_name.items())])})"
    is_shared = Readers(site.evidence).only_read(node)
    body = (
        f'request_ = {state}, "{label}", {", ".join(given)}\n'
        f"kept_ = {place}({helper.module('pickle')}.dumps(request_))\n"
        "if not kept_:\n"
        f"    kept_ += {draw}, {state}\n"
        f"{restore}\n"
        + ("return kept_[0]" if is_shared else f"return {helper.module('copy')}.copy(kept_[0])")
    )
    yield from helper.swap("drawn_again", REASON, body, is_exact=True)
