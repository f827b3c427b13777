"""`reads_values` never denies that a guard's answer depends on values."""

import itertools

import numpy as np
import pytest

from gpuprof.ops import OPS, Op, Recipe, guards

REAL, COMPLEX, INTEGER = np.ones((3, 3)), np.ones((3, 3), complex), np.ones((3, 3), int)
FILLS = (1, 0, -1, 0.5, 2, 70, 1e305, np.nan, np.inf, -np.inf)
OPERANDS = (REAL, COMPLEX, INTEGER, np.ones(3), np.array(1.0), np.array(1), 1.0, 1j, 2)


def with_value(argument, fill):
    if type(argument) is tuple:
        return tuple(with_value(each, fill) for each in argument)
    if type(argument) is np.ndarray:
        return np.full(argument.shape, fill).astype(argument.dtype)
    return type(argument)(fill) if type(argument) in (float, complex) else argument


def answer(guard, arguments):
    try:
        return getattr(guards, guard)(arguments)
    except (ArithmeticError, AttributeError, LookupError, StopIteration, TypeError, ValueError):
        return Exception


def answers(guard, arguments):
    """What the guard says as the values of the last two arguments vary, where it says anything."""
    names = list(arguments)[-2:]
    varied = ([with_value(arguments[name], fill) for fill in FILLS] for name in names)
    pairs = itertools.product(*varied)
    said = {answer(guard, arguments | dict(zip(names, pair, strict=True))) for pair in pairs}
    return said - {Exception}


def argument_sets(op):
    if op.recipe is Recipe.UFUNC:
        names = ("x1", "x2")[: getattr(np, op.name).nin]
        for operands in itertools.product(OPERANDS, repeat=len(names)):
            yield dict(zip(names, operands, strict=True))
        return
    leading, _, options = (part.split() for part in (op.parameters or "a b").partition("/"))
    for operand in REAL, COMPLEX, INTEGER, np.ones(3), 1.0:
        given = {x.lstrip("*"): (operand,) if x[0] == "*" else operand for x in leading}
        yield given
        for name, option in itertools.product([*leading[1:], *options], (1.0, np.array(1))):
            if name[0] != "-":
                yield {x: given[x] for x in given if x != name} | {name: option}


USERS = {}  # one op for each way of calling a guard
for op in OPS.values():
    for guard in op.guards:
        way = op.parameters, op.recipe is Recipe.UFUNC and getattr(np, op.name).nin
        USERS.setdefault(guard, {}).setdefault(way, op)


@pytest.mark.parametrize("guard", USERS)
def test_a_guard_said_to_read_no_values_has_one_answer(guard):
    alone = Op("op", "Other", guards=(guard,))
    with np.errstate(all="ignore"):
        for op in itertools.islice(USERS[guard].values(), 8):
            for arguments in argument_sets(op):
                if not guards.reads_values(alone, arguments):
                    assert len(answers(guard, arguments)) <= 1, (op.name, arguments)


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        *((name, {"x1": REAL, "x2": 0.5}, False) for name in ("multiply", "divide", "add")),
        *((name, {"x1": REAL}, False) for name in ("exp", "sqrt")),
        *((name, {"a": REAL, "axis": 0}, False) for name in ("sum", "mean", "max", "std")),
        ("matmul", {"x1": REAL, "x2": REAL}, False),
        ("dot", {"a": REAL, "b": REAL}, False),
        ("where", {"condition": REAL > 0, "x": REAL, "y": 0.5}, False),
        ("power", {"x1": REAL, "x2": 2}, False),
        ("power", {"x1": REAL, "x2": 2.0}, True),
        ("power", {"x1": INTEGER, "x2": 2}, True),
        ("remainder", {"x1": REAL, "x2": 0.5}, False),
        ("remainder", {"x1": INTEGER, "x2": INTEGER}, True),
        ("multiply", {"x1": REAL, "x2": 1j}, True),
        ("exp", {"x1": COMPLEX}, True),
        ("std", {"a": REAL, "ddof": 1.0}, True),
        ("linalg.norm", {"x": REAL, "ord": np.inf}, True),
        ("clip", {"a": REAL, "min": 0.0, "max": 1.0}, True),
        ("take", {"a": REAL, "indices": INTEGER}, True),
    ],
)
def test_reads_values(name, arguments, expected):
    assert guards.reads_values(OPS[name], arguments) is expected
