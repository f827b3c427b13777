"""The one list of elementwise ufuncs, held to NumPy and to the formulas of `fuse`."""

import ast

import numpy as np
from support import python

from gpuprof.kernels.fusion import formulas
from gpuprof.ops.elementwise import ALIASES, OPERATORS, UFUNCS


def test_fuse_has_a_formula_for_exactly_these_ufuncs():
    with_formulas = {name for table in formulas.FORMULAS.values() for name in table}
    assert with_formulas - {"where"} | {"square"} == set(UFUNCS)  # It squares by multiplying.


def test_the_names_and_the_numbers_of_inputs_are_numpys():
    for name, inputs in UFUNCS.items():
        ufunc = getattr(np, name)
        assert (ufunc.__name__, ufunc.nin, ufunc.nout) == (name, inputs, 1)


def test_the_aliases_are_all_that_numpy_has():
    ufuncs = {name: each.__name__ for name, each in vars(np).items() if isinstance(each, np.ufunc)}
    others = {name: own for name, own in ufuncs.items() if own in UFUNCS and name != own}
    assert others == {name: own for name, own in ALIASES.items() if hasattr(np, name)}


def test_each_operator_calls_its_ufunc():
    class Spy(np.ndarray):
        def __array_ufunc__(self, ufunc, *args, **kwargs):
            return ufunc.__name__

    for syntax, (name, symbol) in OPERATORS.items():
        code = f"x {symbol} x" if UFUNCS[name] == 2 else f"{symbol}x"
        assert syntax in map(type, ast.walk(ast.parse(code)))
        assert eval(code, {"x": np.ones(2).view(Spy)}) == name


def test_importing_it_does_not_import_numpy():
    code = "import sys, gpuprof.ops.elementwise; print('numpy' in sys.modules)"
    assert python("-c", code).stdout == "False\n"
