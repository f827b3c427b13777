"""Matrix products that do needless work, or that miss BLAS."""

import ast
import functools
from collections.abc import Iterator

from ..helpers import IF_FINITE, Helper, Swap
from ..site import DOUBLES, INEXACT, LEAST_SIZE, Site
from ..spelling import Call

RULE = "matrix product"
REASON = "This gives the same product with less work."

_PRODUCTS = "matmul", "dot"
_LEAST_ZEROS, _LEAST_COLUMNS = 0.88, 8
_WITHOUT_ZEROS = '''\
@{numba}.njit(cache=True)
def product_without_zeros(a, b, is_transposed):
    """Return `a @ b` or `a.T @ b`, and skip the work for each zero in `a`."""
    result = NP.zeros((a.shape[1] if is_transposed else a.shape[0], b.shape[1]))
    places = NP.empty(a.shape[1] + 1, NP.int64)
    for i in range(len(a)):
        count = 0
        for k in range(a.shape[1]):  # A branch here would often be mispredicted.
            places[count] = k
            count += a[i, k] != 0
        for k in places[:count]:
            to, of, weight = k if is_transposed else i, i if is_transposed else k, a[i, k]
            for j in range(b.shape[1]):
                result[to, j] += weight * b[of, j]
    return result'''


def swaps(site: Site, node: ast.expr) -> Iterator[Swap]:
    yield from _einsum(site, node)
    yield from _diagonal(site, node)
    if not (call := site.read(node, _PRODUCTS, "a b")):
        return
    a, b = site.array(call["a"], None), site.array(call["b"], None)
    if not a or not b or max(a.size, b.size) < LEAST_SIZE:
        return
    yield from _chain(site, node)
    if (result := site.value(node)) and result.size <= max(a.size, b.size) / 2:
        yield from _scaled(site, node, call, "a" if a.size >= b.size else "b")
    if a.ndim == b.ndim == 2 and a.dtype == b.dtype == "float64":
        if a.zeros >= _LEAST_ZEROS and b.shape[1] >= _LEAST_COLUMNS:
            yield from _without_zeros(site, node, call, "ab")
        elif b.zeros >= _LEAST_ZEROS and a.shape[0] >= _LEAST_COLUMNS:
            yield from _without_zeros(site, node, call, "ba")
    helper = Helper(site, node)
    x, y = helper.array(call["a"]), helper.array(call["b"])
    if a.ndim == b.ndim == 2 and a.dtype == b.dtype == "int64":
        body = (
            f"a_, b_ = {x}.astype(float), {y}.astype(float)\n"
            "# BLAS has only floats, which hold whole numbers of this size exactly.\n"
            "if NP.abs(a_).max(initial=0) * NP.abs(b_).max(initial=0) * len(b_) < 2**52:\n"
            '    return (a_ @ b_).astype("int64")'
        )
        yield from helper.swap("integer_product", REASON, body, is_exact=True)
    elif (a.dtype, b.dtype) == ("float64", "complex128") and a.ndim == 2 >= b.ndim:
        helper.require(f"{y}.size > 0")
        body = (
            "# The real and imaginary parts become columns, so that the matrix can stay real.\n"
            f"parts_ = NP.ascontiguousarray({y}).reshape(len({y}), -1).view(float)\n"
            f"result_ = ({x} @ parts_).view(complex).reshape(len({x}), *{y}.shape[1:]){IF_FINITE}"
        )
        yield from helper.swap("real_times_complex", REASON, body)
    elif a.ndim > 2 >= b.ndim and a.dtype == b.dtype in INEXACT:
        helper.require(f"{x}.size > 0")
        body = (
            f"rows_ = {x}.reshape(-1, {x}.shape[-1]) @ {y}\n"
            f"return rows_.reshape({x}.shape[:-1] + {y}.shape[1:])"
        )
        yield from helper.swap("stacked_product", REASON, body)


def _without_zeros(site: Site, node: ast.expr, call: Call, order: str) -> Iterator[Swap]:
    """`order` names the operand of mostly zeros first. `a @ b` is the transpose of `b.T @ a.T`."""
    helper = Helper(site, node)
    given = {each: helper.array(call[each]) for each in "ab"}
    helper.require(f"{given['a']}.shape[1] == len({given['b']})")
    helper.require(f"NP.isfinite({given[order[1]]}).all()")
    text = _WITHOUT_ZEROS.format(numba=helper.module("numba"))
    turn = "" if order == "ab" else ".T"
    sparse, dense = (given[each] + turn for each in order)
    body = (
        f"sparse_, dense_ = {sparse}, NP.ascontiguousarray({dense})\n"
        "is_transposed_ = sparse_.flags.f_contiguous\n"
        "rows_ = sparse_.T if is_transposed_ else sparse_\n"
        f"result_ = {helper.shared('product_without_zeros', text)}(rows_, dense_, is_transposed_)\n"
        f"return result_{turn and '.T.copy()'}"
    )
    yield from helper.swap("sparse_product", REASON, body)


def _scaled(site: Site, node: ast.expr, call: Call, larger: str) -> Iterator[Swap]:
    """Scale the result and not the matrix. Python reads `-c * A @ v` as `(-c * A) @ v`."""
    other = call["b" if larger == "a" else "a"]
    helper, matrix, scalings = Helper(site, node), call[larger], list[str]()
    while True:
        if found := site.read(matrix, "negative", "x"):
            scalings.append("* -1")
        elif (found := site.read(matrix, ("multiply", "divide"), "x c")) and site.is_number(
            found["c"]
        ):
            scalings.append(
                f"{'/' if found.name == 'divide' else '*'} {helper.number(found['c'], 'c')}"
            )
        elif (found := site.read(matrix, "multiply", "c x")) and site.is_number(found["c"]):
            scalings.append(f"* {helper.number(found['c'], 'c')}")
        else:
            break
        matrix = found["x"]
    if scalings and site.array(matrix, DOUBLES) and site.array(other, DOUBLES):
        a, b = (helper.array(x) for x in (matrix, other)[:: 1 if larger == "a" else -1])
        product = f"{a} @ {b}" if call.name == "matmul" else f"NP.dot({a}, {b})"
        body = f"result_ = {product} {' '.join(scalings[::-1])}{IF_FINITE}"
        yield from helper.swap("scaled_product", REASON, body, is_exact=set(scalings) == {"* -1"})


def _einsum(site: Site, node: ast.expr) -> Iterator[Swap]:
    name, arguments, keywords = site.spellings.parts(node)
    if name != "einsum" or keywords or len(arguments) < 3:
        return
    subscripts, *operands = arguments
    values = [site.array(each) for each in operands]
    if not isinstance(subscripts, ast.Constant) or not all(values):
        return
    if max(each.size for each in values if each) >= LEAST_SIZE:
        helper = Helper(site, node)
        texts = ", ".join([f'"{subscripts.value!s}"', *map(helper.array, operands)])
        body = f"result_ = NP.einsum({texts}, optimize=True){IF_FINITE}"
        if len({each.dtype in DOUBLES for each in values if each}) == 1:
            yield from helper.swap("contracted", REASON, body)


def _diagonal(site: Site, node: ast.expr) -> Iterator[Swap]:
    """Take the trace or the diagonal of a product, which need none of its other elements."""
    call = site.read(node, ("trace", "diag", "diagonal"), "x")
    product = call and site.read(call["x"], _PRODUCTS, "a b")
    if not call or not product:
        return
    values = [site.array(product[each]) for each in "ab"]
    if all(each and each.ndim == 2 for each in values):
        helper = Helper(site, node)
        a, b = helper.array(product["a"]), helper.array(product["b"])
        helper.require(f"{a}.shape == {b}.T.shape")
        body = f'result_ = NP.einsum("ij,ji->{"" if call.name == "trace" else "i"}", {a}, {b})'
        if call.name != "trace":
            body += "\nresult_.flags.writeable = False  # as a diagonal is"
        yield from helper.swap(f"{call.name}_of_product", REASON, body + IF_FINITE)


def _factors(site: Site, node: ast.expr) -> list[ast.expr]:
    call = site.read(node, _PRODUCTS, "a b")
    if call and all((x := site.array(call[each], DOUBLES)) and x.ndim <= 2 for each in "ab"):
        return [*_factors(site, call["a"]), *_factors(site, call["b"])]
    return [node]


def _written_cost(site: Site, node: ast.expr) -> int:
    call = site.read(node, _PRODUCTS, "a b")
    if not call or len(_factors(site, node)) == 1:
        return 0
    a, b = site.array(call["a"]), site.array(call["b"])
    assert a and b
    inner = _written_cost(site, call["a"]) + _written_cost(site, call["b"])
    return inner + a.size * b.size // max(b.shape[0], 1)


def _chain(site: Site, node: ast.expr) -> Iterator[Swap]:
    """Choose the cheapest brackets, scale by a diagonal matrix, and solve in place of inverting."""
    factors = _factors(site, node)
    shapes = [value.shape for each in factors if (value := site.array(each))]
    if len(shapes) < 2 or any(len(each) != 2 for each in shapes[1:-1]):
        return
    lengths = [(1, *shapes[0])[-2], *(each[0] for each in shapes[1:]), (*shapes[-1], 1)[1]]
    helper = Helper(site, node)
    kinds, texts = zip(*(_factor(site, helper, each) for each in factors), strict=True)

    @functools.cache
    def best(first: int, last: int) -> tuple[float, str]:
        if first == last:
            cost = {"diag": lengths[first] ** 2, "linalg.inv": lengths[first] ** 3}
            kind, text = kinds[first], texts[first]
            return cost.get(kind, 0), f"NP.{kind}({text})" if kind else text
        return min(joined(first, cut, last) for cut in range(first, last))

    def joined(first: int, cut: int, last: int) -> tuple[float, str]:
        (left_cost, left), (right_cost, right) = best(first, cut), best(cut + 1, last)
        rows, inner, columns = lengths[first], lengths[cut + 1], lengths[last + 1]
        if first == cut and kinds[first] == "diag":
            index = "[:, None]" if len(shapes[last]) == 2 else ""
            helper.require(f"len({texts[first]}) == len({texts[first + 1]})")
            return right_cost + rows * columns, f"({texts[first]}{index} * {right})"
        if cut + 1 == last and kinds[last] == "diag":
            helper.require(f"{texts[last - 1]}.shape[-1] == len({texts[last]})")
            return left_cost + rows * columns, f"({left} * {texts[last]})"
        cost = rows * inner * columns
        if first == cut and kinds[first] == "linalg.inv":
            solved = f"NP.linalg.solve({texts[first]}, {_bare(right)})"
            return right_cost + cost + inner**3 / 3, solved
        return left_cost + right_cost + cost, f"({left} @ {right})"

    cost, text = best(0, len(factors) - 1)
    inverses = sum(lengths[place] ** 3 for place, kind in enumerate(kinds) if kind == "linalg.inv")
    if cost < 0.75 * (_written_cost(site, node) + inverses):
        yield from helper.swap("product_of", REASON, f"result_ = {_bare(text)}{IF_FINITE}")


def _factor(site: Site, helper: Helper, node: ast.expr) -> tuple[str, str]:
    call = site.read(node, ("diag", "linalg.inv"), "x")
    value = call and site.array(call["x"], DOUBLES)
    if call and value and value.ndim == (1 if call.name == "diag" else 2):
        name = helper.array(call["x"])
        helper.require(*([f"{name}.shape[0] == {name}.shape[1]"] if value.ndim == 2 else []))
        return call.name, name
    return "", helper.array(node)


def _bare(text: str) -> str:
    return text[1:-1] if text.startswith("(") else text
