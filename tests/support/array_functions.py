"""Seeded random functions of whole-array statements, and the means to compare two versions."""

import importlib.util
import random
import sys
import textwrap
import warnings

import numpy as np

_DTYPES = ["float64"] * 4 + ["float32"] * 2 + ["int64", "int32", "uint8", "complex128"]
_WINDOWS = ["1:-1", ":-2", "2:", "k:"]


def loaded(path, name):
    """Import a file as a module of its own. Numba's cache needs to find it by that name."""
    spec = importlib.util.spec_from_file_location(name, path)
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def outcome(function, arguments):
    """Return what a call gives or raises, and what its arguments hold afterwards."""
    with warnings.catch_warnings(action="ignore"):
        try:
            return function(*arguments), arguments
        except Exception as error:  # noqa: BLE001
            if isinstance(error, IndexError):  # A kernel has its own words, and may stop halfway.
                return (IndexError,), []
            return (type(error), str(error)), arguments


def assert_same(old, new, rounding=1.0):
    """Compare types, dtypes and shapes exactly, and floats up to a multiple of their rounding."""
    assert type(new) is type(old)
    if isinstance(old, tuple | list):
        for pair in zip(old, new, strict=True):
            assert_same(*pair, rounding)
    elif isinstance(old, dict):
        assert_same(list(old.items()), list(new.items()), rounding)
    elif isinstance(old, np.ndarray | np.generic):
        assert (new.dtype, new.shape) == (old.dtype, old.shape)
        if old.dtype.kind in "fc" and rounding:
            allowed = rounding * 200 * np.finfo(old.dtype).eps
            size = np.abs(np.asarray(old)[np.isfinite(old)]).max(initial=1)
            np.testing.assert_allclose(new, old, rtol=0, atol=allowed * size)
        else:
            np.testing.assert_array_equal(new, old)
    elif hasattr(old, "__dict__") and not isinstance(old, type) and not callable(old):
        assert_same(vars(old), vars(new), rounding)
    else:
        assert new == old


def random_program(seeds):
    """Return a module with a function `f<seed>` and its `arguments<seed>(rows, columns)`."""
    parts = ["import numpy as np", *(_Writer(seed).text() for seed in seeds)]
    calls = (f"f{seed}(*arguments{seed}(*shape))" for seed in seeds)
    main = "\n".join(["for shape in (12, 11), (13, 15):", *(f"    {each}" for each in calls)])
    parts.append('if __name__ == "__main__":\n' + textwrap.indent(main, "    "))
    return "\n\n\n".join(parts) + "\n"


class _Writer:
    """Writes statements at random, and keeps those that NumPy runs without a warning."""

    def __init__(self, seed):
        self.seed, self.random = seed, random.Random(seed)
        self.grids = ["a", "b", "c"]
        main = self.random.choice(_DTYPES)
        dtypes = [self.random.choice([main, main, main, *_DTYPES[3:7]]) for _ in range(3)]
        columns = self.random.choice(["columns", "columns", "columns", "3", "rows"])
        self.arguments = textwrap.dedent(f"""\
            def arguments{seed}(rows, columns):
                rng, columns = np.random.default_rng({seed}), {columns}
                a, b, c = (rng.integers(1, 200, (rows, columns)).astype(x) for x in {dtypes})
                row, column = rng.integers(1, 9, columns), rng.integers(1, 9, rows)
                return a, b, c, row.astype("{main}"), column.astype("{main}"), 0.25, 2""")

    def text(self):
        lines = []
        while len(lines) < 5:
            grids = list(self.grids)
            statement = self.statement()
            if self.runs([*lines, statement]):
                lines.append(statement)
            else:
                self.grids = grids
        while not self.runs([*lines, last := self.ending()]):
            pass
        return f"{self.function([*lines, last])}\n\n\n{self.arguments}"

    def function(self, lines):
        return "\n    ".join([f"def f{self.seed}(a, b, c, row, column, x, k):", *lines])

    def runs(self, lines):
        space = {"np": np}
        exec(f"{self.function(lines)}\n{self.arguments}", space)
        try:
            with warnings.catch_warnings(action="error"):
                for shape in (12, 11), (13, 15):
                    space[f"f{self.seed}"](*space[f"arguments{self.seed}"](*shape))
        except (TypeError, ValueError, IndexError, OverflowError, Warning):
            return False
        return True

    def pick(self, *choices):
        return self.random.choice(choices)

    def grid(self):
        return self.pick(*self.grids)

    def window(self):
        return f"{self.grid()}[{self.pick(*_WINDOWS)}, {self.pick(*_WINDOWS)}]"

    def operand(self):
        grid, axis = self.grid(), self.pick(0, 1, -1)
        return self.pick(
            *[grid] * 6,
            f"np.roll({grid}, {self.pick(1, -1, 2, 'k')}, axis={axis})",
            f"np.roll({grid}, (1, -1), (0, 1))",
            f"({grid} - {self.pick('row', 'column[:, None]', f'{self.grid()}[0]')})",
            f"({grid} + {self.grid()}.{self.pick('sum', 'max', 'min')}({axis}, keepdims=True))",
            f"({grid} - {self.grid()}{self.pick('.max()', '[1, -1]', '[:, :1]')})",
            f"{grid}[{self.pick('::-1', ':, ::-1', '...')}]",
            f"{grid}.{self.pick('T', 'copy()', 'astype(float)', 'astype(np.float32)')}",
            f"np.pad({grid}, 1, '{self.pick('edge', 'wrap', 'constant', 'reflect')}')[2:, :-2]",
            f"np.gradient({grid}, x, axis={axis})",
            f"np.concatenate([{grid}[1:], {self.grid()}[:1]])",
            "np.outer(column, row)",
            f"{grid}[{self.pick('column.astype(int) - 5', ':, np.arange(len(row)) // 2')}]",
            f"{grid}[{self.grid()}.astype(int) % 3, row.astype(int) % 2 - 1]",
            f"{self.pick('row', f'{grid}[1, 1:]')}[({self.grid()} > 90) * 1]",
            f"sum(np.roll({grid}, n, 1) for n in (-1, 0, 1) if n)",
            f"np.{self.pick('round', 'floor', 'sqrt', 'log1p', 'sin', 'tanh')}(abs({grid}) / 8)",
            f"np.einsum('{self.pick('...i,i', 'ij,j->i')}', {grid} / 2, row)[:, None] + row",
            f"np.{self.pick('cumsum', 'maximum.accumulate')}({grid}, axis={axis})",
            f"np.tile({self.pick('row, (len(a), 1))', 'column, (len(row), 1)).T')}",
            f"np.repeat({grid}, 2, {axis})[: len(a), : len(row)]",
            f"np.meshgrid(row, column)[{self.pick(0, 1)}]",
            f"({grid}.T * 2).T",
            f"{grid}[:, [2, 0]].sum(axis=1, keepdims=True) + {grid}",
            f"np.dot({grid}[:, :2] / 2, {self.grid()}[:2])",
            f"np.maximum.reduce([{grid}, {self.grid()}])",
            f"np.cross({grid}, {self.grid()})",
            f"np.dot({grid} * 2, row)[:, None] * row",
        )

    def formula(self, leaf, depth=2):
        if not depth:
            return leaf()
        left, right = self.formula(leaf, depth - 1), self.formula(leaf, self.pick(0, depth - 1))
        number = self.pick("2", "3", "0.5", "x", "k", "(1 - x)", "x**2")
        return self.pick(
            *(f"({left} {sign} {right})" for sign in "++--*"),
            f"({left} {self.pick('+', '-', '*', '/')} {number})",
            f"({number} {self.pick('+', '-', '*')} {left})",
            f"({left} {self.pick('// 3', '% 7', '** 2', '& 12', '>> 1')})",
            f"{self.pick('-', 'abs', 'np.sign')}({left})",
            f"np.{self.pick('maximum', 'minimum')}({left}, {self.pick(right, number)})",
            f"np.where({leaf()} > {leaf()}, {left}, {self.pick(right, number)})",
            f"np.clip({left}, 3, 90)",
        )

    def statement(self):
        sign, grid = self.pick("=", "=", "+=", "-=", "*="), self.grid()
        whole, mask = self.formula(self.operand), self.pick(f"{grid} > 80", "a < b")
        plane = self.pick("0", "-1", "k", ":, 0", ":, -1", "0:-1:2", "1::2")
        other = self.pick("1", "-2", "k + 1", ":, 1", ":, -2", "0:-1:2", "1::2")
        if self.random.random() < 0.4:
            name = self.pick("d", "e", "g", grid)
            value = self.pick(whole, whole, whole, grid, self.operand(), f"np.zeros_like({grid})")
            self.grids += [name] * 2
            return f"{name} = {value}"
        return self.pick(
            f"{grid} {self.pick('+=', '-=', '*=')} {whole}",
            f"{grid}[:] = {whole}",
            f"{self.window()} {sign} {self.formula(self.window)}",
            f"{self.window()} {sign} {self.formula(self.window)}",
            f"{grid}[{mask}] {sign} {self.pick('1', 'k', f'{self.grid()}[{mask}] * 2')}",
            f"{grid}[{plane}] {sign} {self.grid()}[{other}] + 1",
            f"{grid}[{plane}], {grid}[{other}] = {grid}[{other}], {grid}[{plane}]",
            f"np.add({self.operand()}, 1, out={grid})",
            f"np.fill_diagonal({grid}, 2)",
            f"np.add({self.operand()}, 1, out={grid}, where={mask})",
            f"{grid}[{self.pick('[0, 2]', ':, [1, 0]')}] {sign} {self.grid()}[1, 1]",
            f"{grid}[[0, 1, 0]] {sign} {self.grid()}[[1, -1, 2]]",
            f"{grid}[column.astype(int) % 3] {sign} {whole}",
            f"np.add.at({grid}, (column.astype(int) % 3, np.arange(len(a)) % 2), column)",
            f"{grid}[np.where({mask})] {sign} 2",
            f"{grid}[:, row > 4] {sign} {self.grid()}[:, row > 4] + 1",
            f"{grid}[column > 4, 1:] {sign} {self.grid()}[column > 4, :-1]",
        )

    def ending(self):
        def result():
            whole = self.formula(self.operand, self.pick(0, 1, 2))
            kind = self.pick("sum", "sum", "mean", "max", "min", "argmax", "argmin", "std")
            return self.pick(
                self.grid(),
                whole,
                self.formula(self.window, 1),
                f"np.{kind}({whole}, axis={self.pick(0, 1)})",
                f"np.{self.pick('sum', 'mean', 'max', 'min', 'argmax')}({whole})",
                f"np.{self.pick('any', 'all', 'sum')}({self.grid()} > 150, axis={self.pick(0, 1)})",
                f"({self.grid()}[:, None] - {self.grid()}[None]).sum(axis={self.pick(0, 1, 2)})",
            )

        return f"return {result()}, {result()}"
