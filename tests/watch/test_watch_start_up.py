"""Imports, compiles and FFT plans in the middle of an op: whose time they are, and their tips."""

import sys
import textwrap

import numpy as np
import pytest
from support import only, python

import gpuprof
from gpuprof.analysis.tips import looping, traffic

IMPORT_S = 0.2


@pytest.fixture
def lazy_import(tmp_path, monkeypatch):
    """Return a function that imports an installed library, which imports a slow module."""
    folder = tmp_path / "site-packages"
    folder.mkdir()
    (folder / "slow_part.py").write_text(f"import time\ntime.sleep({IMPORT_S})")
    (folder / "lazy_part.py").write_text("import slow_part")
    (folder / "library.py").write_text(
        textwrap.dedent("""
            def after_importing(function):
                def call(*args):
                    import lazy_part
                    return function(*args)
                return call
        """)
    )
    monkeypatch.syspath_prepend(folder)
    yield __import__("library").after_importing
    for name in "library", "lazy_part", "slow_part":
        sys.modules.pop(name, None)


def assert_is_import_time(profile, op):
    totals, row = profile.totals, only(profile, op)
    assert totals.imports_s >= IMPORT_S
    assert row.time_s + row.compile_s < totals.imports_s / 2
    assert totals.profiler_s > 0
    costliest = profile.record.outside[0]
    assert (costliest.kind, costliest.line) == ("import", row.line)
    assert all(loop.outside_s < totals.imports_s / 2 for loop in profile.record.loops)


def test_an_import_inside_one_of_numpys_ops(lazy_import):
    negate = np.frompyfunc(lazy_import(lambda x: -x), 1, 1)
    a = np.ones(2)
    with gpuprof.profile() as p:
        for _ in range(50):
            negate(a)
    (row,) = p.applies
    assert_is_import_time(p, row.op)


@pytest.mark.gpu
def test_an_import_inside_a_gpu_op(cp, lazy_import):
    a, allocate = cp.ones(8), lazy_import(cp.get_default_memory_pool().malloc)
    a + a
    with cp.cuda.using_allocator(allocate), gpuprof.profile() as p:
        for _ in range(5):
            a + a
    assert_is_import_time(p, "add")
    assert only(p, "add").compiles == 0


@pytest.mark.gpu
def test_an_import_inside_a_compile_is_booked_once(cp, lazy_import, monkeypatch):
    a, compiler = cp.ones(8), cp.cuda.compiler
    cp.ElementwiseKernel("T x", "T y", "y = x * 7", "cached_on_disk")(a)
    monkeypatch.setattr(compiler, "_hash_hexdigest", lazy_import(compiler._hash_hexdigest))
    cp.clear_memo()
    with gpuprof.profile() as p:
        cp.ElementwiseKernel("T x", "T y", "y = x * 7", "cached_on_disk")(a)
    assert_is_import_time(p, "cached_on_disk")


def start_up_tips(profile):
    return list(looping.repeated_start_up(profile.record))


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["scale", "scale_{}"])
def test_a_kernel_that_is_built_in_each_step_gets_a_tip(cp, name):
    x = cp.ones(100)
    with gpuprof.profile() as p:
        for step in range(6):
            x = cp.ElementwiseKernel("T x", "T y", f"y = x * {step}.25", name.format(step))(x)
    assert sum(row.compiles for row in p.applies) == 6
    (tip,) = start_up_tips(p)
    assert (tip.kind, tip.text[:9]) == ("repeated compile", "6 kernels")
    assert tip.saving_s == pytest.approx(sum(row.compile_s for row in p.applies))
    assert ("(6 compiles)" if name == "scale" else "(1 compile)") in " ".join(str(p).split())


@pytest.mark.gpu
def test_a_kernel_that_is_built_once_gets_no_tip(cp):
    x, kernel = cp.ones(100), cp.ElementwiseKernel("T x, T k", "T y", "y = x * k", "built_once")
    with gpuprof.profile() as p:
        for step in range(6):
            x = kernel(x, step + 0.25)
    assert (only(p, "built_once").compiles, start_up_tips(p)) == (1, [])


@pytest.mark.gpu
def test_a_compile_outside_any_op_is_a_row(cp):
    with gpuprof.profile() as p:
        cp.RawModule(code='extern "C" __global__ void alone() {}').get_function("alone")
    row = only(p, "compile")
    assert (row.calls, row.compiles, row.time_s, row.bound) == (1, 1, 0, None)
    assert row.compile_s > 0


@pytest.mark.gpu
@pytest.mark.parametrize(("sizes", "plans"), [(range(8, 14), 6), ([8] * 6, 1)])
def test_fft_plans_are_counted_and_many_get_a_tip(cp, sizes, plans):
    signals = [cp.ones(size, "F") for size in sizes]
    cp.fft.config.get_plan_cache().clear()
    with gpuprof.profile() as p:
        for signal in signals:
            cp.fft.fft(signal)
    row = only(p, "fft.fft")
    assert (row.calls, row.fft_plans) == (6, plans)
    expected = [("repeated FFT plan", row.fft_plans_s)] if plans > 1 else []
    assert [(tip.kind, tip.saving_s) for tip in start_up_tips(p)] == expected


@pytest.mark.gpu
def test_many_downloads_get_a_tip_without_a_loop(cp):
    d = cp.ones(20)
    with gpuprof.profile() as p:
        max(d)
        [float(each) for each in d]
        float(d[0])
    builtin, comprehension = sorted(traffic.repeated_transfers(p.record), key=lambda tip: tip.line)
    assert builtin.text == "19 downloads by Python's max(), one element at a time. Use cupy.max."
    assert comprehension.text.startswith("20 downloads on this line. Collect results")


@pytest.mark.gpu
def test_plans_are_counted_when_their_classes_are_compiled():
    """The emulator's plans are Python classes, and CuPy's own are Cython's, as this one is."""
    code = """if True:
        import types, cupy as cp, gpuprof
        from gpuprof.capture import _core
        from gpuprof.watch import hook_points
        compiled = cp.cuda.UnownedMemory
        cufft = types.SimpleNamespace(Plan1d=compiled, PlanNd=compiled)
        for point in hook_points._fft_plans(cufft):
            _core.add_hook(*point)
        a = cp.ones(4)
        with gpuprof.profile() as p:
            size = compiled(a.data.ptr, 32, a, device_id=0).size
        print(size, [(row.op, row.fft_plans) for row in p.applies])"""
    done = python("-c", code)
    assert done.stdout == "32 [('FFT plan', 1)]\n", done.stderr
