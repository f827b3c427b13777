"""The distributions of `scipy.stats`, whose checks cost far more than their formulas."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from ...sources import indent
from ..helpers import Helper, Swap
from ..site import Site
from ..spelling import is_unpacking

RULE = "distribution"
REASON = "The formula takes a small part of the time that SciPy's checks take."


@dataclass(frozen=True)
class _Distribution:
    """Formulas for the standard form at `z_`, or for the probability `{x}`.

    They hold where `inside` does and every shape is positive. SciPy decides all else.
    """

    shapes: str
    formulas: dict[str, str]
    inside: str = ""


_DISTRIBUTIONS = {
    "norm": _Distribution(
        "",
        {
            "pdf": "NP.exp(-(z_**2) / 2) / NP.sqrt(2 * NP.pi)",
            "logpdf": "-(z_**2) / 2 - NP.log(NP.sqrt(2 * NP.pi))",
            "cdf": "{special}.ndtr(z_)",
            "sf": "{special}.ndtr(-z_)",
            "ppf": "{special}.ndtri({x})",
            "isf": "-{special}.ndtri({x})",
            "rvs": "NP.random.standard_normal({size})",
        },
    ),
    "uniform": _Distribution(
        "",
        {
            "pdf": "NP.where((0 <= z_) & (z_ <= 1), 1.0, 0.0)[()]",
            "logpdf": "NP.where((0 <= z_) & (z_ <= 1), 0.0, -NP.inf)[()]",
            "rvs": "NP.random.random({size})",
        },
        "z_ == z_",
    ),
    "expon": _Distribution(
        "",
        {
            "logpdf": "-z_",
            "cdf": "-NP.expm1(-z_)",
            "sf": "NP.exp(-z_)",
            "ppf": "-NP.log1p(-{x})",
            "rvs": "NP.random.standard_exponential({size})",
        },
        "z_ >= 0",
    ),
    "lognorm": _Distribution(
        "s",
        {
            "logpdf": "-((NP.log(z_) / {s}) ** 2) / 2 - NP.log({s} * z_ * NP.sqrt(2 * NP.pi))",
            "cdf": "{special}.ndtr(NP.log(z_) / {s})",
            "sf": "{special}.ndtr(-NP.log(z_) / {s})",
            "ppf": "NP.exp({s} * {special}.ndtri({x}))",
            "rvs": "NP.exp({s} * NP.random.standard_normal({size}))",
        },
        "z_ > 0",
    ),
    "weibull_min": _Distribution(
        "c",
        {
            "logpdf": "NP.log({c}) + ({c} - 1) * NP.log(z_) - z_ ** {c}",
            "cdf": "-NP.expm1(-(z_ ** {c}))",
            "sf": "NP.exp(-(z_ ** {c}))",
        },
        "z_ > 0",
    ),
    "f": _Distribution(
        "dfn dfd",
        {"cdf": "{special}.fdtr({dfn}, {dfd}, z_)", "sf": "{special}.fdtrc({dfn}, {dfd}, z_)"},
        "z_ > 0",
    ),
    "t": _Distribution(
        "df",
        {
            "cdf": "{special}.stdtr({df}, z_)",
            "sf": "{special}.stdtr({df}, -z_)",
            "ppf": "{special}.stdtrit({df}, {x})",
        },
    ),
    "chi2": _Distribution(
        "df",
        {
            "cdf": "{special}.chdtr({df}, z_)",
            "sf": "{special}.chdtrc({df}, z_)",
            "ppf": "2 * {special}.gammaincinv({df} / 2, {x})",
        },
        "z_ > 0",
    ),
    "gamma": _Distribution(
        "a",
        {
            "logpdf": "({a} - 1) * NP.log(z_) - z_ - {special}.gammaln({a})",
            "cdf": "{special}.gammainc({a}, z_)",
            "sf": "{special}.gammaincc({a}, z_)",
            "ppf": "{special}.gammaincinv({a}, {x})",
            "rvs": "NP.random.standard_gamma({a}, {size})",
        },
        "z_ > 0",
    ),
    "beta": _Distribution(
        "a b",
        {
            "logpdf": "(\n    ({a} - 1) * NP.log(z_) + ({b} - 1) * NP.log1p(-z_)"
            " - {special}.betaln({a}, {b})\n)",
            "cdf": "{special}.betainc({a}, {b}, z_)",
            "ppf": "{special}.betaincinv({a}, {b}, {x})",
            "rvs": "NP.random.beta({a}, {b}, {size})",
        },
        "(z_ > 0) & (z_ < 1) & ({a} + {b} < 1e4)",
    ),
    "poisson": _Distribution(
        "mu",
        {
            "logpmf": "z_ * NP.log({mu}) - {special}.gammaln(z_ + 1) - {mu}",
            "cdf": "{special}.pdtr(z_, {mu})",
            "sf": "{special}.pdtrc(z_, {mu})",
        },
        "(z_ >= 0) & (z_ == NP.floor(z_))",
    ),
    "binom": _Distribution(
        "n p",
        {
            "logpmf": "(\n    z_ * NP.log({p}) + ({n} - z_) * NP.log1p(-{p}) - NP.log({n} + 1)\n"
            "    - {special}.betaln(z_ + 1, {n} - z_ + 1)\n)"
        },
        "(0 <= z_) & (z_ <= {n}) & ({n} < 1e4) & (z_ % 1 + {n} % 1 == 0) & ({p} < 1)",
    ),
}
# For one number, the standard library does as well, and spares the import of `scipy.special`.
_NORMAL_OF_ONE = {
    "cdf": "NP.float64({math}.erfc(-z_ / 2**0.5) / 2)",
    "sf": "NP.float64({math}.erfc(z_ / 2**0.5) / 2)",
    "ppf": "NP.float64({statistics}.NormalDist().inv_cdf({x}))",
}
_NORMAL_OF_FEW = {
    "cdf": 'NP.vectorize({math}.erfc, "d")(-z_ / 2**0.5) / 2',
    "sf": 'NP.vectorize({math}.erfc, "d")(z_ / 2**0.5) / 2',
    "ppf": 'NP.vectorize({statistics}.NormalDist().inv_cdf, "d")({x})[()]',
}
_FEW = 100_000  # numbers in a run, which take Python less time than that import
_MODULES = {"special": "scipy.special", "math": "math", "statistics": "statistics"}
_ARE_NUMBERS = '''\
def are_plain_numbers(*values):
    """Tell whether the values are plain, finite numbers that compute in double precision."""
    for v in values:
        if type(v) not in (float, int, NP.float64, NP.int64) or not abs(v) < 2**62:
            return False
    return True'''
_ARE_DOUBLES = '''\
def are_doubles(*values):
    """Tell whether the values are plain numbers or arrays that compute in double precision."""
    for v in values:
        is_plain = type(v) in (float, int, NP.float64, NP.int64, NP.ndarray)
        if not is_plain or NP.asarray(v).dtype.char not in "dl" or not NP.isfinite(v).all():
            return False
    return True'''
_NUMBERS = "int", "float", "numpy.float64", "numpy.int64"


@dataclass(frozen=True)
class _Use:
    """A call of a distribution's method. `frozen` is the call that gave it its parameters."""

    name: str
    method: str
    call: ast.Call
    frozen: ast.Call | None
    variable: ast.expr | None  # which holds the result of `frozen`, unless that is used at once

    def take(self, helper: Helper, arguments: dict[str, ast.expr]) -> dict[str, str]:
        """Return each argument's text in a helper. A frozen distribution tells its own."""
        held: dict[ast.expr, str] = {}
        if self.frozen and self.variable:
            name, keywords = helper.take(self.variable, "frozen"), self.frozen.keywords
            helper.require(
                f'type(getattr({name}, "dist", None)).__name__ == "{self.name}_gen"',
                f"len({name}.args) == {len(self.frozen.args)}",
                f"list({name}.kwds) == {[each.arg for each in keywords]}".replace("'", '"'),
            )
            held = {each: f"{name}.args[{n}]" for n, each in enumerate(self.frozen.args)}
            held |= {each.value: f'{name}.kwds["{each.arg}"]' for each in keywords}
        return {name: held.get(x) or helper.take(x, name) for name, x in arguments.items()}

    def arguments(self, own: list[str], parameters: list[str]) -> dict[str, ast.expr] | None:
        """Return the arguments by name, in the order in which they are evaluated."""
        order = [*parameters, *own] if self.method == "rvs" else [*own, *parameters]
        calls = (
            [(self.frozen, parameters), (self.call, own)] if self.frozen else [(self.call, order)]
        )
        found: dict[str, ast.expr] = {}
        for call, names in calls:
            named = {each.arg or "": each.value for each in call.keywords}
            if is_unpacking(call) or len(call.args) > len(names):
                return None
            if not named.keys() <= set(names[len(call.args) :]):
                return None
            found |= dict(zip(names, call.args, strict=False)) | named
        return found


def swaps(site: Site, node: ast.expr) -> Iterator[Swap]:
    if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Attribute):
        return
    owner, variable = node.func.value, None
    frozen = owner if isinstance(owner, ast.Call) else None
    match site.spellings.bindings(site.source).get(getattr(owner, "id", "")):
        # A distribution in a variable may have been given a generator of its own.
        case [ast.Assign([ast.Name()], ast.Call() as made)] if node.func.attr != "rvs":
            frozen, variable = made, owner
    value = site.evidence.value(owner := frozen.func if frozen else owner)
    if value and value.type.startswith("scipy.stats.") and site.spellings.is_fixed(owner):
        use = _Use(
            value.type.rpartition(".")[2].removesuffix("_gen"),
            node.func.attr,
            node,
            frozen,
            variable,
        )
        if use.name in _DISTRIBUTIONS:
            yield from _univariate(site, use, _DISTRIBUTIONS[use.name])
        elif use.name == "multivariate_normal" and use.method in ("pdf", "logpdf") and not variable:
            yield from _multivariate_normal(site, use)


def _univariate(site: Site, use: _Use, distribution: _Distribution) -> Iterator[Swap]:
    method, shapes = use.method, distribution.shapes.split()
    logarithm = distribution.formulas.get(f"log{method}")
    formula = distribution.formulas.get(method) or (logarithm and f"NP.exp({logarithm})")
    placing = ["loc"] if "logpmf" in distribution.formulas else ["loc", "scale"]
    arguments = use.arguments(["size" if method == "rvs" else "x"], [*shapes, *placing])
    if not formula or arguments is None or not arguments.keys() >= set(shapes):
        return
    seen = [site.value(each) for each in arguments.values()]
    are_numbers = all(each and each.type in _NUMBERS for each in seen)
    are_doubles = all(x and (x.type in _NUMBERS or x.dtype in ("float64", "int64")) for x in seen)
    if not (are_numbers if method == "rvs" else are_doubles):
        return
    helper = Helper(site, use.call)
    given = use.take(helper, arguments)
    if given:
        test = ("are_plain_numbers", _ARE_NUMBERS) if are_numbers else ("are_doubles", _ARE_DOUBLES)
        helper.require(f"{helper.shared(*test)}({', '.join(given.values())})")
    if are_numbers and use.name == "norm":
        formula = _NORMAL_OF_ONE.get(method, formula)
    elif use.name == "norm" and method in _NORMAL_OF_FEW and _has_few_numbers(site, use.call):
        formula = _NORMAL_OF_FEW[method]
        helper.require(f"NP.broadcast({', '.join(given.values())}).size < {_FEW:_}")
    every = "{}" if are_numbers else "NP.all({})"
    for name in [name for name in (*shapes, "scale") if name in given]:
        helper.require(every.format(f"{given[name]} > 0"))
    modules = {key: helper.module(x) for key, x in _MODULES.items() if f"{{{key}}}" in formula}
    formula = formula.format(**{"size": "None", **given, **modules})
    x, loc, scale = given.get("x"), given.get("loc"), given.get("scale")
    if method in ("ppf", "isf", "rvs"):
        if size := given.get("size"):
            helper.require(f"type({size}) is int")
        if x:
            helper.require(every.format(f"(0 < {x}) & ({x} < 1)"))
        body = f"return {formula if x or size else f'NP.float64({formula})'}"
        body += (f" * {scale}" if scale else "") + (f" + {loc}" if loc else "")
    elif x:
        if scale and method.endswith("pdf"):
            formula += f" - NP.log({scale})" if method == "logpdf" else f" / {scale}"
        z = f"NP.float64({x})" if are_numbers else f'NP.asarray({x}, "float64")[()]'
        z = f"({z} - {loc})" if loc and scale else f"{z} - {loc}" if loc else z
        body = f"return {formula}"
        if distribution.inside:
            body = f"if {every.format(distribution.inside.format(**given))}:\n{indent(body)}"
        body = f"z_ = {z}{f' / {scale}' if scale else ''}\n{body}"
    else:
        return
    yield from helper.swap(f"{use.name}_{method}", REASON, body)


def _has_few_numbers(site: Site, call: ast.Call) -> bool:
    result = site.value(call)
    return bool(result and max(result.size, 100) * site.evidence.runs(site.statement) < _FEW)


def _multivariate_normal(site: Site, use: _Use) -> Iterator[Swap]:
    arguments = use.arguments(["x"], ["mean", "cov", "allow_singular"])
    if not arguments or not arguments.keys() >= {"x", "mean", "cov"}:
        return
    values = [site.array(arguments[each], ["float64"]) for each in ("x", "mean", "cov")]
    if not all(values) or [each.ndim for each in values[1:] if each] != [1, 2]:
        return
    helper = Helper(site, use.call)
    x, mean, cov = (helper.array(arguments[each], each) for each in ("x", "mean", "cov"))
    helper.require(f"{cov}.shape == 2 * {mean}.shape == 2 * {x}.shape[-1:]", f"len({mean}) > 1")
    helper.require(f"NP.isfinite({cov}).all()")
    logarithm = "-0.5 * (NP.log(2 * NP.pi * variances_).sum() + squares_)"
    body = (
        f"variances_, axes_ = NP.linalg.eigh({cov})\n"
        "if variances_[0] > 1e-6 * variances_[-1] > 0:\n"
        f"    scaled_ = ({x} - {mean}) @ (axes_ / NP.sqrt(variances_))\n"
        '    squares_ = NP.einsum("...i,...i", scaled_, scaled_).squeeze()\n'
        f"    return {logarithm if use.method == 'logpdf' else f'NP.exp({logarithm})'}"
    )
    yield from helper.swap(f"multivariate_normal_{use.method}", REASON, body)
