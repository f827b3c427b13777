"""Kernels must do what NumPy does, for the inputs that were seen and for any others."""

import ast
import copy
import itertools
from pathlib import Path

import numpy as np
import pytest
from support import array_programs
from support.array_functions import assert_same, loaded, outcome, random_program
from support.optimizing import WatchedProgram, function_of, printed_by

from gpuprof.optimizer.rules import array_kernels

_NUMBERS = itertools.count()


class Versions:
    """A program, its proposals, and the program as a module before and after a patch."""

    def __init__(self, folder, text, **modules):
        self.watched = WatchedProgram(folder, text, **modules)
        self.proposals = self.watched.proposals(array_kernels)
        self.old = loaded(self.watched.folder / "main.py", f"unpatched{next(_NUMBERS)}")

    def patched(self, proposals):
        path = self.watched.patched(proposals)
        name = f"patched{next(_NUMBERS)}"
        return loaded(path.rename(path.with_stem(name)), name)

    def inside(self, function):
        return [each for each in self.proposals if function_of(each) == function]


def compiled_kernels(module):
    kernels = {name: each for name, each in vars(module).items() if "_kernel" in name}
    return {name for name, each in kernels.items() if getattr(each, "_by_kinds", None)}


def kernel_text(proposal):
    return "\n".join(each for each in proposal.definitions if "_kernel" in each)


@pytest.fixture(scope="module")
def ordinary(tmp_path_factory):
    versions = Versions(tmp_path_factory.mktemp("a"), Path(array_programs.__file__).read_text())
    versions.new = versions.patched(versions.proposals)
    return versions


def assert_alike(versions, name, change=lambda arguments, module: None, new=None):
    outcomes = []
    for module in versions.old, new or versions.new:
        arguments = module.CALLS[name]()
        change(arguments, module)
        result, arguments = outcome(getattr(module, name), arguments)
        outcomes.append(
            (result, [getattr(x, "__dict__", 0) or x for x in arguments if not callable(x)])
        )
    assert_same(*outcomes)
    return outcomes[0][0]


@pytest.mark.parametrize("name", array_programs.CALLS)
def test_a_function_becomes_one_kernel_with_numpys_results(ordinary, name):
    before = compiled_kernels(ordinary.new)
    assert_alike(ordinary, name)
    assert (
        len({each for each in compiled_kernels(ordinary.new) | before if each.startswith(name)})
        == 1
    )


def test_broadcasts_are_reduced_without_the_large_temporary(ordinary):
    assert kernel_text(ordinary.inside("pull")[0]).count("np.empty(") == 1
    assert "np.empty((" not in kernel_text(ordinary.inside("nearest")[0])


def test_a_kernel_has_the_users_names_and_inlines_their_helpers(ordinary):
    text = kernel_text(ordinary.inside("gray_scott")[0])
    assert "def gray_scott_kernel(u, v, feed):" in text
    assert "reaction = u[i, j] * v[i, j] * v[i, j]" in text
    assert "laplacian(" not in text
    lines = (x for each in ordinary.proposals for x in kernel_text(each).splitlines())
    assert max(map(len, lines)) <= 100


@pytest.mark.slow
def test_one_variant_leaves_exp_to_numpy_and_one_has_its_bits(ordinary):
    compiled, split, exact = ordinary.inside("softmax")
    assert "out=" not in kernel_text(compiled)
    assert "np.exp(weights, out=weights)" in kernel_text(split)
    assert_alike(ordinary, "softmax", new=ordinary.patched([split]))
    arguments = ordinary.old.CALLS["softmax"]()
    assert_same(ordinary.old.softmax(*arguments), ordinary.patched([exact]).softmax(*arguments), 0)


@pytest.mark.slow
def test_the_series_for_sines_needs_only_a_row_at_a_time(ordinary):
    [series] = [each for each in ordinary.inside("phases") if "sin_in_place" in kernel_text(each)]
    assert "terms = np.empty((n, 3))" in kernel_text(series)
    assert_alike(ordinary, "phases", new=ordinary.patched([series]))


SUMS = """
    import numpy as np

    def sums(x, nine):
        return (x * x / 3).sum(axis=1), (nine * nine).sum(axis=-1), (x / 7).min(axis=1)

    if __name__ == "__main__":
        sums(np.ones((20, 30)), np.ones((20, 30, 9)))
    """


@pytest.mark.slow
def test_the_exact_variant_adds_rows_of_any_length_in_numpys_order(tmp_path):
    versions, rng = Versions(tmp_path, SUMS), np.random.default_rng(0)
    assert "pairwise_sum(" in kernel_text(versions.proposals[-1])
    exact = versions.patched(versions.proposals[-1:])
    for length in 1, 7, 8, 23, 128, 129, 257, 1000, 70_001:
        arguments = rng.normal(size=(5, length)), rng.normal(size=(5, 4, 9))
        arguments[0][:3, 0] = np.nan, -np.inf, np.inf
        assert_same(versions.old.sums(*arguments), exact.sums(*arguments), 0)
    assert compiled_kernels(exact)


ORBITS = """
    import numpy as np

    def orbit(z, c, radius):
        z = z**2 + c * z
        return z, np.abs(z), np.abs(c) <= radius, np.abs(c) > 5

    if __name__ == "__main__":
        orbit(np.ones(20, complex), np.ones(20, complex), 2.0)
    """


@pytest.mark.slow
def test_the_exact_variant_rounds_complex_numbers_as_numpy_does(tmp_path):
    versions = Versions(tmp_path, ORBITS)
    exact = versions.patched(versions.proposals[-1:])
    sides = [*np.arange(-50, 51) / 10, np.inf, np.nan, 1e200, 1e-200]
    c = np.array([complex(*each) for each in itertools.product(sides, repeat=2)])
    z = np.exp(1j * np.arange(len(c)))
    for radius in 2.0, 1.3, 0.0, -1.0, np.inf:
        assert_same(*(outcome(each.orbit, [z, c, radius]) for each in (versions.old, exact)), 0)
    assert compiled_kernels(exact)


@pytest.mark.slow
def test_the_series_serve_for_a_power_only_if_the_exponent_is_no_whole_number(tmp_path):
    main = "import numpy as np\ndef f(x, k):\n    return 2 * x**k + 0\nf(np.ones(20), 1.4)\n"
    versions = Versions(tmp_path, main.replace("\nf(", "\nif __name__ == '__main__':\n    f("))
    new = versions.patched([x for x in versions.proposals if "simd_log" in kernel_text(x)])
    x = np.array([0, -0.0, -2, 1, 0.3, 77, 1e-200, 1e200, np.inf, np.nan])
    for k in 1.4, -0.7, 3.0, 0.0, np.inf:
        (expected, _), (found, _) = (outcome(each.f, [x, k]) for each in (versions.old, new))
        np.testing.assert_allclose(found, expected, rtol=1e-12)
    assert compiled_kernels(new)


def test_numpy_allocates_the_arrays_that_are_large_enough_for_huge_pages(tmp_path):
    main = "import numpy as np\ndef f(x):\n    return (x[:, None] * x + 1).T\n"
    versions = Versions(tmp_path, main + "if __name__ == '__main__':\n    f(np.ones(800))\n")
    new, x = versions.patched(versions.proposals), np.arange(9.0)
    assert_same(versions.old.f(x), found := new.f(x))
    assert compiled_kernels(new)
    assert found.base.flags.owndata
    assert found.flags.f_contiguous


WAVES = """
    import numpy as np

    def waves(x):
        return np.exp(x), np.tanh(x), np.sin(x), np.cos(x), np.exp(x * 1j - 0.5), np.log(x)

    if __name__ == "__main__":
        waves(np.linspace(1, 2, 20))
    """


@pytest.mark.slow
def test_the_series_are_right_to_a_few_bits_for_any_number(tmp_path):
    watched = WatchedProgram(tmp_path, WAVES)
    [proposal] = [x for x in watched.proposals(array_kernels) if "simd_exp" in kernel_text(x)]
    old, new = (
        loaded(watched.folder / "main.py", "waves"),
        loaded(watched.patched([proposal]), "series"),
    )
    rng = np.random.default_rng(0)
    moderate = [0.0, -0.0, 1e-310, 1e-20, -745.0, -720.0, 709.7, 710.0, 999_999.0]
    samples = [rng.uniform(-scale, scale, 20_000) for scale in (1e-3, 3, 700, 1e6, 1e15)]
    for x in *samples, np.pi / 2 * np.arange(5000), moderate, [np.inf, -np.inf, np.nan, 1e300]:
        (expected, _), (found, _) = (outcome(each.waves, [np.array(x)]) for each in (old, new))
        for pair in zip(found, expected, strict=True):
            np.testing.assert_allclose(*pair, rtol=1e-15, atol=1e-323)
    assert compiled_kernels(new)
    assert "sin_in_place(" in kernel_text(proposal)
    assert [each.item() for each in new.waves(np.zeros(1))] == [1, 0, 0, 1, np.exp(-0.5), -np.inf]


def _replaced(position, change):
    def changed(arguments, module):
        arguments[position] = change(arguments, module)

    return changed


def _read_only(arguments, module):
    arguments[0].flags.writeable = False


def _with_nans(arguments, module):
    arguments[-1][[2, 5], 3] = np.nan


def _with_decay(arguments, module):
    arguments[0].decay = 0.5


def _as_array_of_moments(arguments, module):
    arguments[0].moments = np.array(arguments[0].moments, "float32")


OTHER_INPUTS = {
    "an alias": ("gray_scott", _replaced(1, lambda given, _: given[0])),
    "a reversed view": ("burgers", _replaced(1, lambda given, _: given[0][::-1])),
    "an alias in an attribute": ("adam", _replaced(1, lambda given, _: given[0].square)),
    "a shape that does not fit": ("gray_scott", _replaced(1, lambda given, _: given[1][:-1])),
    "a shape that broadcasts": ("burgers", _replaced(1, lambda given, _: given[1][:3])),
    "an empty array": ("burgers", _replaced(0, lambda given, _: given[0][:0])),
    "two coordinates": ("pull", _replaced(0, lambda given, _: given[0][:, :2])),
    "another dtype": ("gray_scott", _replaced(0, lambda given, _: given[0].astype("int64"))),
    "another byte order": ("gray_scott", _replaced(0, lambda given, _: given[0].astype(">f8"))),
    "a subclass": ("nearest", _replaced(0, lambda given, _: np.ma.masked_less(given[0], 0.3))),
    "a list": ("pull", _replaced(1, lambda given, _: list(given[1]))),
    "a read-only array": ("gray_scott", _read_only),
    "an array for a number": ("gray_scott", _replaced(2, lambda given, _: given[0] / 9)),
    "a number that widens": ("softmax", _replaced(1, lambda *_: np.float64(0.7))),
    "a huge integer": ("gray_scott", _replaced(2, lambda *_: 10**30)),
    "a zero divisor": ("burgers", _replaced(3, lambda *_: 0.0)),
    "NaNs": ("nearest", _with_nans),
    "another function": ("midpoint", _replaced(0, lambda _, module: module.growth)),
    "another branch": ("adam", _with_decay),
    "an array for a list": ("adam", _as_array_of_moments),
    "a slice past the end": ("sweep", _replaced(2, lambda *_: 40)),
    "a negative start": ("sweep", _replaced(1, lambda *_: -9)),
    "an index out of bounds": ("advect", _replaced(2, lambda given, _: given[2] - 7)),
    "an index in the array that changes": (
        "trellis",
        _replaced(2, lambda given, _: given[0][:, 0]),
    ),
    "a negative period": ("gates", _replaced(2, lambda *_: -1.5)),
    "a period of zero": ("gates", _replaced(2, lambda *_: 0.0)),
    "other shifts": ("lattice", _replaced(2, lambda given, _: given[2][::-1])),
    "another permutation": ("lattice", _replaced(3, lambda *_: [4, 3, 2, 1, 0])),
    "floats for indices": ("lattice", _replaced(3, lambda given, _: [x * 1.0 for x in given[3]])),
    "a shift by more than a row": ("paths", _replaced(2, lambda *_: -25)),
    "a label out of bounds": ("neurons", _replaced(2, lambda given, _: given[2] * 3)),
    "a grid that is not sorted": ("project", _replaced(2, lambda given, _: given[3])),
    "NaNs to look up": (
        "project",
        _replaced(0, lambda given, _: np.where(given[1] > 0.8, np.nan, 0.5)),
    ),
    "an even length": ("sweep", _replaced(0, lambda *_: np.arange(20.0))),
}


@pytest.mark.parametrize("case", OTHER_INPUTS)
def test_other_inputs_give_what_numpy_gives_or_raises(ordinary, case):
    assert_alike(ordinary, *OTHER_INPUTS[case])


def test_a_global_that_changes_late_is_not_frozen(ordinary, monkeypatch):
    before = assert_alike(ordinary, "pull")
    after = assert_alike(ordinary, "pull", lambda _, x: monkeypatch.setattr(x, "GRAVITY", 19.62))
    np.testing.assert_allclose(after, 2 * before)


def test_module_level_code_passes_its_trial_and_prints_the_same(tmp_path):
    main = """
        import numpy as np
        import physics

        nx, dt = 30, 0.1
        u = np.linspace(0, 1, nx) ** 2
        for step in range(12):
            flux = physics.flux(u)
            last = u
            u = u * 0.99
            u[1 : nx - 1] -= dt * (flux[2:] - flux[:-2])
            if np.abs(u - last).max() < 1e-9:
                break
        print(u.tolist(), last.tolist())
        """
    physics = "SPEED = 0.5\n\n\ndef flux(u):\n    return SPEED * u * abs(u)\n"
    watched = WatchedProgram(tmp_path, main, physics=physics)
    [proposal] = [each for each in watched.proposals(array_kernels, "") if len(each.statements) > 2]
    assert len(proposal.statements) == 5
    assert "physics.SPEED" in proposal.code
    [verdict] = watched.verdicts([proposal])
    assert (verdict.outcome, verdict.difference) == ("same", 0)
    assert printed_by(watched.patched([proposal])) == printed_by(watched.folder / "main.py")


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


@pytest.mark.parametrize(
    ("setting", "is_offered"),
    [
        ('np.seterr(all="ignore")', True),
        ('np.seterr(over="raise")', False),
        ('np.seterr(over="print")', False),
        ('import warnings; warnings.simplefilter("error")', False),
    ],
)
def test_a_program_that_raises_on_float_errors_gets_no_kernel(tmp_path, setting, is_offered):
    main = f"import numpy as np\n{setting}\na = np.ones(20)\nb = a * a + a\nprint(b)\n"
    assert bool(WatchedProgram(tmp_path, main).proposals(array_kernels)) == is_offered


@pytest.mark.parametrize(
    "seeds",
    [range(2), *(pytest.param(range(x, x + 20), marks=pytest.mark.slow) for x in (2, 22, 42))],
)
def test_random_functions_agree_with_numpy_on_any_shape(tmp_path, seeds):
    versions = Versions(tmp_path, random_program(seeds))
    new = versions.patched(versions.proposals)
    for seed, shape in itertools.product(seeds, [(12, 11), (7, 9), (3, 3), (2, 2), (1, 5), (0, 4)]):
        arguments = getattr(versions.old, f"arguments{seed}")
        pair = (getattr(each, f"f{seed}") for each in (versions.old, new))
        assert_same(*(outcome(each, arguments(*shape)) for each in pair))
    assert len(compiled_kernels(new)) >= 0.8 * len(seeds)


HASHES = """
    import numpy as np

    def hashed(x, m):
        return (x * 6364136223846793005 + 2**61) % m, x * x % 1009, x * 1024 // 1024, x - 9 < x

    if __name__ == "__main__":
        hashed(np.zeros(20, np.int64), 1000)
    """


def test_integers_wrap_around_as_in_numpy(tmp_path):
    versions = Versions(tmp_path, HASHES)
    new, keys = versions.patched(versions.proposals), np.append(3 ** np.arange(40), -(2**63))
    assert_same(versions.old.hashed(keys, 1000), new.hashed(keys, 1000), 0)
    assert compiled_kernels(new)


@pytest.mark.parametrize(
    ("ending", "is_offered"),
    [("", True), ("try:\n    pass\nfinally:\n    print(a)", False), ("import atexit", False)],
)
def test_no_scatter_is_compiled_if_code_could_see_it_half_done(tmp_path, ending, is_offered):
    main = "import numpy as np\na, b, i = np.ones(20), np.ones(20), np.arange(20)\n"
    found = WatchedProgram(tmp_path, f"{main}a[i] = b * b + 1\n{ending}\n").proposals(array_kernels)
    assert any("checked_index(" in kernel_text(each) for each in found) == is_offered
