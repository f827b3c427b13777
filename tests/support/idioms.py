"""Runs each proposal of a rule beside the old code, on the inputs it saw and on hostile ones."""

import contextlib
import copy
import dataclasses
import textwrap
import warnings

import numpy as np

from gpuprof.optimizer.rewrites import rewritten

from .optimizing import WatchedProgram

HEADER = """\
import numpy as np

rng = np.random.default_rng(0)


def normal(*shape, dtype="float64"):
    return rng.normal(size=shape).astype(dtype)


def positive(*shape):
    return rng.uniform(0.5, 2, shape)


def waves(*shape):
    return normal(*shape) + 1j * normal(*shape)


def indices(top, *shape):
    return rng.integers(0, top, shape)
"""


class Cases:
    """One program, with a function for each case. A case is its body and its arguments.

    A body of one line is an expression to return. The arguments are written as `a=..., b=...`.
    """

    def __init__(self, folder, rule, cases, header="", may_raise=False):
        parts = [HEADER, textwrap.dedent(header)]
        self._names = {case: f"case{number}" for number, case in enumerate(cases)}
        for (body, arguments), name in self._names.items():
            body = textwrap.dedent(body).strip() if "\n" in body else f"return {body}"
            parameters = ", ".join(eval(f"dict({arguments})", self._namespace(parts[:2])))
            parts.append(f"def {name}({parameters}):\n{textwrap.indent(body, '    ')}")
        calls = (f"    {name}({arguments})" for (_, arguments), name in self._names.items())
        if may_raise:
            calls = (f"    try:\n    {each}\n    except Exception:\n        pass" for each in calls)
        parts.append('if __name__ == "__main__":\n' + "\n".join(calls))
        self.program = WatchedProgram(folder, "\n\n\n".join(parts) + "\n")
        self._old = self._namespace(parts)
        self._proposals = self.program.proposals(rule)

    def proposals(self, case):
        function = self._old[self._names[case]]
        source = self.program.evidence.sources[0]
        (node,) = (x for x in source.tree.body if getattr(x, "name", "") == function.__name__)
        return [each for each in self._proposals if node.lineno < each.lines[0] <= node.end_lineno]

    def check(self, case, rule_name, is_exact=False, without=()):
        """Assert that the rule fires, its fast code runs, and no input tells old from new."""
        ran_fast = self.compare(case, is_exact, without)
        assert any(rule_name in each for each in ran_fast), [x.code for x in self.proposals(case)]

    def compare(self, case, is_exact=False, without=(), only=("",)):
        """Try each proposal, and return the rules of those whose fast code ran.

        `without` and `only` choose among the hostile inputs, by how their labels begin.
        """
        name, ran_fast = self._names[case], []
        old, arguments = self._old[name], list(eval(f"dict({case[1]})", self._old).values())
        for proposal in self.proposals(case):
            text = "\n".join([case[0], proposal.code, *proposal.definitions[::-1]])
            assert max(map(len, "\n".join(proposal.definitions).split("\n"))) <= 100, text
            fast_only = self._patched(_without_old_code(proposal))[name]
            with contextlib.suppress(SystemError):  # A form may be meant for other contents.
                _assert_alike(old, fast_only, arguments, f"as seen\n{text}", is_exact)
                ran_fast.append(proposal.rule)
            new = self._patched(proposal)[name]
            for label, hostile in _hostile(arguments):
                if label.startswith(only) and not label.startswith(without):
                    _assert_alike(old, new, hostile, f"{label}\n{text}", is_exact)
        return ran_fast

    def _patched(self, proposal):
        return self._namespace([rewritten(proposal.source, [proposal]).decode()])

    @staticmethod
    def _namespace(parts):
        namespace = {"__name__": "cases"}
        # Numba can keep compiled code only for a function that has a file.
        exec("\n".join(parts).replace("cache=True", "cache=False"), namespace)
        return namespace


def _without_old_code(proposal):
    def stripped(text):
        if text.startswith("def or_none"):
            return text.replace("return None", "raise SystemError")
        is_helper = f'"""{proposal.reason}"""' in text and text.startswith("def ")
        is_helper &= not text.startswith("def last_axis_first")
        return text.rpartition("\n")[0] + "\n    raise SystemError" if is_helper else text

    code = proposal.code.replace("\nelse:\n", "\nelse:\n    raise SystemError\n")
    definitions = tuple(map(stripped, proposal.definitions))
    return dataclasses.replace(proposal, code=code, definitions=definitions)


class Doubling(np.ndarray):
    """A subclass whose every ufunc gives twice the usual result."""

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        if options.get("out") or method == "at":
            return NotImplemented
        result = getattr(ufunc, method)(*map(np.asarray, inputs), **options)
        return (2 * np.asarray(result)).view(Doubling)


def _with(value):
    def changed(array):
        if array.dtype.kind in "fc" or (array.dtype.kind == "i" and isinstance(value, int)):
            array = array.copy()
            array.flat[1 % array.size :: 97] = value
        return array

    return changed


_ARRAY_CHANGES = {
    "masked": lambda a: np.ma.masked_array(a, np.arange(a.size).reshape(a.shape) % 3 == 0),
    "matrix": lambda a: np.asmatrix(a) if a.ndim == 2 else a,
    "subclass": lambda a: a.view(Doubling),
    "list": lambda a: a.tolist(),
    "int8": lambda a: (a.real * 40).astype("int8"),
    "int64": lambda a: (a.real * 3).astype("int64"),
    "bool": lambda a: a.real > 0.7,
    "float32": lambda a: a.real.astype("float32"),
    "other byte order": lambda a: a.astype(a.dtype.newbyteorder()),
    "complex": lambda a: a * (1 + 1j),
    "nan": _with(np.nan),
    "inf": _with(np.inf),
    "-inf": _with(-np.inf),
    "zero": _with(0),
    "-0.0": _with(-0.0),
    "negative": _with(-1),
    "huge integers": lambda a: _with(2**61 + 1)(a) if a.dtype.kind == "i" else a,
    "ties": lambda a: np.round(a) if a.dtype.kind == "f" else a,
    "no rows": lambda a: a[:0],
    "no columns": lambda a: a[..., :0],
    "one row": lambda a: a[:1],
    "one column": lambda a: a[..., :1],
    "a row less": lambda a: a[1:],
    "a column less": lambda a: a[..., 1:],
    "twice the columns": lambda a: np.concatenate([a, a[..., ::-1]], axis=-1),
    "twice the rows": lambda a: np.concatenate([a, a[::-1]]),
    "an axis more": lambda a: a[None],
    "an axis less": lambda a: a[0],
    "Fortran order": np.asfortranarray,
    "read-only": lambda a: np.broadcast_to(a, a.shape),
}
_NUMBER_CHANGES = {
    "zero": lambda x: 0 * x,
    "one more": lambda x: x + 1,
    "negative": lambda x: -x,
    "large": lambda x: 3 * x + 40,
    "float": float,
    "float32": np.float32,
    "array": lambda x: np.array([x, x]),
    "none": lambda x: None,
}


def _hostile(arguments):
    """Yield the arguments with one change made to each in turn, and then to all of its kind."""
    for kinds, changes in (np.ndarray, _ARRAY_CHANGES), ((int, float), _NUMBER_CHANGES):
        places = [index for index, each in enumerate(arguments) if isinstance(each, kinds)]
        groups = [[each] for each in places] + [places] * (len(places) > 1)
        for label, change in changes.items():
            for group in groups:
                with warnings.catch_warnings(action="ignore"):
                    changed = [change(x) if i in group else x for i, x in enumerate(arguments)]
                yield f"{label} at {group}", changed
    arrays = [index for index, each in enumerate(arguments) if isinstance(each, np.ndarray)]
    for first in arrays:
        for second in arrays:
            aliased = [arguments[first] if i == second else x for i, x in enumerate(arguments)]
            yield f"{second} is {first}", aliased


def _outcome(function, arguments):
    copies = copy.deepcopy(arguments)
    for old, new in zip(arguments, copies, strict=True):
        if type(old) is np.ndarray:
            new.flags.writeable = old.flags.writeable
    np.random.seed(0)
    with warnings.catch_warnings(action="ignore"):
        try:
            result = function(*copies)
        except SystemError:
            raise
        except Exception as error:  # noqa: BLE001
            result = type(error)
    if hasattr(result, "tolil"):
        result = type(result), result.toarray()
    arrays = [each for each in copies if isinstance(each, np.ndarray)]
    is_view = [isinstance(result, np.ndarray) and np.shares_memory(result, x) for x in arrays]
    return result, arrays, is_view, np.random.random()


def _assert_alike(old, new, arguments, label, is_exact):
    _assert_close(_outcome(old, arguments), _outcome(new, arguments), label, is_exact)


def _assert_close(old, new, label, is_exact):
    assert type(old) is type(new), f"{old!r:.80} became {new!r:.80}: {label}"
    if isinstance(old, list | tuple):
        assert len(old) == len(new), label
        for pair in zip(old, new, strict=True):
            _assert_close(*pair, label, is_exact)
    elif isinstance(old, np.ndarray | np.generic | float):
        old, new = (np.asarray(x) for x in (old, new))
        assert (old.dtype, old.shape) == (new.dtype, new.shape), label
        if is_exact or old.dtype.kind not in "fc":
            np.testing.assert_array_equal(new, old, label)
            assert old.dtype.kind != "f" or (np.signbit(old) == np.signbit(new))[old == 0].all()
        else:
            scale = np.abs(old[np.isfinite(old)]).max(initial=1)
            tolerance = 1000 * np.finfo(old.dtype).eps * scale
            np.testing.assert_allclose(new, old, 0, tolerance, err_msg=label)
    else:
        assert old == new, label
