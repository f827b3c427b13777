"""Seeded random programs leave every array exactly as NumPy does."""

import ctypes
import random

import numpy as np
import pytest
from support import calls, data_address

import gpuprof

pytestmark = [pytest.mark.gpu, pytest.mark.usefixtures("mode")]


def element(array, index):
    """One of the array's numbers, as compiled code reaches it: past every hook."""
    row, column = divmod(index, array.shape[1])
    offset = row * array.strides[0] + column * array.strides[1]
    return ctypes.c_double.from_address(data_address(array) + offset)


def random_program(seed, pool):
    """Views, in-place writes, and host writes that no hook sees. Values stay small integers."""
    chance, seen = random.Random(seed), []
    for _ in range(50):
        a, b = chance.choice(pool), chance.choice(pool)
        rows, columns = map(min, a.shape, b.shape)
        left, right, i = a[-rows:, :columns], b[:rows, -columns:], chance.randrange(a.size)
        cuts = tuple(slice(*sorted(chance.sample(range(n + 1), 2))) for n in a.shape)
        match chance.randrange(19):
            case 0:
                pool.append(a[cuts][:: chance.choice((1, -1, 2))])
            case 1:
                pool.append(chance.choice((a.T, a.reshape(a.shape[::-1]))))
            case 2:
                pool.append(np.minimum(left + right, 99))
            case 3:
                left -= right
            case 4:
                left[...] = right
            case 5:
                a[a > 40] = 3
            case 6:
                a[divmod(i, a.shape[1])] = 5
            case 7:
                seen.append(float(a[divmod(i, a.shape[1])]))
            case 8:
                element(a, i).value = 7.0
            case 9:
                np.subtract.accumulate(left, out=left)
            case 10 if i % 3 == 0:  # rarely, since the allocation is eager from then on
                pool.append(np.asarray(memoryview(a)))
            case 11:
                pool.append(a[:, [0, -1]])
            case 12:
                seen.append(float(a.max()))
            case 13:
                seen.append(element(a, i).value)
            case 14:
                pool.append(np.partition(a, 0) * 0 if i % 2 else np.array(a.tolist()))
            case 15:
                pool.append(np.empty(a.shape))
                np.add(a, 1, out=pool[-1])
            case 16:
                a[:, i % a.shape[1]] += 2
            case 17:
                a[np.arange(0, len(a), 3), 0] = i % 50
            case 18:
                pool.append(np.array([[float(i % 9)] * a.shape[1]] * len(a)))
    return seen


@pytest.mark.parametrize(
    "seed", [*range(15), *(pytest.param(n, marks=pytest.mark.slow) for n in range(15, 200))]
)
def test_random_programs_of_views_and_writes(seed):
    def arrays():
        rng = np.random.default_rng(seed)
        shapes = (4, 5), (30, 40), (70, 150), (40, 60)
        return [np.array(rng.integers(0, 50, shape).tolist(), float) for shape in shapes]

    plain, older = arrays(), arrays()[:2]
    expected = random_program(seed, plain)
    with gpuprof.profile(device="gpu") as p:
        offloaded = [*older, *arrays()[2:]]  # only what is born in the profile may be guarded
        assert random_program(seed, offloaded) == expected
    assert calls(p, "gpu")
    for pair in zip(offloaded, plain, strict=True):
        np.testing.assert_array_equal(*pair)
