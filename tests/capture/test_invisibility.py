"""A program behaves under the hooks as it does without them."""

import copy
import gc
import inspect
import pickle
import sys
import traceback
import types
import warnings
import weakref

import numpy as np
import pytest
from support import calls, hooks_are_installed, next_line, python

import gpuprof


def test_hooks_are_there_only_inside():
    with gpuprof.profile() as p:
        assert hooks_are_installed()
    np.ones(3) + 1
    assert p.applies == []
    assert type(np.ones) is types.FunctionType


def test_functions_keep_identity_hash_signature_and_pickle():
    a = np.ones(2)
    things = [np.add, np.zeros, np.ones, np.dot, np.ndarray.sum, np.add.reduce, np.random.rand]
    registry, signature, text = {*things, a.sum}, inspect.signature(np.ones), np.ones.__doc__
    with gpuprof.profile():
        assert all(thing in registry for thing in [*things, a.sum])
        assert all(pickle.loads(pickle.dumps(thing)) is thing for thing in things[:4])
        assert copy.deepcopy(np.ones) is np.ones
        assert (inspect.signature(np.ones), np.ones.__doc__) == (signature, text)
        assert inspect.isfunction(np.ones)
        assert np.ones.__module__ == "numpy"
        made_inside = {np.empty}
    assert np.empty in made_inside


@pytest.mark.parametrize(
    "source", ["np.ones(2) + np.ones(3)", "np.ones(-1)", "np.ones(2)[5]", "np.linalg.inv([[0]])"]
)
def test_exceptions_and_tracebacks(source):
    def failure():
        with pytest.raises((ValueError, IndexError)) as caught:
            eval(source)
        return traceback.format_exception(caught.value)

    plain = failure()
    with gpuprof.profile():
        assert failure() == plain


def test_warnings_name_the_users_line():
    with gpuprof.profile(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        line = next_line()
        np.zeros(1) / 0, np.nanmean(np.array([np.nan]))
    assert [(warning.filename, warning.lineno) for warning in caught] == [(__file__, line)] * 2


def test_temporaries_are_still_elided():
    a = np.ones(100_000)

    def reuses_the_temporary():
        addresses = []

        def temporary():
            array = a * a
            addresses.append(array.ctypes.data)
            return array

        return (temporary() + a).ctypes.data == addresses[0]

    plain = reuses_the_temporary()
    with gpuprof.profile():
        assert reuses_the_temporary() == plain


def test_nothing_is_kept_alive():
    def function(x):
        return x

    with gpuprof.profile():
        a = np.exp(np.zeros(10))
        a.resize(20)  # which refuses if anything else refers to it
        np.frompyfunc(function, 1, 1)(a)
        references = weakref.ref(a), weakref.ref(function)
        del a, function
        assert [reference() for reference in references] == [None, None]


def test_code_is_released_afterwards():
    code = compile("np.zeros(1)", "<made>", "eval")
    with gpuprof.profile() as p:
        eval(code, {"np": np})
    reference = weakref.ref(code)
    del code
    assert reference() is None
    assert calls(p) == {"zeros": 1}


def test_no_reference_leaks():
    a = np.ones(3)

    def cycle():
        with gpuprof.profile():
            np.add(a, a, out=a).sum(axis=0), a[0], np.ones(2)

    cycle()
    gc.collect()
    watched = a, np.add, np.ones, cycle.__code__
    before = [sys.getrefcount(thing) for thing in watched]
    for _ in range(200):
        cycle()
    gc.collect()
    assert [sys.getrefcount(thing) for thing in watched] == before


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_subclasses_old_and_new():
    class Old(np.ndarray):
        pass

    matrix, masked = np.matrix(np.eye(2)), np.ma.array([1.0, 2.0], mask=[0, 1])
    with gpuprof.profile() as p:

        class New(np.ndarray):
            pass

        old, new = np.zeros(3).view(Old), np.zeros(3).view(New)
        old[0], new[0]
    assert calls(p)["getitem"] == 2
    assert new[0] == 0
    with gpuprof.profile():
        assert type(matrix * matrix) is np.matrix
        assert (masked + 1).sum() == 2


def test_numba_compiles_while_hooked():
    numba = pytest.importorskip("numba")
    numba.njit(lambda: 1)()  # fills Numba's registries before the hooks go in

    def function(a):
        return np.sum(np.zeros(3) + np.ones(3) + np.sin(a)) + np.full(2, 1.0).sum()

    with gpuprof.profile():
        assert numba.njit(function)(np.zeros(3)) == 5
    assert numba.njit(function)(np.zeros(3)) == 5


def test_the_recursion_limit_is_the_programs_own():
    a = np.ones(2)

    def dive():
        try:
            return dive()
        except RecursionError:
            return a[0]  # a new site, with no room left to ask Python about it

    with gpuprof.profile():
        assert dive() == 1


def test_a_cpu_profile_imports_no_gpu_library():
    done = python(
        "-c",
        """if True:
        import sys, gpuprof
        assert "numpy" not in sys.modules
        with gpuprof.profile() as p:
            import numpy as np
            np.fft.fft(np.random.default_rng(0).random(4))
        str(p)
        print(sorted(group.name for group in p.ops), {"cupy", "numba"} & {*sys.modules})
        print(0 < p.totals.imports_s <= p.totals.outside_s)""",
    )
    assert done.stdout == "['fft.fft', 'random.default_rng', 'random.random'] set()\nTrue\n"


@pytest.mark.parametrize(
    "sabotage",
    [
        "targets._UFUNC_METHODS = ()",
        "selfcheck._elides_temporaries = lambda np, answers=iter([True, False]): next(answers)",
    ],
)
def test_a_failed_self_check_refuses_and_restores(sabotage):
    done = python(
        "-c",
        f"""if True:
        import numpy as np, gpuprof
        from gpuprof.capture import selfcheck, targets
        {sabotage}
        for attempt in range(2):
            try:
                with gpuprof.profile():
                    print("ran")
            except gpuprof.UnsupportedError as error:
                print("the self-check failed" in str(error), bool(np.ufunc.__flags__ & 1 << 11))""",
    )
    assert done.stdout == "True True\nTrue True\n"
