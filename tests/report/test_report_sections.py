"""The sections beyond the three tables, on hand-built records."""

import dataclasses
from pathlib import Path

import pytest
from support.records import (
    apply,
    comparison,
    loop,
    outside,
    parts,
    profile,
    record,
    section,
    transfer,
    words,
)

import gpuprof
from gpuprof import Operand, Profile, Totals
from gpuprof.analysis.rates import order_of
from gpuprof.model import Bandwidth, Ceilings, Line, Part, Region
from gpuprof.report.options import GROUPINGS, SORTS

CEILINGS = Ceilings(
    float32_flops_per_s=100e9,
    float64_flops_per_s=50e9,
    bandwidths=[
        Bandwidth(working_set_bytes=10**5, bytes_per_s=80e9),
        Bandwidth(working_set_bytes=10**8, bytes_per_s=10e9),
    ],
)


def f32(*shape, strides=None):
    return Operand("float32", shape, strides)


def with_outside(outside_s):
    run = record(apply("add", 10), outside_s=outside_s)
    run.outside = [
        outside(0.1, 1, "import", waiting_s=0.05, function="<module>"),
        outside(0.4, 2, "library", library_call="json.load", waiting_s=0.1),
        outside(0.25, 3, waiting_s=0.25),
        outside(0.1, 4),
        outside(0.05, 4),
    ]
    return Profile(run)


def test_time_outside_ops_is_told_apart_and_adds_up():
    found = with_outside(2).outside
    figures = found.python_s, found.library_s, found.waiting_s, found.imports_s, found.unplaced_s
    assert figures == pytest.approx((0.15, 0.3, 0.35, 0.1, 1.1))
    assert [line.line for line in found.lines] == [2, 3, 4, 1]
    assert [(each.function, round(each.time_s, 9)) for each in found.functions] == [
        ("main", 0.8),
        ("<module>", 0.1),
    ]
    text = words(str(with_outside(2)))
    assert (
        "Outside ops (sampled): 2.00 s = waiting 350 ms + library 300 ms + Python 150 ms + "
        "import 100 ms + unplaced 1.10 s"
    ) in text
    assert "3.3 400 ms model.py:2 library (json.load) code_2()" in text
    assert "model.py:3 waiting code_3()" in text


def test_little_time_outside_ops_is_shown_only_on_request():
    assert "Outside ops" not in str(with_outside(1))
    assert "800 ms model.py main" in words(with_outside(1).summary(show="outside"))


def with_loops():
    product = apply("matmul", 6, "MatMul", calls=30, bytes=300, flops=6e9, first_s=1.0)
    rest = apply("exp", 2, line=9)
    run = record(product, rest, outside_s=2)
    some = [Part(id=product.id, calls=10, time_s=3, bytes=100)]
    run.loops = [loop(8, None, 0.1, []), loop(5, 10, 1, some)]
    run.regions = [
        Region(path=("fit", "step"), totals=Totals(wall_s=3, ops_s=3, calls=10), parts=some),
        Region(path=("load",), totals=Totals(wall_s=4, outside_s=4, calls=1)),
        Region(path=("fit",), totals=Totals(wall_s=6, ops_s=6, calls=1), parts=parts(product)),
    ]
    return run


def test_a_loop_is_a_profile_of_its_own():
    hot, cold = Profile(with_loops()).loops
    assert (hot.line, hot.steps, hot.step_s, hot.totals.wall_s) == (5, 10, 0.4, 4)
    assert (cold.steps, cold.step_s) == (None, None)
    (product,) = hot.applies
    assert (product.calls, product.time_s, product.flops, product.first_s) == (10, 3, 2e9, None)
    assert [(group.name, group.calls) for group in hot.classes] == [("MatMul", 10)]
    assert "The loop at model.py:5 (10 steps)" in str(hot)
    assert "4.00 s = ops 3.00 s (75%) + outside ops 1.00 s (25%)" in str(hot)


def test_a_hot_loop_is_one_row_until_more_is_asked_for():
    result = Profile(with_loops())
    assert words(section(str(result), "Loops")) == (
        "Loops (overhead is sampled) % run time steps per step ops overhead where loop "
        "40.0 4.00 s 10 400 ms 75% 25% model.py:5 for row in rows:"
    )
    assert "in the loop" not in str(result)
    text = result.summary(show="loops")
    assert "1.0 100 ms ? - 0% 100% model.py:8" in words(text)
    assert "3.00 s 300 ms cpu 10 1 matmul" in words(section(text, "Ops, in the loop at model.py:5"))


def test_regions_follow_the_one_around_them():
    result = Profile(with_loops())
    assert [region.name for region in result.regions] == ["fit", "fit > step", "load"]
    assert "30.0 3.00 s 10 300 ms 100% 0% fit > step" in words(str(result))
    assert "Apply, in the region fit > step" in result.summary(show="regions")


def placed(op, start, end, *producers, storage="created", source="", nbytes=800):
    return apply(
        op,
        1,
        column=start,
        end_line=1,
        end_column=end,
        source=source or op,
        producers=tuple(each.id for each in producers),
        storage=storage,
        bytes=nbytes,
        created_bytes=nbytes * (storage == "created"),
    )


def chains(*applies):
    return [[step.op for step in each.chain] for each in profile(*applies).temporaries]


def test_a_temporary_is_used_up_by_its_own_expression():
    add = placed("add", 5, 10)
    view = placed("getitem", 4, 14, add, storage="view")
    assert chains(add, view, placed("sum", 4, 20, view)) == [["add", "getitem", "sum"]]
    assert chains(add, placed("setitem", 0, 3, add, storage="in place")) == [["add", "setitem"]]


def test_an_array_that_lives_on_is_no_temporary():
    add = placed("add", 5, 10)
    view = placed("getitem", 4, 14, add, storage="view")
    later = dataclasses.replace(placed("sum", 0, 20, add, view), line=2, end_line=2)
    assert chains(add, view) == []
    assert chains(add, placed("exp", 0, 20, add), later) == []
    assert (
        chains(add, placed("log", 0, 20, add, storage="in place", source="log(x, out=add)")) == []
    )


def test_the_memory_section():
    made, view = placed("add", 5, 10), placed("getitem", 20, 24, storage="view", nbytes=9000)
    run = record(made, view, placed("multiply", 0, 12, made, storage="in place"))
    run.totals.peak_host_bytes = 2_000_000
    run.peak_host_at = Line(file="/home/other.py", line=7, source="y = big(x)")
    assert "Peak 2.00 MB in arrays at other.py:7" in str(Profile(run))
    text = Profile(run).summary(show="memory")
    assert "2.00 MB host other.py:7 y = big(x)" in words(text)
    rows = section(text, "Memory").splitlines()[2:]
    assert [row.split()[4] for row in rows] == ["created", "in", "view"]
    assert "add -> multiply" in section(text, "Temporaries")


def test_only_the_first_float64_is_blamed():
    f64 = Operand("float64", (4,))
    ones = apply("ones", 0.1, line=3, outputs=(f64,))
    mixed = {"inputs": (f32(4), f64), "outputs": (f64,)}
    first = apply("multiply", 1, line=4, producers=(ones.id,), **mixed)
    second = apply("add", 2, line=5, producers=(first.id,), **mixed)
    (found,) = profile(ones, first, second).promotions
    assert (found.apply.line, found.origin.line, found.time_s) == (4, 3, 3)
    assert "float64 from ones at model.py:3" in str(profile(ones, first, second))
    assert "Float64" not in str(profile(ones, first, second, apply("exp", 100)))


def rated(device="cpu", emulated=False, **fields):
    run = record(apply("matmul", 1, "MatMul", device, **fields), emulated=emulated)
    run.environment.cpu_ceilings = run.environment.gpu_ceilings = CEILINGS
    return Profile(run)


@pytest.mark.parametrize(("dtype", "share"), [("float32", 0.4), ("float64", 0.8), ("int64", None)])
def test_the_flop_ceiling_is_that_of_the_dtype(dtype, share):
    (rate,) = rated(flops=40e9, inputs=(Operand(dtype, (9, 9)),), shapes_vary=True).rates
    assert (rate.flops_per_s, rate.flops_share) == (40e9, share)


@pytest.mark.parametrize(("calls", "share"), [(1, 0.8), (100, 0.8), (40_000, 0.1), (10**7, 0.1)])
def test_the_bandwidth_is_that_of_one_calls_working_set(calls, share):
    result = rated(traffic_bytes=8 * 10**9, calls=calls, flops=1.0, inputs=(f32(9),))
    assert (result.rates[0].bandwidth_share, result.rates[0].limit) == (share, "memory")
    text = words(result.summary(show="rates"))
    assert f"8.00 GB/s {share:.0%} memory" in text
    assert "on all BLAS threads; 80.0 GB/s over 100 kB, 10.0 GB/s over 100 MB on one thread" in text


def test_an_emulated_device_has_no_ceiling():
    work = {"flops": 1e9, "traffic_bytes": 10**9, "inputs": (f32(9),)}
    assert rated("gpu", **work).rates[0].limit == "memory"
    assert rated("gpu", emulated=True, **work).rates[0].limit is None
    assert "of ceiling" not in rated("gpu", emulated=True, **work).summary(show="rates")


@pytest.mark.parametrize(
    ("operand", "order"),
    [
        (f32(3, 5, strides=(20, 4)), "C"),
        (f32(3, 5, strides=(4, 12)), "F"),
        (f32(1, 5, strides=(400, 4)), "C"),
        (f32(3, 5, strides=(40, 4)), "strided"),
        (f32(5, strides=(-4,)), "strided"),
        (f32(5, strides=(0,)), "strided"),
        (f32(5), None),
        (Operand("str", (5,), (12,)), None),
    ],
)
def test_memory_order(operand, order):
    assert order_of(operand) == order


def test_shapes_strides_and_the_spread_of_calls():
    spread = {"first_s": 0.5, "min_s": 0.01, "median_s": 0.02, "max_s": 0.04, "calls": 20}
    operands = f32(3, 5, strides=(40, 4)), f32(3, 5, strides=(4, 12))
    ends = {"smallest": (f32(2, 8),), "largest": (f32(90, 8),), "shapes_vary": True}
    result = profile(
        apply("add", 1, inputs=operands, **spread), apply("exp", 1, inputs=(f32(5, 8),), **ends)
    )
    assert "f32[3,5] strides(40,4) f32[3,5]\n" in str(result)
    assert "f32[2..90,8]" in str(result)
    text = words(section(result.summary(show="calls"), "Calls"))
    assert "500 ms 10.0 ms 20.0 ms 40.0 ms 20" in text
    assert "f32[3,5] strides(4,12)" in text


@pytest.mark.parametrize(
    ("smallest", "largest", "text"),
    [
        (f32(8), f32(90, 8), "f32[8]..[90,8]"),
        (f32(2, 9), f32(90, 8), "f32[2,9]..[90,8]"),
        (f32(8), Operand("float64", (9,)), "f32[8] to f64[9]"),
    ],
)
def test_ranges_of_unlike_shapes(smallest, largest, text):
    ends = {"smallest": (smallest,), "largest": (largest,), "shapes_vary": True}
    assert text in str(profile(apply("exp", 1, inputs=(smallest,), **ends)))


def test_the_environment_is_shown_on_request():
    run = record(apply("add", 1, device="gpu"))
    run.environment.blas, run.environment.driver = "OpenBLAS 0.3", "580.1"
    assert "OpenBLAS" not in str(Profile(run))
    text = words(Profile(run).summary(show="environment"))
    assert "BLAS OpenBLAS 0.3, 2 threads GPU Some GPU, driver 580.1" in text


def test_the_closing_lines_say_what_there_is():
    assert profile(apply("add", 1)).summary(show="loops,graph").splitlines()[-2:] == [
        "Nothing was recorded for: loops.",
        "More with --show (show= in Python): environment, all.",
    ]


def test_a_comparison_has_both_runs_of_a_loop_and_says_why_the_gpu_lost():
    on_cpu = apply("sum", 0.9, calls=1000)
    on_gpu = apply("sum", 2.0, device="gpu", calls=1000, launch_s=1.8)
    copy = transfer("HostFromGpu", 1.6, 4000, "scalar result")
    cpu, gpu = record(on_cpu, outside_s=0.1), record(on_gpu, copy, outside_s=0.4)
    cpu.loops, gpu.loops = (
        [loop(5, 1000, 0.1, parts(on_cpu))],
        [loop(5, 1000, 0.4, parts(on_gpu, copy))],
    )
    text = words(comparison(cpu, gpu).summary(show="loops"))
    assert "Its time goes to launching 1000 ops (45%), transfers (40%)." in text
    assert "1.00 s 4.00 s 0.25x 1000 model.py:5 for row in rows:" in text
    assert "CPU 1.00 ms a step: ops 90%, overhead 10%" in text
    assert "GPU 4.00 ms a step: ops 50%, transfers 40%, overhead 10%" in text
    assert "Class, in the loop at model.py:5" in text
    cpu.loops = []
    assert "- 4.00 s - 1000 model.py:5" in words(str(comparison(cpu, gpu)))


@pytest.mark.parametrize("width", [60, 80, 100])
@pytest.mark.parametrize("by", [None, *GROUPINGS])
def test_every_section_fits(width, by):
    long = {"file": "/a/" + "long_name" * 9 + ".py", "source": "x + " * 50 + "\x1b[2J"}
    run = with_loops()
    run.applies[0] = dataclasses.replace(
        run.applies[0], traffic_bytes=10**9, inputs=(f32(9, 9, strides=(400, 8)),) * 8, **long
    )
    run.environment.cpu_ceilings = CEILINGS
    run.outside = [outside(1, 12345, "library", library_call="a." * 60, function="f" * 90, **long)]
    run.loops[1].source, run.regions[0].path = long["source"], (long["source"],)
    for result in Profile(run), comparison(run, run):
        for sort in SORTS:
            text = result.summary(width=width, show="all", by=by, sort=sort)
            assert max(map(len, text.splitlines())) <= width
            assert "\x1b" not in text


def test_a_file_from_before_these_sections_still_shows():
    saved = gpuprof.load(Path(__file__).parents[1] / "saved" / "comparison-v1.json")
    for result in saved, saved.cpu, saved.gpu:
        text = words(result.summary(show="all"))
        assert "Graph" in text
        assert "Nothing was recorded for: tree, outside, loops, regions" in text
