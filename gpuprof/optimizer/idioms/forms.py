"""Library calls with a cheaper form that is short enough to be one entry in a table."""

import ast
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ..sources import indent
from ..values import Value
from .helpers import Helper, Swap, joined
from .site import Site

_GENERATORS = "random.", "random.RandomState.", "random.Generator."
_MODULES = {x: x for x in ("math", "functools", "numba", "types")} | {"special": "scipy.special"}
_SCALARS = {"float": "float", "numpy.float64": "NP.float64"}
_PARAMETER = re.compile(r"(\w+)(?::([\w|-]+))?(?:=(\S+))?")
_ARE_REALS = '''\
def are_reals(values):
    """Tell whether this is a plain number, list or array of finite doubles or integers."""
    if type(values) is not NP.ndarray:
        items = NP.asarray(values, object).flat if type(values) in (list, tuple) else [values]
        if not {int, float, NP.int64, NP.float64}.issuperset(map(type, items)):
            return False
    array = NP.asarray(values)
    return array.dtype.char in "dl" and array.size > 0 and NP.isfinite(array).all()'''


@dataclass(frozen=True)
class Form:
    """How to write some ops, where `test` holds and the arguments are of certain kinds.

    In `body` and `test`, `{x}` is the argument `x`, and `{op}` the last part of the op's name,
    whose first word is `{word}`. `{others}` passes on the arguments after the first, and `{rng}` is
    the generator that draws. `{scalar}` is the type of float that the call gave, on which versions
    of SciPy differ. Each of `_MODULES` and of the shared functions goes by its own name.

    Attributes:
        ops: names as `Call` has them, with spaces between. "rng.x" is a draw by any generator.
        signature: such as "x:array axis=None * keepdims=False". After a colon comes one of
            `_KINDS`, or the values that an option may have, as in "mode:wrap|nearest". A default
            may use an earlier argument.
        test: conditions, with a line for each. One is left out if it tests only defaults, or
            any default that is `None` or comes from another argument.
        smallest, largest: the sizes of the first argument for which the form is worth a trial.
        shared: the functions that the body calls, each after those that it needs.
        for_methods: whether it is also cheaper than an array's method of that name.
    """

    ops: str
    signature: str
    body: str
    test: str = ""
    name: str = "quick_{op}"
    smallest: int = 0
    largest: float = 5000
    shared: tuple[str, ...] = ()
    for_methods: bool = True
    is_exact: bool = True


class _Kind(NamedTuple):
    fits: Callable[[Value], bool]
    guard: str
    conversion: str = ""  # The function that makes an array of it, before the form sees it.


def _one_of(*types: str) -> _Kind:
    texts = ", ".join(each.replace("numpy", "NP") for each in types)
    guard = f"type({{0}}) in ({texts})" if types[1:] else f"type({{0}}) is {texts}"
    return _Kind(lambda value: value.type in types, guard)


def _doubles(ndim: int) -> _Kind:
    return _Kind(
        lambda value: value.is_array and value.dtype == "float64" and value.ndim == ndim,
        f"type({{0}}) is NP.ndarray and {{0}}.dtype == float and {{0}}.ndim == {ndim}",
    )


def _are_reals(value: Value) -> bool:
    plain = "int", "float", "list", "tuple"
    is_plain = value.is_array or value.is_number
    return value.type in plain or (is_plain and value.dtype in ("float64", "int64"))


_KINDS = {
    "array": _one_of("numpy.ndarray"),
    "list": _one_of("list"),
    "listed": _one_of("list")._replace(conversion="asarray"),
    "str": _one_of("str"),
    "bool": _one_of("bool"),
    "int": _one_of("int", "numpy.int64"),
    "float": _one_of("float", "numpy.float64"),
    "number": _one_of("float", "int", "numpy.float64", "numpy.int64"),
    "doubles": _Kind(
        lambda value: value.is_array and value.dtype == "float64",
        "type({0}) is NP.ndarray and {0}.dtype == float",
    ),
    "vector": _doubles(1),
    "matrix": _doubles(2),
    "image": _Kind(
        lambda value: value.is_array and value.ndim == 2,
        "type({0}) is NP.ndarray and {0}.ndim == 2",
    ),
    "numbers": _Kind(_are_reals, "{1}({0})", "asarray"),
    "mask": _Kind(
        lambda value: value.is_array and value.dtype == "bool",
        "type({0}) is NP.ndarray and {0}.dtype == bool",
    ),
    "reals": _Kind(_are_reals, "{1}({0})", "atleast_1d"),
    "single": _Kind(
        lambda value: _are_reals(value) and value.size == 1,
        "{1}({0}) and NP.shape({0}) in ((), (1,))",
        "atleast_1d",
    ),
}


def unless_none(call: str) -> str:
    """Return the body for a shared function that gives `None` where it cannot stand in."""
    return f"result_ = {call}\nif result_ is not None:\n    return result_"


def swaps(site: Site, node: ast.expr, forms: Iterable[Form], reason: str) -> Iterator[Swap]:
    """Yield the first form that fits a call, if any does."""
    if isinstance(node, ast.Call) and (name := site.spellings.parts(node)[0]):
        spellings = {name, *(name.replace(each, "rng.", 1) for each in _GENERATORS)}
        for form in (each for each in forms if not spellings.isdisjoint(each.ops.split())):
            if found := list(_swap(site, node, form, reason)):
                yield from found
                return


def generator(site: Site, helper: Helper, node: ast.Call) -> str:
    """Return how a helper spells the generator that a call draws from."""
    owner = site.spellings.parts(node)[0].rpartition(".")[0]
    if owner == "random" or not isinstance(node.func, ast.Attribute):
        return "NP.random"
    name = helper.take(node.func.value, "rng")
    helper.require(f"type({name}) is NP.{owner}")
    return name


def _swap(site: Site, node: ast.Call, form: Form, reason: str) -> Iterator[Swap]:
    parameters = _PARAMETER.findall(form.signature)
    signature = _PARAMETER.sub(lambda x: x[1] + "?" * bool(x[3]), form.signature)
    call = site.read(node, site.spellings.parts(node)[0], signature)
    if not call or (site.spellings.is_method(node) and not form.for_methods):
        return
    helper, lines = Helper(site, node), []
    texts = {"op": (op := call.name.rpartition(".")[2]), "word": op.partition("_")[0]}
    given = [name for name, _, _ in parameters if name in call.arguments]
    first = site.value(call[given[0]] if given else node)
    if first and not form.smallest <= first.size <= form.largest:
        return
    if "{scalar}" in form.body:
        result = site.evidence.value(node)
        if not result or result.type not in _SCALARS:
            return
        texts["scalar"] = _SCALARS[result.type]
    if call.name.startswith("random."):
        if call.name.count(".") > 1 and not site.spellings.is_method(node):
            return  # A bound method in a variable does not say which generator draws.
        texts["rng"] = generator(site, helper, node)
    for name, kind, default in parameters:
        if name not in call.arguments:
            texts[name] = default.replace("'", '"').format(**texts)
            continue
        value = site.value(call[name])
        is_list = kind == "values" and bool(value and value.type == "list")
        kind = "listed" if is_list else "array" if kind == "values" else kind
        if kind and kind not in _KINDS:
            if str(option := site.constant(call[name])) not in kind.split("|"):
                return
            helper.fixed(call[name], name)
            texts[name] = repr(option).replace("'", '"')
            continue
        if kind and not (value and _KINDS[kind].fits(value)):
            return
        texts[name] = helper.take(call[name], name)
        if kind:
            _, guard, conversion = _KINDS[kind]
            are_reals = helper.shared("are_reals", _ARE_REALS) if "{1}" in guard else ""
            helper.require(guard.format(texts[name], are_reals))
            if conversion:
                lines.append(f"{name}_array_ = NP.{conversion}({texts[name]})")
                texts[name] = f"{name}_array_"
            elif f"{{{name}}}.dtype.char" in form.test:  # That letter hides the byte order.
                helper.require(f"{texts[name]}.dtype.isnative")
    texts["others"] = ", ".join(f"{x}={texts[x]}" for x in given[1:])
    code = "".join([form.body, *form.shared])
    texts |= {key: helper.module(x) for key, x in _MODULES.items() if f"{{{key}}}" in code}
    for definition in form.shared:
        name = definition.partition("def ")[2].partition("(")[0]
        texts[name] = helper.shared(name, definition.format(**texts))
    body = _tidied(form.body.format(**texts))
    defaults = {name: x for name, _, x in parameters if name not in call.arguments}
    needed = (each for each in form.test.split("\nand ") if _is_needed(each, defaults))
    tests = [_tidied(each.format(**texts)) for each in needed]
    if lines and tests:
        body = f"if {joined(tests)}:\n{indent(body)}"
    else:
        helper.require(*tests)
    body = "\n".join([*lines, body])
    yield from helper.swap(form.name.format(**texts), reason, body, form.is_exact)


def _is_needed(condition: str, defaults: dict[str, str]) -> bool:
    seen = {defaults.get(name, "") for name in re.findall(r"\{(\w+)\}", condition)}
    return "" in seen and not any(each == "None" or "{" in each for each in seen)


def _tidied(code: str) -> str:
    """Drop what does nothing once the defaults are filled in."""
    code = re.sub(r"-(\w+\.ndim) <= -1 < \1", r"\1", code)
    code = re.sub(r"NP\.moveaxis\((.*), -1, -1\)$", r"\1", code, flags=re.MULTILINE)
    return code.replace(".swapaxes(-1, -1)", "").replace(", )", ")")
