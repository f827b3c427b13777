"""Kernels must do what NumPy does, for the inputs that were seen and for any others."""

import itertools
from pathlib import Path

import numpy as np
import pytest
from support import array_programs
from support.array_functions import assert_same, outcome, random_program
from support.kernel_versions import Versions, compiled_kernels, kernel_text
from support.optimizing import WatchedProgram, printed_by

from gpuprof.optimizer.rules import array_kernels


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
    compiled, series, split, exact = ordinary.inside("softmax")
    assert_alike(ordinary, "softmax", new=ordinary.patched([series]))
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


def test_numpy_allocates_the_arrays_that_are_large_enough_for_huge_pages(tmp_path):
    main = "import numpy as np\ndef f(x):\n    return (x[:, None] * x + 1).T\n"
    versions = Versions(tmp_path, main + "if __name__ == '__main__':\n    f(np.ones(800))\n")
    new, x = versions.patched(versions.proposals), np.arange(9.0)
    assert_same(versions.old.f(x), found := new.f(x))
    assert compiled_kernels(new)
    assert found.base.flags.owndata
    assert found.flags.f_contiguous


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
    "a mask that selects nothing": ("bounce", _replaced(1, lambda *_: -1.0)),
    "more selected than drawn": ("photons", _replaced(1, lambda given, _: given[1] | True)),
    "a mask in Fortran order": ("photons", _replaced(1, lambda given, _: given[1].copy("F"))),
    "other slices": ("bounce", _replaced(2, lambda *_: np.s_[2:, :-2])),
    "blocks of another size": ("frames", _replaced(2, lambda *_: 3)),
    "an uneven split": ("frames", _replaced(1, lambda given, _: given[1][1:])),
    "an even length": ("sweep", _replaced(0, lambda *_: np.arange(20.0))),
}


@pytest.mark.parametrize("case", OTHER_INPUTS)
def test_other_inputs_give_what_numpy_gives_or_raises(ordinary, case):
    assert_alike(ordinary, *OTHER_INPUTS[case])


def test_two_kernels_of_one_function_can_both_be_applied(tmp_path):
    main = "import numpy as np\nx = np.ones(20)\nprint(x * x + 1)\nprint(x * 3 - x)\n"
    first, second = WatchedProgram(tmp_path, main).proposals(array_kernels)
    assert not first.clashes_with(second)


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


@pytest.mark.parametrize(
    ("ending", "is_offered"),
    [("", True), ("try:\n    pass\nfinally:\n    print(a)", False), ("import atexit", False)],
)
def test_no_scatter_is_compiled_if_code_could_see_it_half_done(tmp_path, ending, is_offered):
    main = "import numpy as np\na, b, i = np.ones(20), np.ones(20), np.arange(20)\n"
    found = WatchedProgram(tmp_path, f"{main}a[i] = b * b + 1\n{ending}\n").proposals(array_kernels)
    assert any("checked_index(" in kernel_text(each) for each in found) == is_offered
