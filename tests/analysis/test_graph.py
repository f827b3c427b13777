"""The dataflow trees."""

import pytest
from support.records import apply, profile, section, transfer, words


def after(*producers, op="add", time_s=1.0, **fields):
    return apply(op, time_s, producers=tuple(each.id for each in producers), **fields)


def outline(result):
    return [
        (depth, node.apply.op, node.cumulative_s)
        for root in result.graph
        for depth, node in root.walk()
    ]


def test_a_shared_ancestor_is_counted_once():
    source = apply("exp", 8)
    left, right = after(source, op="sin", time_s=4), after(source, op="cos", time_s=2)
    result = profile(source, left, right, after(left, right))
    assert outline(result) == [(0, "add", 15), (1, "sin", 12), (2, "exp", 8), (1, "cos", 2)]
    assert result.graph[0].inputs[1].shared == (source.id,)
    text = words(section(result.summary(show="graph"), "Graph"))
    assert f"12.0 s 4.00 s {left.id} model.py:1 | sin" in text
    assert f"2.00 s 2.00 s {right.id} {source.id} model.py:1 | cos" in text


def test_a_dead_end_does_not_take_the_main_path():
    source = apply("exp", 8)
    printed, used = after(source, op="max", time_s=1), after(source, op="matmul", time_s=4)
    assert outline(profile(source, printed, used)) == [
        (0, "matmul", 12),
        (1, "exp", 8),
        (0, "max", 1),
    ]


def test_a_loop_ends_at_the_step_before():
    start = apply("zeros", 1)
    product = after(start, op="matmul", time_s=4)
    update = after(product, op="tanh", time_s=2)
    product.producers += (update.id, product.id, 10**9)  # the last is in no row
    result = profile(start, product, update)
    assert outline(result) == [(0, "tanh", 7), (1, "matmul", 5), (2, "zeros", 1)]
    assert result.graph[0].inputs[0].carried == (update.id, product.id)
    assert f"{update.id}'" in result.summary(show="graph")


def test_transfers_stand_by_the_op_that_needed_them():
    square = apply("square", 1, device="gpu", line=1)
    log = after(square, op="log", line=2, fallback="why")
    total = after(log, op="sum", device="gpu", line=3)
    copies = [
        transfer("GpuFromHost", 0.5, 8, "made on the host", line=1),
        transfer("HostFromGpu", 0.25, 8, "for a fallback", line=2),
        transfer("HostFromGpu", 2, 8, "scalar result", line=3),
    ]
    assert outline(profile(square, log, total, *copies)) == [
        (0, "HostFromGpu", 5.75),
        (1, "sum", 3.75),
        (2, "log", 2.75),
        (3, "square", 1.5),
        (4, "GpuFromHost", 0.5),
        (3, "HostFromGpu", 0.25),
    ]


def test_a_cut_tree_keeps_its_totals():
    chain = [apply("exp", 50)]
    for time_s in 1, 1, 1, 40, 1:
        chain.append(after(chain[-1], time_s=time_s))
    text = words(section(profile(*chain).summary(show="graph", rows=2), "Graph"))
    assert f"93.0 s 40.0 s {chain[4].id} model.py:1 | add" in text
    assert "|| (3 more) exp" in text
    assert text.endswith("3 more Applies: 3.2% (3.00 s)")


@pytest.mark.parametrize("is_cyclic", [False, True])
@pytest.mark.parametrize("depth", [5000, pytest.param(50_000, marks=pytest.mark.slow)])
def test_a_graph_far_deeper_than_the_recursion_limit(depth, is_cyclic):
    ladder = [apply("exp", 1, line=0)]
    for line in range(1, depth):
        ladder.append(after(*ladder[-2:], line=line))
        if is_cyclic:
            ladder[-2].producers += (ladder[-1].id,)
    result = profile(*ladder)
    (root,) = result.graph
    assert root.cumulative_s == depth
    assert sum(1 for _ in root.walk()) == depth
    assert len(repr(root)) < 2000
    assert len(section(result.summary(show="all"), "Graph").splitlines()) < 40
