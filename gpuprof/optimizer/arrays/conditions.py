"""The guard: all that must hold of the caller's values for a kernel to do what NumPy would."""

import ast
import collections
from collections.abc import Iterator, Sequence

from ..guards import IS_FUNCTION, Guard, array_guard
from ..sources import Source
from ..values import Value
from . import layout
from .given import of_index, parsed
from .indices import Index, Shape, Size, index_of
from .program import PYTHON_NUMBERS, Program
from .steps import Buffer

_ARE_NUMBERS = '''\
def are_numbers(types, *values):
    """Tell whether the values have the exact types that the faster code is written for."""
    return types.issuperset(map(type, values))'''
_IS_SEPARATE = '''\
def is_separate(array, *others):
    """Tell whether an array can be written to without a change to any of the others."""
    for other in others:
        are_owners = array.base is None and other.base is None and array is not other
        if not are_owners and {np}.shares_memory(array, other):
            return False
    return array.flags.writeable'''


def guard(
    source: Source, near: ast.AST, program: Program, used: Sequence[Buffer], is_narrow: bool
) -> Guard:
    """`is_narrow` says whether there is single precision, which NumPy's float64 scalars widen."""
    seen = [(text, Value("", x.dtype, ((0,) * x.rank,))) for text, x in program.inputs.items()]
    tests, imports, definitions = array_guard(source, near, seen)
    by_types: dict[tuple[str, ...], list[str]] = collections.defaultdict(list)
    for text, dtypes in program.numbers.items():
        is_either = not is_narrow and {"float", "float64"} & set(dtypes)
        by_types[tuple(sorted({*dtypes, *(("float", "float64") if is_either else ())}))].append(
            text
        )
    for dtypes, texts in by_types.items():
        name, helpers = source.helper("are_numbers", _ARE_NUMBERS)
        types = ", ".join(_type_text(program, each) for each in dtypes)
        tests.append(f"{name}({{{types}}}, {', '.join(texts)})")
        definitions += helpers
    tests += [*program.conditions, *_shape_tests(program), *_size_tests(program)]
    tests += [test for each in used for test in each.stride_tests(each.text)]
    changed = program.changed_inputs
    if program.repeat:  # Each of these arrays may come to stand where a changed one does.
        changed = list(dict.fromkeys([*changed, *(x for x in program.repeat.carried if x.shape)]))
    used = [each for each in used if each.shape]
    used = [*used, *sorted(program.read_early.difference(used), key=lambda each: each.text)]
    for number, buffer in enumerate(changed):
        name, helpers = source.helper("is_separate", _IS_SEPARATE.format(np=program.numpy))
        others = [each.text for each in used if each not in changed[: number + 1]]
        others = others if program.changed_inputs else []
        tests.append(
            f"{name}({', '.join([buffer.text, *others])})"
            if others
            else f"{buffer.text}.flags.writeable"
        )
        definitions += helpers if others else ()
    name, helpers = source.helper("is_function", IS_FUNCTION)
    if any(each.startswith(f"{name}(") for each in program.premises):
        definitions += helpers
    # Where a premise fails, the operands need not even exist. One about shapes needs arrays first.
    late = [each for each in program.premises if ".shape[" in each]
    tests = [*(each for each in program.premises if each not in late), *tests, *late]
    return Guard(
        list(dict.fromkeys(map(_conjunct, tests))), imports, tuple(dict.fromkeys(definitions))
    )


def _type_text(program: Program, dtype: str) -> str:
    if dtype == "bool":
        return f"bool, {program.numpy}.bool_"
    return dtype if dtype in PYTHON_NUMBERS else f"{program.numpy}.{dtype}"


def _conjunct(test: str) -> str:
    node = parsed(test)
    is_loose = isinstance(node, ast.IfExp) or isinstance(getattr(node, "op", None), ast.Or)
    return f"({layout.tidy(node)})" if is_loose else layout.tidy(node)


def _shape_tests(program: Program) -> Iterator[str]:
    sizes = program.sizes
    alike: dict[Shape, list[str]] = collections.defaultdict(list)
    for text, array in program.inputs.items():
        alike[tuple(map(sizes.resolved, array.shape))].append(text)
    for shape, texts in alike.items():
        own = [sizes.known[f"{texts[0]}.shape[{axis}]"] for axis in range(len(shape))]
        tested = {
            x.text: of_index(extent).text
            for x, extent in zip(own, shape, strict=True)
            if x in sizes.solved
        }
        shapes = [f"{each}.shape" for each in texts]
        if len(tested) == len(shape) > 1:
            shapes.append(f"({', '.join(tested.values())})")
        else:
            yield from (f"{extent} == {wanted}" for extent, wanted in tested.items())
        if len(shapes) > 1:
            yield " == ".join(shapes)


def _size_tests(program: Program) -> Iterator[str]:
    sizes = program.sizes
    for size, value in sizes.solved.items():
        if isinstance(size, Size) and size.name:
            yield f"({size.text}) == {of_index(value).text}"
    for zero in map(sizes.resolved, sizes.zeros):
        if zero != Index():
            yield _compared(zero, "==")
    tightest: dict[object, Index] = {}
    for natural in sorted(map(sizes.resolved, sizes.naturals), key=lambda each: each.constant):
        tightest.setdefault(natural.terms, natural)
    for natural in tightest.values():
        are_extents = all(isinstance(x, Size) and not x.name and n > 0 for x, n in natural.terms)
        if not are_extents or natural.constant < 0:
            yield _compared(natural, ">=")


def _compared(index: Index, sign: str) -> str:
    """Return a comparison of an index with zero, with its negative terms moved to the right."""
    left = sum((index_of(symbol) * n for symbol, n in index.terms if n > 0), Index())
    return f"{of_index(left).text} {sign} {of_index(left - index).text}"
