"""Each feature of Theano's profiler has its counterpart in the report."""

import math

import numpy as np
import pytest
from support import Stopwatch, assert_adds_up, assert_between, next_line, only
from support.records import section, words

import gpuprof
from gpuprof.report import units


@pytest.fixture(scope="module")
def step():
    x, w = np.ones((300, 200), np.float32), np.ones((200, 100), np.float32)

    @gpuprof.profile
    def step():
        for _ in range(4):
            h = x @ w
            h += 1
            np.tanh(h[:, ::2])
        step.promoted_at = next_line()
        return h * np.ones(100)

    with Stopwatch() as step.around:
        for _ in range(3):
            step()
    return step


def test_calls_and_total_time_with_the_share_in_ops(step):
    totals = step.profile.totals
    assert_adds_up(totals, around=step.around)
    text = words(str(step.profile))
    assert "3 calls of" in text
    assert totals.transfers_s == totals.wait_s == totals.compile_s == 0
    share = 100 * totals.ops_s / totals.wall_s
    assert f"= ops {units.seconds(totals.ops_s)} ({share:.0f}%)" in text


def test_the_three_tables(step):
    text = step.profile.summary(rows=1)
    for title, columns in [
        ("Class", "on calls applies class"),
        ("Ops", "on calls applies op"),
        ("Apply", "calls id where apply"),
    ]:
        lines = section(text, title).splitlines()
        assert words(lines[1]) == f"% time sum % time per call {columns}"
        assert " more " in lines[-1]


def test_flop_rates(step):
    product = only(step.profile, "matmul")
    (rate,) = (each for each in step.profile.rates if each.apply.id == product.id)
    assert rate.flops_per_s == pytest.approx(12 * 2 * 300 * 200 * 100 / product.time_s)
    assert "FLOP/s" in section(step.profile.summary(match="matmul", show="rates"), "Rates")


def test_dtypes_shapes_strides_and_the_spread(step):
    tanh = only(step.profile, "tanh")
    assert tanh.min_s <= tanh.median_s <= tanh.max_s < tanh.time_s
    text = words(section(step.profile.summary(match="tanh", show="calls"), "Calls"))
    assert "f32[300,50] strides(400,8)" in text


def test_memory(step):
    profile = step.profile
    storage = {apply.op: apply.storage for apply in profile.applies}
    assert [storage[op] for op in ("matmul", "add", "getitem")] == ["created", "in place", "view"]
    assert profile.totals.peak_host_bytes >= 300 * 100 * (4 + 8)
    assert profile.peak_host_at.line == step.promoted_at
    assert "1.44 MB 120 kB created 12" in words(profile.summary(show="memory"))


def test_where_float64_first_appears(step):
    (found,) = step.profile.promotions
    assert (found.apply.line, found.origin.op) == (step.promoted_at, "ones")
    assert "float64 from ones" in step.profile.summary(show="memory")


def test_a_profile_of_each_loop(step):
    (loop,) = step.profile.loops
    assert loop.steps == 12
    assert {op.name: op.calls for op in loop.ops} == dict.fromkeys(
        ["matmul", "add", "getitem", "tanh"], 12
    )


def test_the_graph(step):
    profile = step.profile
    total_s = math.fsum(apply.time_s for apply in profile.applies)
    assert sum(root.cumulative_s for root in profile.graph) == pytest.approx(total_s)
    (add,) = (n for root in profile.graph for _, n in root.walk() if n.apply.op == "add")
    assert add.cumulative_s == pytest.approx(add.apply.time_s + only(profile, "matmul").time_s)


def test_destination_and_every_number_after_saving(step, tmp_path):
    step.profile.save(tmp_path / "p.json")
    step.profile.save(tmp_path / "p.txt", rows=2, show="all")
    saved = gpuprof.load(tmp_path / "p.json")
    assert saved.summary(width=100, rows=2, show="all") + "\n" == (tmp_path / "p.txt").read_text()
    for name in "classes", "ops", "applies", "outside", "rates", "temporaries", "promotions":
        assert getattr(saved, name) == getattr(step.profile, name)


@pytest.mark.gpu
def test_cpu_ops_gpu_ops_transfers_compiling_and_the_devices_peak(cp):
    kernel = cp.ElementwiseKernel("T x", "T y", "y = x * 41 + 5", "checklist")
    with gpuprof.profile() as p:
        kernel(cp.asarray(np.ones(1000) + 1)).get()
    assert p.totals.peak_device_bytes >= 16_000
    text = words(str(p))
    for part in "+ transfers", "+ compile", "GPU ops", "CPU ops", "on the device", "by CuPy":
        assert part in text


@pytest.mark.gpu
def test_a_copy_is_not_blamed_for_the_kernel_before_it(cp, spin):
    x = cp.ones(8)
    x.get()
    with gpuprof.profile() as p, Stopwatch() as both:
        spin(0.1)
        x.get()
    kernel_s = 0.095  # A real GPU's clock may run a little fast.
    assert_between(kernel_s, only(p, "gpuprof_spin").time_s, both.seconds)
    assert_between(0, only(p, "HostFromGpu").time_s, both.seconds - kernel_s)
    spin(0.4)
    with gpuprof.profile() as p:
        x.get()
    assert p.totals.wait_s > only(p, "HostFromGpu").time_s
    assert "+ wait" in str(p)
