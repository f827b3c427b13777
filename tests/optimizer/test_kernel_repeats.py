"""A kernel for a whole loop must do what the loop did, however many passes it makes."""

import ast
import copy
import itertools

import numpy as np
import pytest
from support.array_functions import assert_same, outcome
from support.kernel_versions import Versions, compiled_kernels, kernel_text
from support.optimizing import function_of

STEPPING = """
    import numpy as np

    def in_place(u, v, steps):
        for _ in range(steps):
            old = u.copy()
            u[1:-1] = 0.25 * (old[2:] + old[:-2]) + v[1:-1] / 7
        return old

    def rebound(u, v, steps):
        for step in range(1, steps):
            u, v = v * 0.5 + step * 0.1, np.roll(u, 1) - v / 3
        return u, v, step

    def swapped(u, v, steps):
        first = u
        for _ in range(steps):
            v[1:] = u[1:] - 0.5 * (u[1:] - u[:-1])
            u, v = v, u
        return u is first, u, v

    def history(u, v, steps):
        rows = np.zeros((25, len(u))) + v
        for t in range(steps):
            rows[t + 1, 1:] = rows[t, 1:] * u[1:] + rows[t, :-1] / 2
        return rows

    def pairs(u, v, steps):
        energy = 0
        for i in range(steps):
            gaps = u[i + 1 :] - u[i]
            v[i + 1 :] += gaps * v[i] / 50
            energy += np.sum(gaps * gaps)
        return energy

    def no_shrinking(u, v, steps):
        for _ in range(steps):
            u = u[1:] * 0.5 + u[:-1] * 0.25
        return u

    def no_changing_number(u, v, steps):
        rate = 1.0
        for _ in range(steps):
            u += rate * v * v
            rate /= 2

    def no_changing_index(u, v, steps):
        place = np.zeros(1, int)
        for _ in range(steps):
            u += u * v[place[0]] / 50
            place += 1

    def no_joined_names(u, v, steps):
        for _ in range(steps):
            u[1:] += v[:-1] / 50 + 1
            v = u

    def no_earlier_array(u, v, steps):
        for _ in range(steps):
            last = u
            u = u * 0.5 + v
        return last

    def no_view_of_the_result(u, v, steps):
        for _ in range(steps):
            u = u * 0.5 + v
            inner = u[1:-1]
        return u, inner

    def no_changing_key(u, v, steps):
        kept = {}
        for t in range(steps):
            kept[t] = u * v + 1
        return kept

    FUNCTIONS = [x for x in list(globals().values()) if getattr(x, "__code__", None)]
    if __name__ == "__main__":
        for function in FUNCTIONS:
            function(np.arange(40.0), np.arange(40.0) + 3, 20)
    """


def test_a_loop_over_time_is_taken_whole_only_if_its_guard_holds_in_every_pass(tmp_path):
    versions = Versions(tmp_path, STEPPING)
    loops = [each for each in versions.proposals if isinstance(each.statements[0], ast.For)]
    assert set(map(function_of, loops)) == {"in_place", "rebound", "swapped", "history", "pairs"}
    new = versions.patched(loops)
    for name in set(map(function_of, loops)):
        pair = getattr(versions.old, name), getattr(new, name)
        for steps, is_aliased in (0, False), (11, False), (24, False), (25, False), (12, True):
            u, v = np.linspace(0, 1, 17), np.cos(np.arange(17))
            arguments = [u, u if is_aliased else v, steps]
            assert_same(*(outcome(each, copy.deepcopy(arguments)) for each in pair))
    assert len(compiled_kernels(new)) == 5


REUSING = """
    import numpy as np

    def shortest(d, steps):
        last = np.zeros(d.shape, np.int32)
        for k in range(steps):
            through = d[:, k, None] + d[k] - 0.5
            last[through < d] = k
            d = np.minimum(d, through)
        return d, last

    def leapfrog(u, steps):
        old = u * 0.5
        for _ in range(steps):
            old, u = u, 2 * u - old + 0.1 * (np.roll(u, 1, 0) - u)
        return old, u

    def eliminated(a, steps):
        for k in range(steps):
            a[k:] -= np.outer(a[k:, k], a[k]) / (9 + a[k, k])
        return a

    if __name__ == "__main__":
        for function in shortest, leapfrog, eliminated:
            function(np.ones((13, 13))[1:, 1:], 12)
    """


def test_a_loop_reuses_its_own_memory_and_never_the_callers(tmp_path):
    versions = Versions(tmp_path, REUSING)
    loops = [each for each in versions.proposals if isinstance(each.statements[0], ast.For)]
    new = versions.patched(loops)
    assert "d = d.copy()" in kernel_text(loops[0])
    assert "d.strides[-1] == 8" in kernel_text(loops[0])
    for each in loops:
        assert "np.empty((" not in kernel_text(each).partition("\n    for ")[2]
    for name, steps, step in itertools.product(map(function_of, loops), (1, 2, 3, 7), (1, 2)):
        calls = []
        for module in versions.old, new:
            matrix = np.random.default_rng(0).random((8, 8 * step))[1:, step::step]
            calls.append(outcome(getattr(module, name), [matrix, steps]))
        assert_same(*calls)
    assert len(compiled_kernels(new)) == 3


SETTLING = """
    import numpy as np

    def worked_out(z, n, active, steps):
        for i in range(steps):
            inside = z * z < 4
            if not inside.any():
                break
            z[inside] = z[inside] ** 2 - 0.7
            n += inside

    def handed_on(z, n, active, steps):
        for i in range(steps):
            z = np.where(active, z * z - 0.7, z)
            n[active & (z > 2)] = i
            active = active & (z <= 2)
            if not np.any(active):
                break
        return z, active

    def renewed(z, n, active, steps):
        for i in range(steps):
            z[active] = z[active] ** 2 - 0.7
            active = z * z < 4
            n[active] = i
        return active

    def tested_first(z, n, active, steps):
        for i in range(steps):
            if not active.any():
                break
            z[active] = z[active] ** 2 - 0.7
            active = z * z < 4
            n[active] = i
        return active

    def no_toggle(z, n, active, steps):
        for i in range(steps):
            z[active] *= 1.5
            active = ~active & (z < 2)
        return active

    def no_rising_limit(z, n, active, steps):
        for i in range(steps):
            inside = z < i * 0.1
            z[inside] += 0.05

    def no_other_change(z, n, active, steps):
        for i in range(steps):
            z[active] *= 1.5
            active &= z < 2
            n += 1

    def no_neighbours(z, n, active, steps):
        for i in range(steps):
            z[1:][active[1:]] = z[:-1][active[1:]] * 1.5
            active &= z < 2

    def no_early_exit(z, n, active, steps):
        for i in range(steps):
            gone = active & (z > 2)
            active &= ~gone
            if not active.any():
                break
            n[gone] = i
            z[active] += 0.5

    def arguments(shape, steps, low=-3):
        z = np.linspace(low, 3, shape[0] * shape[1]).reshape(shape)
        return [z, np.zeros(shape, int), z > -2.5, steps]

    if __name__ == "__main__":
        for function in (
            worked_out, handed_on, renewed, tested_first,
            no_toggle, no_rising_limit, no_other_change, no_neighbours, no_early_exit,
        ):
            function(*arguments((12, 11), 12))
    """


@pytest.mark.slow
def test_elements_stop_early_only_if_no_later_pass_would_change_them(tmp_path):
    versions = Versions(tmp_path, SETTLING)
    loops = [each for each in versions.proposals if "is_busy" in kernel_text(each)]
    assert set(map(function_of, loops)) == {"worked_out", "handed_on", "renewed", "tested_first"}
    assert not any(isinstance(x.statements[0], ast.For) for x in versions.inside("no_early_exit"))
    new = versions.patched(loops)
    cases = ((3, 100), 9), ((2, 33), 1), ((2, 70), 9, 1.7), ((2, 5), 4, 2.5), ((0, 4), 3)
    for name, case in itertools.product(map(function_of, loops), cases):
        assert_same(*(outcome(getattr(x, name), x.arguments(*case)) for x in (versions.old, new)))
    assert not new.tested_first(np.eye(9), np.eye(9, dtype=int), np.eye(9) > 1, 5).any()
    assert len(compiled_kernels(new)) == 4
