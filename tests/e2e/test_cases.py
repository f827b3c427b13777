"""What the report must show about each workload, and the features of Theano's profiler."""

import math

import numpy as np
import pytest
from support import WORKLOADS, Stopwatch, assert_adds_up, next_line, only
from support.records import section, words

import gpuprof
from gpuprof.report import units

SMALL = ["--size", "small"]


def compared(name):
    return gpuprof.compare_script(WORKLOADS / f"{name}.py", SMALL, repeat=1)


def loop_in(profile, function):
    (found,) = (loop for loop in profile.loops if loop.function == function)
    return found


@pytest.mark.gpu
def test_lstm():
    result = compared("lstm")
    text = result.summary(show="loops", rows=200)
    product = next(row for row in section(text, "Ops\n").splitlines() if row.endswith(" matmul"))
    for run in result.cpu, result.gpu:
        time_s = next(op.time_s for op in run.ops if op.name == "matmul")
        assert units.seconds(time_s) in product

    (log,) = (apply for apply in result.gpu.applies if apply.fallback)
    fallbacks = words(section(text, "Fallbacks"))
    assert f"lstm.py:{log.line} log" in fallbacks
    assert f"{log.fallback}; downloads" in fallbacks
    assert "uploads" in fallbacks

    for function in "forward", "backward":
        for run in result.cpu, result.gpu:
            loop = loop_in(run, function)
            assert loop.steps == 10
            assert {apply.calls for apply in loop.applies if apply.op == "matmul"} == {10}
        assert "MatMul" in section(text, f"Class, in the loop at lstm.py:{loop.line}\n")
    assert "overhead" in section(text, "Loops")


@pytest.mark.gpu
def test_row_scan():
    result = compared("row_scan")
    assert result.verdict.gpu_s > result.verdict.cpu_s
    loop = loop_in(result.gpu, "row_squares")
    assert loop.steps == only(loop, "HostFromGpu").calls == only(loop, "sum").calls == 40
    text = result.summary(show="graph")
    step = words(section(text, "Loops")).split(f"row_scan.py:{loop.line}")[1]
    assert all(part in step for part in ("a step", "transfers", "overhead"))
    if not result.gpu.environment.emulated:
        assert "slower" in text.splitlines()[0]
        assert "launching" in text.splitlines()[1]

    nodes = {node.apply.id: node for root in result.gpu.graph for _, node in root.walk()}
    download = nodes[only(loop, "HostFromGpu").id]
    ops = [node.apply.op for _, node in download.walk()]
    assert ops[:3] == ["HostFromGpu", "sum", "multiply"]
    assert {"GpuFromHost", "getitem"} <= set(ops)
    own_s = [node.apply.time_s for _, node in download.walk()]
    assert download.cumulative_s == pytest.approx(sum(own_s))
    assert "| multiply" in section(text, "Graph, CPU run")


@pytest.mark.gpu
def test_speech():
    profile = gpuprof.run(WORKLOADS / "speech.py", SMALL)
    assert_adds_up(profile.totals)
    work = [apply for apply in profile.applies if apply.op in ("fft.rfft", "matmul", "logaddexp")]
    assert len(work) == 4
    assert all(apply.device == "gpu" and apply.time_s > 0 for apply in work)
    copies = [apply for apply in profile.applies if apply.device == "transfer"]
    assert {"power_spectrum", "log_mel", "convolve"} <= {copy.function for copy in copies}
    assert sum(copy.time_s for copy in copies) == pytest.approx(
        profile.totals.transfers_s, rel=0.01
    )
    assert sum(apply.wait_s for apply in profile.applies) <= 1.01 * profile.totals.wait_s

    text = profile.summary(show="outside,environment")
    assert f"CuPy {profile.environment.cupy}" in words(section(text, "Environment"))
    costliest = next(each for each in profile.outside.lines if each.file.endswith("speech.py"))
    assert f"speech.py:{costliest.line} " in section(text, "Outside ops (sampled)")


@pytest.mark.gpu
def test_a_copy_is_not_blamed_for_the_kernel_before_it(cp, spin):
    x = cp.ones(8)
    x.get()
    with gpuprof.profile() as p:
        spin(0.2)
        x.get()
    assert only(p, "gpuprof_spin").time_s > 0.19 > only(p, "HostFromGpu").time_s
    spin(0.4)
    with gpuprof.profile() as p:
        x.get()
    assert p.totals.wait_s > only(p, "HostFromGpu").time_s
    assert "+ wait" in str(p)


def test_sum_of_add():
    profile = gpuprof.run(WORKLOADS / "sum_of_add.py", SMALL)
    chains = {
        (each.apply.function, *(step.op for step in each.chain)): each.bytes
        for each in profile.temporaries
    }
    assert chains["sum_of_add", "add", "sum"] == 200 * 8
    assert chains["gradient", "subtract", "multiply", "sum"] == 200 * 8
    assert ("log_density", "full", "sum") in chains
    assert not any(each.apply.source.startswith("(data - mean) /") for each in profile.temporaries)
    assert "add -> sum x + y" in words(profile.summary(show="memory", rows=20))


def test_lstms_loops_have_overhead_and_its_report_is_about_two_screens():
    profile = gpuprof.run(WORKLOADS / "lstm.py", [*SMALL, "--steps", "1000"])  # enough for samples
    for function in "forward", "backward":
        totals = loop_in(profile, function).totals
        assert 0 < totals.outside_s < totals.wall_s
    assert len(profile.summary(width=100).splitlines()) <= 95


# ---- Theano's checklist ----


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
