"""Calls of builtins, and of `math`, `cmath` and `itertools`."""

import ast
import operator
from collections.abc import Sequence

from . import arithmetic, collection_calls, dicts, kinds, mixtures, nests, sequences, texts
from .frames import Frame, Operand
from .kinds import Array, Declined, Items, Kinds, List, Number, Tuple

_CONSUMERS = "sum", "min", "max", "any", "all", "list", "sorted", "tuple"
_LITERALS = {
    "float('inf')": ("$np.inf", kinds.constant(float("inf"))),
    "float('-inf')": ("(-$np.inf)", kinds.constant(float("-inf"))),
    "float('nan')": ("$np.nan", kinds.FLOAT),
}
_TESTS = "isnan", "isinf", "isfinite"
# Python raises where these give an infinity or a NaN. The others never do.
_MAY_RAISE = {"sqrt", "exp", "expm1", "log", "log2", "log10", "log1p", "sin", "cos", "tan", "asin"}
_MAY_RAISE |= {"acos", "sinh", "cosh", "acosh", "atanh", "gamma", "lgamma"}
_NEVER_RAISE = {"atan", "tanh", "asinh", "erf", "erfc", "fabs", "degrees", "radians"}


def call(frame: Frame, node: ast.Call, name: str) -> Kinds:
    if name == "float" and (literal := _LITERALS.get(ast.unparse(node).lower())):
        frame.edit(node, literal[0])
        return literal[1]
    if name == "isinstance" and len(node.args) == 2:
        return _is_instance(frame, node)
    if name in ("min", "max") and [each.arg for each in node.keywords] == ["key"]:
        return collection_calls.extreme_by_key(frame, node, name)
    if name == "map" and len(node.args) == 2 and dicts.is_gone_through(frame, node):
        return collection_calls.mapped(frame, node)
    if name == "list" and not node.args + node.keywords:
        return sequences.new_list(frame, node, [])
    if name in ("dict", "dict.fromkeys", "collections.defaultdict", "collections.Counter"):
        return dicts.call(frame, node, name)
    if name == "sorted" and len(node.args) == 1:
        return collection_calls.sort(frame, node, _operand(frame, node.args[0], name))
    if name == "set" or name.startswith(("collections.", "heapq.", "bisect.")):
        return collection_calls.call(frame, node, name)
    if name == "enumerate" and [each.arg for each in node.keywords] == ["start"]:
        arguments = [*node.args, node.keywords[0].value]
    elif name == "itertools.product" and [each.arg for each in node.keywords] == ["repeat"]:
        if type(count := nests.literal(frame, node.keywords[0].value)) is not int:
            raise Declined("product is given an unusual count")
        arguments = node.args * count
    elif node.keywords:
        raise Declined(f"{name} is given keywords")
    else:
        arguments = node.args
    operands = [_operand(frame, each, name) for each in arguments if name != "zip"]
    operands = operands or sequences.spread(frame, arguments)
    if not all(each.kinds for each in operands):
        raise kinds.NotKnownYet("an argument has no kind")
    for translate in _of_numbers, _of_sequences, _iterator:
        if translated := translate(frame, node, name, operands):
            template, found = translated
            frame.edit(
                node,
                template.replace("{*}", ", ".join(["{}"] * len(operands))),
                *(x.node for x in operands),
            )
            return found
    raise Declined(f"{name} cannot be compiled for these arguments")


def _is_instance(frame: Frame, node: ast.Call) -> Kinds:
    classes = node.args[1].elts if isinstance(node.args[1], ast.Tuple) else node.args[1:]
    wanted = {kinds.single(frame.evaluate(each), kinds.Library).name for each in classes}
    value = frame.without_effects(node.args[0])
    if not value:
        raise kinds.NotKnownYet("an argument has no kind")
    answers = {bool(wanted & _classes(each)) for each in value}
    if len(answers) > 1 or wanted - {"int", "float", "str", "list", "tuple", "numpy.ndarray"}:
        raise Declined("isinstance has no fixed answer")
    frame.edits[node] = str(answers.pop())
    return kinds.BOOL


def _classes(kind: kinds.Kind) -> set[str]:
    match kind:
        case Number(dtype="float64"):
            return {"float"}
        case Number():
            return {"int"} if kind.is_python and kind.dtype != "complex128" else set()
        case Array():
            return {"numpy.ndarray"}
        case Tuple():
            return {"tuple"}
        case List() if not kind.site.is_deque and not kind.site.is_set:
            return {"tuple" if kind.site.is_tuple else "list"}
    raise Declined("isinstance is given an unusual value")


def _operand(frame: Frame, node: ast.expr, name: str) -> Operand:
    if not isinstance(node, ast.GeneratorExp) or name not in _CONSUMERS:
        return frame.operand(node)
    before = frame.lifting.effects
    found = sequences.comprehension(frame, node)
    if name in ("any", "all") and frame.lifting.effects != before:
        raise Declined("a generator with effects may stop early")
    return Operand(node, found)


def _of_numbers(
    frame: Frame, node: ast.Call, name: str, operands: Sequence[Operand]
) -> tuple[str, Kinds] | None:
    values = [each.kinds for each in operands]
    if name == "abs" and len(values) == 1 and kinds.are(values[0], Array):
        return "$np.abs({})", arithmetic.results(abs, *values)
    if not values or not all(kinds.are(each, Number) for each in values):
        return None
    dtypes = {each.dtype for value in values for each in kinds.select(value, Number)}
    is_whole = all(kinds.is_integer(each) or each == "bool" for each in dtypes)
    match name.split("."), len(values):
        case ["abs"], 1 if "bool" not in dtypes and not any(
            kinds.is_narrow(x) and is_whole for x in dtypes
        ):
            found = arithmetic.with_bound(arithmetic.results(abs, *values), values[0])
            return "$finite(abs({}))" if "complex128" in dtypes else "abs({})", found
        case ["complex"], 1 | 2 if "complex128" not in dtypes:
            return "complex({*})", kinds.COMPLEX
        case ["cmath", "exp" | "sqrt" | "sin" | "cos" as last], 1:
            return f"$finite($cmath.{last}(complex({{}})))", kinds.COMPLEX
        case _ if "complex128" in dtypes:
            return None
        case ["min" | "max"], count if count > 1:
            if "uint64" in dtypes and len(dtypes) > 1:
                return None
            return f"{name}({{*}})", mixtures.clamped(frame, operands)
        case ["float"], 1:
            return "$np.float64({})" if dtypes != {"float64"} else "float({})", kinds.FLOAT
        case ["bool"], 1:
            return "bool({})", kinds.BOOL
        case ["int" | "round"] | ["math", "floor" | "ceil" | "trunc"], 1:
            is_large = any(
                x.dtype.endswith("64") and not x.is_python for x in kinds.select(values[0], Number)
            )
            if is_whole and not is_large:
                return "$np.int64({})", kinds.python_int(_bound(values[0]))
            rounding = {"round": "rint", "math.floor": "floor", "math.ceil": "ceil"}.get(name)
            rounding = None if is_whole else rounding
            return f"$whole($np.{rounding}({{}}))" if rounding else "$whole({})", kinds.python_int()
        case ["round"], 2 if kinds.dtypes(values[0]) == {"float64"}:
            kinds.require_integers(values[1])
            return "$rounded({*})", arithmetic.results(operator.neg, values[0])
        case ["pow"], 2:
            found, text = arithmetic.binary(frame, ast.Pow(), *operands)
            text = text or " ** ".join(frame.bracketed(each.node) for each in operands)
            return f"({_literal(text)})", found
        case ["divmod"], 2 if not any(map(kinds.is_narrow, dtypes)) and "bool" not in dtypes:
            parts = [
                arithmetic.binary(frame, op, *operands)[0] for op in (ast.FloorDiv(), ast.Mod())
            ]
            return "divmod({*})", kinds.one(Tuple(tuple(parts)))
        case ["math", "gcd"], 2 if dtypes == {"int64"}:
            return "$math.gcd({*})", kinds.python_int(max(map(_bound, values)))
        case ["math", "factorial"], 1 if dtypes == {"int64"}:
            return "$factorial_of({})", kinds.python_int()
        case ["math", "comb"], 2 if dtypes == {"int64"}:
            return "$ways_to_choose({*})", kinds.python_int()
        case ["math", last], _:
            return _math(frame, last, operands)
    return None


def _math(frame: Frame, name: str, operands: Sequence[Operand]) -> tuple[str, Kinds] | None:
    for node, value in operands:
        if any(kinds.is_narrow(x.dtype) or x.dtype == "bool" for x in kinds.select(value, Number)):
            frame.cast(node, "float64")
    match name, len(operands):
        case _, 1 if name in _TESTS:
            return f"$math.{name}({{}})", kinds.BOOL
        case _, 1 if name in _MAY_RAISE:
            return f"$finite($math.{name}({{}}))", kinds.FLOAT
        case _, 1 if name in _NEVER_RAISE:
            return f"$math.{name}({{}})", kinds.FLOAT
        case "hypot", 2:
            return "$finite($math.hypot(float({}), float({})))", kinds.FLOAT
        case "atan2" | "copysign", 2:
            return f"$math.{name}(float({{}}), float({{}}))", kinds.FLOAT
        case "pow", 2:
            return "$exact_power(float({}), {})", kinds.FLOAT
        case "log", 2:
            return "($finite($math.log({})) / $finite($math.log({})))", kinds.FLOAT
    return None


def _of_sequences(
    frame: Frame, node: ast.Call, name: str, operands: Sequence[Operand]
) -> tuple[str, Kinds] | None:
    if name == "math.dist" and len(operands) == 2:
        for each in operands:
            if kinds.dtypes(items := sequences.iterated(frame, each.kinds)) - {"int64", "float64"}:
                return None
            kinds.every(items, Number)
        return "$distance_between({*})", kinds.FLOAT
    if len(operands) != 1 or name not in (*_CONSUMERS, "len", "ord"):
        return None
    frame.lifting.require_table(value := operands[0].kinds)
    if name == "ord":
        return texts.code_point(frame, operands[0]), kinds.python_int(2**21)
    if name == "len" and kinds.are(value, kinds.Dict):
        return "len(({})[0])", kinds.LENGTH
    if name == "len" and kinds.are(value, Tuple | kinds.Set):
        return "len({})", kinds.LENGTH
    items = sequences.iterated(frame, value)
    if name == "len":
        return None if kinds.are(value, Items) else ("len({})", kinds.LENGTH)
    if name == "tuple":
        return _as_tuple(frame, node, value, items)
    if name == "list":
        return "list({})", sequences.listed_items(frame, node, items)
    if name == "sum" and kinds.are(items, Array) and kinds.are(value, List | Array):
        return "$sum_of_arrays({})", arithmetic.results(operator.add, kinds.constant(0), items)
    dtypes = {each.dtype for each in kinds.every(items, Number)}
    if name in ("any", "all"):
        return f"${name}_true({{}})", kinds.BOOL
    if name == "sum" and not any(map(kinds.is_narrow, dtypes)):
        total = kinds.widened(arithmetic.results(operator.add, kinds.constant(0), items))
        template = "$checked_sum({})" if dtypes & {"int64", "bool"} else "sum({})"
        return template, kinds.join(total, kinds.constant(0))
    return (f"{name}({{}})", items) if name in ("min", "max") else None


def _as_tuple(frame: Frame, node: ast.Call, value: Kinds, items: Kinds) -> tuple[str, Kinds] | None:
    """A tuple has a fixed length in compiled code, so it is given the one that it was seen with."""
    lengths = {shape for each in frame.lifting.evidence.values(node) for shape in each.shapes}
    if len(lengths) != 1 or not 0 < (count := lengths.pop()[0]) <= 8 or kinds.are(value, Items):
        return None
    check = f"$within(len(values), {count}, {count})"
    line = f"return ({', '.join(f'values[{each}]' for each in range(count))},)"
    purpose = "Return tuple(values), or raise if it has another length."
    name = nests.helper(frame, f"tuple_of_{count}", "values", purpose, check, line)
    return f"{name}({{}})", kinds.one(Tuple((items,) * count))


def _iterator(
    frame: Frame, node: ast.Call, name: str, operands: Sequence[Operand]
) -> tuple[str, Kinds] | None:
    values = [each.kinds for each in operands]
    match name, values:
        case "range", [_, *_]:
            for each in operands:
                kinds.require_integers(each.kinds)
                if any(kinds.is_narrow(x.dtype) for x in kinds.select(each.kinds, Number)):
                    frame.cast(each.node, "int64")
            return "range({*})", kinds.one(Items(kinds.python_int(max(map(_bound, values[:2])))))
        case "enumerate", [value, *start]:
            for each_start in start:
                kinds.require_integers(each_start)
            count = kinds.python_int(kinds.USUAL_INT + sum(map(_bound, start)))
            return "enumerate({*})", _tuples([count, sequences.iterated(frame, value)])
        case "itertools.count", [] | [_]:
            for each_start in values:
                if not all(map(kinds.is_python_int, kinds.every(each_start, Number))):
                    return None
            first = "$within({}, -2e18, 2e18), " if values else ""
            return f"range({first}2**62)", kinds.one(Items(kinds.python_int()))
        case "zip", [_, *_]:
            return "zip({*})", _tuples([sequences.iterated(frame, each) for each in values])
        case "reversed", [value]:
            found = kinds.one(Items(sequences.iterated(frame, value)))
            if _is_range(frame, operands[0].node):
                return "$backwards({})", found
            if kinds.are(value, Array | List) and not any(
                x.site.is_changed for x in kinds.select(value, List)
            ):
                return f"{_literal(frame.bracketed(operands[0].node))}[::-1]", found
        case "itertools.product", [_, *_] if all(_is_repeatable(frame, x) for x in operands):
            counters = [
                frame.new_name((node, n), "ijk"[n % 3], "index") for n in range(len(values))
            ]
            loops = " ".join(f"for {each} in {{}}" for each in counters)
            items = [sequences.iterated(frame, each) for each in values]
            return f"[({', '.join(counters)},) {loops}]", _tuples(items)
        case "itertools.combinations", [value, count] if kinds.constant_of(count) == 2:
            return "$pairs(list({}))", _tuples([sequences.iterated(frame, value)] * 2)
    return None


def _is_repeatable(frame: Frame, items: Operand) -> bool:
    is_held = kinds.are(items.kinds, Tuple | List | Array) and items.node not in frame.with_effects
    return is_held or _is_range(frame, items.node)


def _is_range(frame: Frame, node: ast.expr) -> bool:
    """Whether an expression is a range that is cheap to repeat, and has no effects."""
    called = [each.func for each in ast.walk(node) if isinstance(each, ast.Call)]
    is_plain = all(getattr(each, "id", "") in ("range", "len") for each in called)
    return is_plain and isinstance(node, ast.Call) and frame.text(node).startswith("range(")


def _tuples(items: Sequence[Kinds]) -> Kinds:
    return kinds.one(Items(kinds.one(Tuple(tuple(items)))))


def _bound(value: Kinds) -> float:
    limits = {
        "bool": 1,
        "int8": 2**7,
        "uint8": 2**8,
        "int16": 2**15,
        "uint16": 2**16,
        "int32": 2**31,
    }
    numbers = kinds.every(value, Number)
    return max(x.bound if x.is_python else limits.get(x.dtype, kinds.LARGEST) for x in numbers)


def _literal(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")
