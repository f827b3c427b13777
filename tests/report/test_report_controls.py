"""Sorting, filtering and grouping the report."""

import pytest
from support.records import apply, comparison, profile, record, section, words

import gpuprof
from gpuprof import Operand

SHAPE = (Operand("float32", (8,)),)
APPLIES = (
    apply("matmul", 5, "MatMul", line=30, calls=10, bytes=10, function="fit", source="a @ b"),
    apply("add", 3, line=20, calls=100, bytes=20, function="fit", inputs=SHAPE),
    apply("exp", 1.5, line=10, bytes=30, function="load", file="/matmul/data.py"),
    apply("tanh", 0.5, line=20, calls=2, bytes=9000, function="fit", inputs=SHAPE),
)
PROFILE = profile(*APPLIES)
RESULTS = pytest.mark.parametrize(
    "result", [PROFILE, comparison(record(*APPLIES), record(*APPLIES))], ids=["run", "comparison"]
)


def ops_in(result, title="Apply", **controls):
    names = {each.op for each in APPLIES}
    return [word for word in section(result.summary(**controls), title).split() if word in names]


@RESULTS
@pytest.mark.parametrize(
    ("sort", "expected"),
    [
        ("time", ["matmul", "add"]),
        ("calls", ["add", "matmul"]),
        ("per-call", ["exp", "matmul"]),
        ("bytes", ["tanh", "exp"]),
        ("line", ["add", "matmul"]),
    ],
)
def test_sort(result, sort, expected):
    assert ops_in(result, sort=sort, rows=2) == expected
    assert ops_in(result, "Ops", sort=sort, rows=2) == (
        ["matmul", "add"] if sort == "line" else expected
    )
    assert ("9.00 kB" in result.summary(sort=sort)) == (sort == "bytes")


@RESULTS
@pytest.mark.parametrize(
    ("match", "expected"),
    [
        ("MATMUL", ["matmul"]),
        ("elemwise", ["add", "exp", "tanh"]),
        ("data.py", ["exp"]),
        ("/matmul/", ["exp"]),
        ("load", ["exp"]),
        ("a @", ["matmul"]),
        ("model.py:20", ["add", "tanh"]),
    ],
)
def test_match(result, match, expected):
    assert ops_in(result, match=match) == ops_in(result, "Ops", match=match) == expected


def test_percentages_stay_of_the_whole():
    text = words(PROFILE.summary(match="model.py:20", rows=1))
    assert 'match "model.py:20": 2 of 4 Applies, with 35.0% of the time' in text
    assert "30.0 30.0 3.00 s" in text
    assert "1 more Apply: 5.0% (500 ms)" in text
    assert "0 of 4 Applies" in PROFILE.summary(match="nothing", show="all")


@pytest.mark.parametrize(
    ("by", "row", "group"),
    [
        ("line", "3.50 s 34.3 ms 102 2 model.py:20 add, tanh", ("/home/model.py:20", 3.5)),
        ("function", "8.50 s 75.9 ms 112 3 model.py fit", ("/home/model.py:fit", 8.5)),
        ("shape", "3.00 s 30.0 ms 100 1 add f32[8]", ("add float32[8]", 3)),
    ],
)
def test_by(by, row, group):
    assert row in words(section(PROFILE.summary(by=by), f"Apply, by {by}"))
    assert group in [(each.name, each.time_s) for each in PROFILE.grouped(by)]


def test_a_comparison_is_grouped_too():
    text = comparison(record(*APPLIES), record(*APPLIES[:2])).summary(by="line")
    assert "3.50 s 3.00 s - 102/100 model.py:20 add, tanh" in words(text)


@pytest.mark.parametrize(
    ("controls", "message"),
    [
        ({"sort": "name"}, "sort must be time, calls, per-call, bytes or line, not 'name'"),
        ({"by": "file"}, "by must be line, function or shape, not 'file'"),
        ({"show": "graph,lops"}, "show must be tree, .* or all, not 'lops'"),
        ({"show": True}, "show must be"),
        ({"match": 3}, "match must be text"),
        ({"rows": 0}, "rows must be 1 or more"),
        ({"rows": "3"}, "rows must be 1 or more"),
    ],
)
def test_a_bad_control_is_named_and_nothing_is_written(controls, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        PROFILE.summary(**controls)
    for name in "p.txt", "p.json":
        with pytest.raises(ValueError, match=message):
            PROFILE.save(tmp_path / name, **controls)
    assert not list(tmp_path.iterdir())


def test_controls_shape_a_saved_report_but_not_saved_data(tmp_path):
    controls = {"match": "exp", "show": ["graph", "memory"]}
    PROFILE.save(tmp_path / "p.txt", **controls)
    PROFILE.save(tmp_path / "p.json", **controls)
    assert (tmp_path / "p.txt").read_text() == PROFILE.summary(width=100, **controls) + "\n"
    assert gpuprof.load(tmp_path / "p.json").applies == PROFILE.applies
