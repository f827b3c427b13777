"""Random draws, which give the same numbers and leave each generator in the same state."""

import ast
import operator
from typing import NamedTuple

from . import arithmetic, choices, kinds, new_arrays, sequences
from .frames import Frame, Operand
from .kinds import Array, Declined, Kinds, Number, Place, Stream
from .random_support import FILLED_ARRAY, SHARES
from .support import JIT

_NORMAL, _UNIFORM = "loc=0.0 scale=1.0", "low=0.0 high=1.0"
_SCALE = "$within({}, 0, $np.inf)"
_POSITIVE = "$within({}, 1e-300, 1e15)"
# Each method's parameters with their defaults, and what draws one number. Most of a Generator's
# methods are Numba's own, which check no parameters, so these have the checks in that place.
_GENERATOR = {
    "random": ("", ""),
    "standard_normal": ("", ""),
    "standard_exponential": ("", ""),
    "uniform": (_UNIFORM, "generator_uniform"),
    "normal": (_NORMAL, f"{{}}, {_SCALE}"),
    "lognormal": ("mean=0.0 sigma=1.0", f"{{}}, {_SCALE}"),
    "exponential": ("scale=1.0", _SCALE),
    "gamma": ("shape scale=1.0", f"{_POSITIVE}, {_SCALE}"),
    "beta": ("a b", "$within({}, 0.02, 1e15), $within({}, 0.02, 1e15)"),  # Less may underflow.
    "poisson": ("lam=1.0", "$within({}, 0, 1e15)"),
    "binomial": ("n p", "generator_binomial"),
    "standard_gamma": ("shape", _POSITIVE),
    "standard_t": ("df", _POSITIVE),
    "standard_cauchy": ("", ""),
    "chisquare": ("df", _POSITIVE),
    "weibull": ("a", _POSITIVE),
    "laplace": (_NORMAL, f"{{}}, {_SCALE}"),
    "logistic": (_NORMAL, f"{{}}, {_SCALE}"),
    "geometric": ("p", "$within({}, 1e-9, 1)"),
    "negative_binomial": ("n p", "$within({}, 1e-9, 1e9), $within({}, 1e-6, 1)"),
    "integers": ("low high=", "{}, {}"),
}
_RANDOM_STATE = {
    **dict.fromkeys(("random", "random_sample", "rand"), ("", "draw_random")),
    **dict.fromkeys(("standard_normal", "randn"), ("", "draw_normal 0.0 1.0")),
    "uniform": (_UNIFORM, "draw_uniform"),
    "normal": (_NORMAL, "draw_normal"),
    "lognormal": ("mean=0.0 sigma=1.0", "draw_lognormal"),
    "exponential": ("scale=1.0", "draw_exponential"),
    "poisson": ("lam=1.0", "draw_poisson"),
    "binomial": ("n p", "draw_binomial"),
    "gamma": ("shape scale=1.0", "draw_gamma"),
    "beta": ("a b", "draw_beta"),
    "randint": ("low high=", "draw_integer"),
}
_RANDOM = {
    "random": ("", "draw_random"),
    "uniform": ("a b", "draw_uniform"),
    "gauss": ("mu=0.0 sigma=1.0", "draw_gauss"),
    "normalvariate": ("mu=0.0 sigma=1.0", "draw_normalvariate"),
    "expovariate": ("lambd", "draw_expovariate"),
    "randrange": ("start stop=", "draw_range"),
    "randint": ("a b", "draw_range"),
}
_METHODS = {"Generator": _GENERATOR, "RandomState": _RANDOM_STATE, "Random": _RANDOM}
_WHOLE = "integers", "randint", "randrange"


class Method(NamedTuple):
    family: str
    state: str  # the text of the generator, or of the twister's state
    name: str


def draw_from_module(frame: Frame, node: ast.Call, module: str, name: str) -> Kinds:
    is_numpy = module == "numpy.random"
    text = frame.lifting.support.filled("$np.random" if is_numpy else "$random")
    place = Place(text, ("numpy_random" if is_numpy else "python_random",))
    stream = Stream("RandomState" if is_numpy else "Random", place)
    frame.lifting.add_input(place, kinds.one(stream))
    frame.lifting.learn((place, "is a module"))
    return draw(frame, node, stream, frame.argument(place), name)


def draw(frame: Frame, node: ast.Call, stream: Stream, state: str, name: str) -> Kinds:
    before = frame.lifting.effects
    given = {str(x.arg or ""): frame.operand(x.value) for x in node.keywords}
    operands = sequences.spread(frame, node.args)
    if frame.lifting.effects != before and given:
        raise Declined("keywords with effects might run in another order")
    frame.lifting.change(stream.origin, is_shared_array=False)
    if name in ("choice", "shuffle", "permutation", "sample", "choices") and operands:
        return choices.Choosing(frame, node, stream.family, state).draw(name, operands, given)
    if name == "multivariate_normal" and stream.family != "Random":
        return _correlated(frame, node, Method(stream.family, state, name), operands, given)
    if name in ("dirichlet", "multinomial") and stream.family != "Random" and not given:
        return _shares(frame, node, Method(stream.family, state, name), operands)
    if name not in _METHODS[stream.family]:
        raise Declined(f"the random method {name} cannot be compiled")
    signature, _ = _METHODS[stream.family][name]
    defaults = dict(each.partition("=")[::2] for each in signature.split())
    shape, ndim = "", 0
    if name in ("rand", "randn") and operands:
        ndim = new_arrays.dimensions(kinds.one(kinds.Tuple(tuple(x.kinds for x in operands))))
        shape, operands = f"({', '.join(frame.text(x.node) for x in operands)},)", []
    parameters = [*defaults, *(["size"] if stream.family != "Random" else [])]
    given |= dict(zip(parameters, operands, strict=False))
    if len(operands) > len(parameters) or given.keys() - set(parameters):
        raise Declined(f"{name} is given unusual arguments")
    if size := given.pop("size", None):
        shape, ndim = frame.text(size.node), new_arrays.dimensions(size.kinds)
    if name in ("normal", "uniform") and any(kinds.are(x.kinds, Array) for x in given.values()):
        return _with_arrays(frame, node, Method(stream.family, state, name), given, size)
    if not size and any(kinds.are(each.kinds, Array) for each in given.values()):
        return _item_by_item(frame, node, Method(stream.family, state, name), defaults, given)
    texts = _parameters(frame, name, defaults, given)
    dtype = _dtype(name)
    if name == "randint" and stream.family == "Random":
        texts[1] += " + 1"
    frame.edits[node] = _call(frame, Method(stream.family, state, name), texts, shape)
    if ndim:
        return kinds.one(Array(dtype, ndim))
    if stream.family == "Random" and dtype == "float64":  # It does arithmetic on its parameters.
        numbers = [x for each in given.values() for x in kinds.select(each.kinds, Number)]
        if not all(each.is_python for each in numbers):
            return kinds.one(Number("float64")) | kinds.FLOAT
    if name == "integers":
        return kinds.one(Number("int64"))
    if name in _WHOLE:
        return kinds.python_int(max(kinds.bound_of(each.kinds) for each in given.values()))
    return kinds.python_int() if dtype == "int64" else kinds.FLOAT


def _correlated(
    frame: Frame, node: ast.Call, method: Method, operands: list[Operand], given: dict[str, Operand]
) -> Kinds:
    count = len(operands) + len(given)
    given = dict(zip(("mean", "cov"), operands, strict=False)) | given
    if given.keys() != {"mean", "cov"} or count != 2 or given["mean"].node in frame.with_effects:
        raise Declined(f"{method.name} is given unusual arguments")
    mean, cov = (new_arrays.as_array(frame, given[each]) for each in ("mean", "cov"))
    ranks, dtypes = (
        (kinds.rank(mean.kinds), kinds.rank(cov.kinds)),
        kinds.dtypes(mean.kinds | cov.kinds),
    )
    if ranks != (1, 2) or dtypes - {"int64", "float64"} or cov.node in frame.with_effects:
        raise Declined(f"{method.name} is given unusual arrays")
    standard = _call(
        frame, method._replace(name="standard_normal"), [], frame.written("len({})", mean.node)
    )
    is_legacy = str(method.family == "RandomState")
    frame.edit(node, "$correlated({}, {}, {}, {})", standard, mean.node, cov.node, is_legacy)
    return kinds.one(Array("float64", 1))


def _shares(frame: Frame, node: ast.Call, method: Method, operands: list[Operand]) -> Kinds:
    values = [new_arrays.as_array(frame, each).kinds for each in operands]
    is_counts = method.name == "multinomial"
    is_plain = kinds.dtypes(kinds.join(*values)) <= {"int64", "float64"}
    if not is_plain or list(map(kinds.rank, values)) != ([0, 1] if is_counts else [1]):
        raise Declined(f"{method.name} is given unusual arguments")
    if is_counts:
        kinds.require_integers(values[0])
    prefix = "generator" if method.family == "Generator" else "draw"
    template = SHARES[method.name].format(prefix=prefix)
    name = frame.lifting.support.name(f"{prefix}_{method.name}", JIT + template)
    frame.edits[node] = (
        f"{name}({', '.join([method.state, *(frame.text(x.node) for x in operands)])})"
    )
    return kinds.one(Array("int64" if is_counts else "float64", 1))


def _parameters(
    frame: Frame, name: str, defaults: dict[str, str], given: dict[str, Operand]
) -> list[str]:
    for each in given.values():
        dtypes = {x.dtype for x in kinds.every(each.kinds, Number)}
        if not dtypes <= ({"int64"} if name in _WHOLE else {"int64", "float64"}):
            raise Declined(f"{name} is given an unusual number")
    texts = [frame.bracketed(given[x].node) if x in given else defaults[x] for x in defaults]
    if name in _WHOLE and not texts[1]:
        texts = ["0", texts[0]]
    if not all(texts):
        raise Declined(f"{name} lacks an argument")
    return texts


def _dtype(name: str) -> str:
    return (
        "int64"
        if name in (*_WHOLE, "poisson", "binomial", "negative_binomial", "geometric")
        else "float64"
    )


def _call(frame: Frame, method: Method, texts: list[str], shape: str) -> str:
    family, state, name = method
    how = _METHODS[family][name][1]
    if family == "Generator" and not how.isidentifier():
        arguments = [frame.written(how, *texts), shape and f"size={shape}"]
        return f"{state}.{name}({', '.join(filter(None, arguments))})"
    helper, *fixed = how.split()
    texts = [*texts, *fixed]
    if not shape:
        return frame.written(f"${helper}({{}})", ", ".join([state, *texts]))
    letters = "ab"[: len(texts)]
    template = FILLED_ARRAY.format(
        draw=helper,
        dtype=_dtype(name),
        parameters="".join(f"{each}, " for each in letters),
        arguments="".join(f", {each}" for each in letters),
    )
    filled = frame.lifting.support.name(f"{helper}s", JIT + template)
    return f"{filled}({', '.join([state, *texts, shape])})"


def _item_by_item(
    frame: Frame,
    node: ast.Call,
    method: Method,
    defaults: dict[str, str],
    given: dict[str, Operand],
) -> Kinds:
    """Draw one number for each item of some vectors of parameters."""
    if (
        method.family == "Random"
        or method.name in _WHOLE
        or list(given) != [*defaults][: len(given)]
    ):
        raise Declined(f"{method.name} is given unusual arrays")
    arrays = {x: each for x, each in given.items() if kinds.are(each.kinds, Array)}
    if any(each.node in frame.with_effects for each in given.values()) and arrays != given:
        raise Declined("an expression with effects would not run exactly once")
    items = dict(given)
    for name, (_, value) in arrays.items():
        if kinds.rank(value) != 1:
            raise Declined(f"{method.name} is given unusual arrays")
        text = frame.new_name((node, name), f"each_{name}")
        items[name] = frame.made_up(text, sequences.iterated(frame, value))
    one = _call(frame, method, _parameters(frame, method.name, defaults, items), "")
    targets = ", ".join(frame.text(items[each].node) for each in arrays)
    source = "$paired({}, {})" if len(arrays) == 2 else "$not_empty({})"
    vectors = (each.node for each in arrays.values())
    dtype = _dtype(method.name)
    frame.edit(node, f"$np.array([{{}} for {{}} in {source}], $np.{dtype})", one, targets, *vectors)
    return kinds.one(Array(dtype, 1))


def _with_arrays(
    frame: Frame, node: ast.Call, method: Method, given: dict[str, Operand], size: Operand | None
) -> Kinds:
    """Draw standard numbers and scale them, as NumPy does. Numba takes only scalar parameters."""
    values = [each.kinds for each in given.values()]
    is_plain = not any(isinstance(x, ast.Call) for y in given.values() for x in ast.walk(y.node))
    if len(given) != 2 or not is_plain or kinds.dtypes(kinds.join(*values)) - {"int64", "float64"}:
        raise Declined(f"{method.name} is given unusual arrays")
    is_normal = method.name == "normal"
    first, second = (
        frame.bracketed(given[x].node) for x in (("loc", "scale") if is_normal else ("low", "high"))
    )
    ndim = kinds.rank(arithmetic.results(operator.add, *values))
    if size and new_arrays.dimensions(size.kinds) < ndim:
        raise Declined(f"{method.name} is given too small a shape")
    shape = frame.text(size.node) if size else f"({first} + {second}).shape"
    standard = method._replace(name="standard_normal" if is_normal else "random")
    scale = second if is_normal else f"{second} - {first}"
    frame.edit(node, "$scaled({}, {}, {})", _call(frame, standard, [], shape), first, scale)
    return kinds.one(Array("float64", new_arrays.dimensions(size.kinds) if size else ndim))
