"""Kernels that take in the user's own functions and objects must keep their effects."""

import collections
import copy
import itertools
import sys
import types

import numpy as np
import pytest
from support.array_functions import assert_same, outcome
from support.kernel_versions import Versions, compiled_kernels

HOSTILE = """
    import numpy as np

    class Counted:
        def __init__(self):
            self.reads, self.scale, self.data = 0, 2.0, np.ones(12)

        @property
        def gain(self):
            self.reads += 1
            return float(self.reads)

        def rescaled(self):
            self.scale += len(str(self.scale))
            return np.sort(self.data)

    def property_with_effect(a, b, thing):
        c = a * b + thing.gain
        return c * thing.gain + a, thing.reads

    def callee_rebinds_attribute(a, b, thing):
        return thing.scale * thing.rescaled() + a * b

    def two_names_for_an_object(a, b, thing):
        other = [thing][int(a[0])]
        thing.data = a * b + 1
        return other.data * 2 + a

    def bump(x):
        x += 1
        return x

    def helper_changes_an_operand(a, b, thing):
        return a * 2 + bump(a) * b

    def mask_changes_first(a, b, thing):
        small = a < 5
        picked = b[small] * 2
        small[:3] = False
        return picked.sum() + b[small].sum()

    def result_is_a_view(a, b, thing):
        whole = a * b + 1
        part = whole[2:]
        same = whole
        thing.data = part
        return np.shares_memory(thing.data, whole), same is whole

    def copy_is_no_view(a, b, thing):
        turned = np.zeros((12, 10)).T
        kept = turned.T.copy()
        turned += a * b
        return kept + 1, turned.sum(axis=0)

    def caught_halfway(a, b, thing):
        try:
            a += b * 2
            a *= b + 1 / thing.scale
        except ZeroDivisionError:
            return a

    def column_into_row(a, b, thing):
        square = a[:, None] * b + a
        square[7] = square[:, 2]
        return square * 2 + 1

    def lambda_is_replaced(a, b, thing):
        step = lambda x: x * 2 + 1
        if not thing.scale:
            step = lambda x: x * 3 - 1
        return step(a) * b + a

    def returns_what_it_was_given(a, b, thing):
        a = bump(a)
        a *= b * 2
        return a, a * b + 1

    def branch_does_more_than_its_mask(a, b, thing):
        low = a * b < thing.scale
        if low.any():
            a[low] = 5
            b += 1
        return a * b + 1

    def branch_sets_a_variable(a, b, thing):
        low = a * b < thing.scale
        if np.any(low):
            b = a * 2 + 1
        return a * b + 1

    def branch_reads_what_may_be_unset(a, b, thing):
        if thing.scale:
            gain = len(str(thing.scale))
        low = a * b < thing.scale
        if low.any():
            a[low] += gain
        return a * b + 1

    def windows_of_a_copy(a, b, thing):
        windows = np.lib.stride_tricks.sliding_window_view(np.roll(a, 1), 3)
        a += b * 2
        return windows.sum(axis=1) * 2

    def shadowed_global(a, b, thing):
        offset = len(str(thing.scale))
        return shifted(a) * b + offset

    def shifted(x):
        return x * 2 + offset

    offset = 100
    FUNCTIONS = [x for x in list(globals().values()) if getattr(x, "__code__", None)]
    FUNCTIONS = [x for x in FUNCTIONS if x.__code__.co_varnames[:3] == ("a", "b", "thing")]
    for function in FUNCTIONS:
        function(np.arange(12.0), np.arange(12.0) + 3, Counted())
    """


def test_code_that_is_written_to_break_the_rule_keeps_its_behaviour(tmp_path):
    versions = Versions(tmp_path, HOSTILE)
    new = versions.patched(versions.proposals)
    assert len(compiled_kernels(new)) >= 5
    for pair, scale in itertools.product(
        zip(versions.old.FUNCTIONS, new.FUNCTIONS, strict=True), [2.0, 0.0]
    ):
        thing = versions.old.Counted()
        thing.scale = scale
        arguments = [np.arange(12.0), np.arange(12.0) + 3, thing]
        assert_same(*(outcome(each, copy.deepcopy(arguments)) for each in pair))


SKIPPED = """
    import types
    import numpy as np

    def reset(v, drive, cell, options):
        fired = v * drive > 30
        if fired.any():
            v[fired] = cell.rest + 0 * drive[fired] - options["drop"]
        return v * drive + 1

    if __name__ == "__main__":
        reset(np.arange(12.0), np.arange(12.0), types.SimpleNamespace(rest=2.0), {"drop": 0.5})
    """


@pytest.mark.slow
def test_the_guard_needs_nothing_that_only_a_skipped_branch_reads(tmp_path):
    versions = Versions(tmp_path, SKIPPED)
    [proposal, *_] = versions.proposals
    assert len(proposal.statements) == 3
    new = versions.patched([proposal])
    cell = types.SimpleNamespace(rest=2.0)
    for extras in (None, {"drop": 0.5}), (cell, {}), (cell, collections.defaultdict(float)):
        arguments = [np.ones(12), np.ones(12), *extras]
        assert_same(*(outcome(x.reset, copy.deepcopy(arguments)) for x in (versions.old, new)))
    assert not compiled_kernels(new)
    new.reset(np.ones(12), np.ones(12), cell, {"drop": 0.5})
    assert compiled_kernels(new)


SPRINGS = """
    import numpy as np

    class Spring:
        def __init__(self, stiffness):
            self.stiffness = stiffness

        def force(self, x):
            return -self.stiffness * x

    def work(model, x):
        return model.force(x * x + 1) * x

    if __name__ == "__main__":
        work(Spring(2.0), np.ones(12))
    """


def test_a_method_that_another_object_holds_keeps_its_own_self(tmp_path):
    versions = Versions(tmp_path, SPRINGS)
    new = versions.patched(versions.inside("work"))
    assert versions.inside("work")
    model = types.SimpleNamespace(stiffness=2.0, force=new.Spring(5.0).force)
    assert_same(versions.old.work(model, np.ones(12)), new.work(model, np.ones(12)))


SOLVER = """
    SAFETY = 0.5

    def damped(y):
        return SAFETY * y

    def midpoint(slope, y, h, *args):
        half = y + damped(h * slope(y, *args))
        return y + h * slope(half, *args)
    """
MODELS = """
    import numpy as np
    from stepping import midpoint

    def decay(y, rate):
        return -rate * y * y

    def spring(y):
        def pull(x):
            return -stiffness * x

        stiffness = 3
        return pull(y) + 1

    def both(y, rate, other):
        y = midpoint(decay, y, 0.1, rate)
        change = lambda x, gain: gain * x - y
        y = midpoint(other, y, 0.2)
        return midpoint(change, y * 2, 0.1, *(rate,))

    if __name__ == "__main__":
        both(np.ones(20), 0.5, spring)
    """


def test_each_caller_gets_a_kernel_for_the_function_that_it_passes(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path / "program")
    versions = Versions(tmp_path, MODELS, stepping=SOLVER)
    [proposal] = versions.inside("both")
    assert len(proposal.statements) == 4
    new, y = versions.patched([proposal]), np.linspace(0, 1, 9)
    solver = sys.modules.pop("stepping")
    assert_same(versions.old.both(y, 2.0, versions.old.spring), new.both(y, 2.0, new.spring))
    assert compiled_kernels(new)
    solver.SAFETY = 0.25
    assert_same(versions.old.both(y, 2.0, versions.old.spring), new.both(y, 2.0, new.spring))
    assert_same(versions.old.both(y, 2.0, np.cos), new.both(y, 2.0, np.cos))
