"""Small random draws, made by the steps that NumPy takes, so that the stream stays the same."""

import ast
from collections.abc import Iterator

from ...sources import indent
from .. import forms
from ..forms import Form
from ..helpers import Helper, Swap
from ..site import Site
from .binning import PLACES

RULE = "small draw"
REASON = "This draws the same random numbers, without NumPy's slow checks."

_CHOICES = "random.choice", "random.Generator.choice", "random.RandomState.choice"
_MANY_DRAWS = 2000
_RANDOM_BELOW = '''\
def random_below(count):
    """Draw what `np.random.randint(count)` does, whose stream NumPy promises never to change."""
    bits = NP.random.get_bit_generator()
    if type(bits) is not NP.random.MT19937 or count >= 2**31:
        return NP.random.randint(count)
    mask = 2 ** (count - 1).bit_length() - 1
    while (value := mask and bits.random_raw() & mask) >= count:
        pass
    return value'''
_NORMAL = (
    "u_, s_, v_ = NP.linalg.svd({{cov}})\n"
    "if abs((v_.T * s_) @ v_ - {{cov}}).max() < 1e-9:  # Otherwise NumPy may warn.\n"
    "    z_ = {{rng}}.standard_normal((1, len(s_)))\n"
    "    return {{mean}} + (z_ @ {})[0]"
)
_FORMS = (
    Form(
        "rng.uniform",
        "low:number=0.0 high:number=1.0",
        "return float({low}) + (float({high}) - float({low})) * {rng}.random()",
        "-1e300 < {low} <= {high} < 1e300",
    ),
    *(
        Form(
            ops,
            "mean:vector cov:matrix",
            _NORMAL.format(factor),
            "{cov}.shape == 2 * {mean}.shape and {cov}.size and NP.isfinite({cov}).all()",
        )
        for ops, factor in (
            ("random.Generator.multivariate_normal", "(u_ * NP.sqrt(s_)).T"),
            (
                "random.multivariate_normal random.RandomState.multivariate_normal",
                "(NP.sqrt(s_)[:, None] * v_)",
            ),
        )
    ),
)


def swaps(site: Site, node: ast.expr) -> Iterator[Swap]:
    if isinstance(node, ast.Call):
        yield from _integer(site, node)
        yield from _choice(site, node)
        yield from forms.swaps(site, node, _FORMS, REASON)


def _integer(site: Site, node: ast.Call) -> Iterator[Swap]:
    call = site.read(node, "random.randint", "low high?")
    if not call or not all(map(site.is_number, call.arguments.values())):
        return
    helper = Helper(site, node)
    given = {name: helper.take(each, name) for name, each in call.arguments.items()}
    helper.require(*(f"type({each}) is int" for each in given.values()))
    below = helper.shared("random_below", _RANDOM_BELOW)
    if high := given.get("high"):
        low = given["low"]
        helper.require(f"-(2**30) < {low} < {high} < 2**30")
        body = f"return {low} + {below}({high} - {low})"
    else:
        helper.require(f"{given['low']} > 0")
        body = f"return {below}({given['low']})"
    yield from helper.swap("quick_randint", REASON, body, is_exact=True)


def _choice(site: Site, node: ast.Call) -> Iterator[Swap]:
    call = site.read(node, _CHOICES, "a size? replace? p?")
    if not call or not (population := site.value(call["a"])):
        return
    is_old_stream = "Generator" not in call.name
    is_replaced = site.constant(call["replace"]) if "replace" in call.arguments else True
    if not is_replaced and not (is_replaced is False and is_old_stream and not call.get("p")):
        return
    if call.name != "random.choice" and not site.spellings.is_method(node):
        return
    helper = Helper(site, node)
    rng, a = forms.generator(site, helper, node), helper.take(call["a"], "items")
    helper.fixed(call.get("replace"), "replace")
    size = helper.take(call["size"], "size") if call.get("size") else ""
    if population.type == "int":
        lines, count, result = [], a, "{}" if size else "int({})"
        helper.require(f"type({a}) is int")
        tests = [f"0 < {a} < 2**31"]
    elif population.type in ("list", "tuple", "range", "numpy.ndarray"):
        array = f"NP.asarray({a})"
        if population.type == "range":
            array = f"NP.arange({a}.start, {a}.stop, {a}.step)"
            helper.require(f"type({a}) is range", f"abs({a}.start) + abs({a}.stop) < 2**31")
        else:
            helper.require(f"type({a}) in (list, tuple, NP.ndarray)")
        lines, count, result = [f"array_ = {array}"], "len(array_)", "array_[{}]"
        tests = ["array_.ndim == 1", "len(array_) > 0"]
    else:
        return
    if size:
        helper.require(f"type({size}) is int", f"{size} > 0")
    if weights := call.get("p"):
        p = helper.take(weights, "p")
        helper.require(f"type({p}) in (list, tuple, NP.ndarray)")
        lines.append(f"weights_ = NP.asarray({p})")
        tests += [f"weights_.shape == ({count},)", "weights_.dtype == float"]
        index = f'(totals_ / totals_[-1]).searchsorted({rng}.random({size}), "right")'
        if size and (drawn := site.value(node)) and drawn.size >= _MANY_DRAWS:
            places = helper.shared("places_among", PLACES.format(numba=helper.module("numba")))
            # The search needs a range, so it starts from a zero that every draw has passed.
            index = f"{places}(edges_, {rng}.random({size}), True) - 1"
    elif not is_replaced:
        tests += [f"{size} <= {count}"] if size else []
        index = f"{rng}.permutation({count})[{f':{size}' if size else 0}]"
    elif call.name == "random.choice" and not size:
        index = f"{helper.shared('random_below', _RANDOM_BELOW)}({count})"
    else:
        draw = "randint" if is_old_stream else "integers"
        index = f"{rng}.{draw}({count}{f', size={size}' if size else ''})"
    body = f"return {result.format(index)}"
    if weights:
        if "edges_" in body:
            body = f"edges_ = NP.append(0.0, totals_ / totals_[-1])\n    {body}"
        body = (
            "totals_ = weights_.cumsum()\n"
            "if abs(totals_[-1] - 1) < 1e-9 and weights_[weights_.argmin()] >= 0:\n"
            f"    {body}"
        )
    test = " and ".join(tests) if len(tests) < 4 else "(\n    " + "\n    and ".join(tests) + "\n)"
    lines.append(f"if {test}:\n{indent(body)}")
    yield from helper.swap("quick_choice", REASON, "\n".join(lines), is_exact=True)
