"""Operands and random expressions for the tests of `fuse`."""

import random

import numpy as np

from gpuprof.fusion.decorator import fuse

DTYPES = ["bool", "int8", "uint8", "int32", "int64", "uint64", "float32", "float64"]
SPECIALS = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, -1.0]


def function_of(source, library=np):
    return eval(f"lambda {source}", {"np": library})


def sample(shape, dtype="float64", seed=0, specials=0.0):
    generator, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "b":
        return np.asarray(generator.random(shape) < 0.5)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        values = generator.integers(max(limits.min, -9), 10, shape, dtype)
        odd = np.array([limits.min, limits.max], dtype)
    else:
        values, odd = generator.normal(0, 2, shape), SPECIALS
    chosen = generator.random(shape) < specials
    return np.where(chosen, generator.choice(odd, shape), values).astype(dtype)


def assert_numpys(actual, expected, roundings=0, scale=0.0):
    """Exactly NumPy's, unless so many units in the last place are allowed."""
    assert (type(actual), actual.dtype) == (type(expected), expected.dtype)
    assert actual.shape == expected.shape
    long_axes = np.array(expected.shape) > 1
    assert list(np.compress(long_axes, actual.strides)) == list(
        np.compress(long_axes, expected.strides)
    )
    if roundings and expected.dtype.kind == "f":
        tolerance = roundings * float(np.finfo(expected.dtype).eps)
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance * scale)
    else:
        np.testing.assert_array_equal(actual, expected)


@np.errstate(all="ignore")
def check(source, *operands, roundings=0, scale=0.0, cupy=None):
    """With `cupy`, on the device. A fallback is an error under the tests' warning filter."""
    function = function_of(source)
    expected = function(*operands)
    if cupy is None:
        actual = fuse(function)(*operands)
    else:
        result = fuse(function)(*(on_device(cupy, each) for each in operands))
        assert type(result) is cupy.ndarray
        actual = np.ndarray(result.shape, result.dtype, None, 0, result.strides)
        actual[...] = result.get()
        actual = actual if type(expected) is np.ndarray else actual[()]
    assert_numpys(actual, expected, roundings, scale)


def on_device(cupy, array):
    """With the same strides."""
    if type(array) is not np.ndarray:
        return array
    owner = array if array.base is None else array.base
    memory = cupy.asarray(owner.ravel("K")).data + (array.ctypes.data - owner.ctypes.data)
    return cupy.ndarray(array.shape, array.dtype, memory, array.strides)


_UNARY = ["-{}", "abs({})", "~{}", "{} ** 2", "np.sqrt({})", "np.sign({})", "np.isnan({})"]
_UNARY += ["np.floor({})", "np.logical_not({})", "{}.astype('float32')", "np.clip({}, 1, 3)"]
_BINARY = [f"{{}} {sign} {{}}" for sign in ("+", "-", "*", "/", "//", "%", "<", ">=", "==", "&")]
_BINARY += ["{} + {}", "{} * {}", "np.maximum({}, {})", "np.fmin({}, {})", "np.logical_or({}, {})"]
_MATHS = ["np.exp({})", "np.log({})", "np.tanh({})", "np.cos({})", "np.hypot({}, {})"]
_LAYOUTS = [
    lambda make, shape: make(shape),
    lambda make, shape: make(shape[::-1]).T,
    lambda make, shape: make((*shape[:-1], 2 * shape[-1]))[..., ::-2],
    lambda make, shape: make(shape[-1:]),
    lambda make, shape: make((*shape[:-1], 1)),
    lambda make, shape: np.moveaxis(make((shape[-1], *shape[:-1])), 0, -1),
]


def random_case(seed, lengths, with_maths):
    """Return an expression that NumPy accepts, its operands, and the size of its sum's terms."""
    choose = random.Random(seed)
    forms = [*_UNARY, *_BINARY, *_MATHS * with_maths, "np.where({}, {}, {})"]

    def term(depth):
        if not depth:
            return choose.choice("xyz")
        form = choose.choice(forms)
        others = ["s", "2", "0.5", term(0), term(depth - 1), term(depth - 1)]
        return f"({form.format(term(depth - 1), choose.choice(others), choose.choice(others))})"

    def operand(shape):
        dtype = choose.choice([*DTYPES, "float32", "float64"])
        options = dtype, choose.randrange(1000), choose.choice([0, 0.1])
        return choose.choice(_LAYOUTS)(lambda each: sample(each, *options), shape)

    while True:
        shape = (choose.choice(lengths), *choose.choices(lengths[:-1], k=choose.randrange(3)))
        shape = tuple(choose.sample(shape, len(shape)))
        operands = [operand(shape) for _ in "xyz"]
        operands.append(choose.choice([3, 1.5, np.float32(0.25), np.int16(-2), True]))
        text = term(3)
        try:
            with np.errstate(all="ignore"):
                elements = function_of(f"x, y, z, s: {text}")(*operands)
        except (TypeError, OverflowError):
            continue
        # Past 256 KiB, NumPy reuses a temporary, whose layout the result then has.
        if elements.size * 8 < 256 * 1024:
            break
    name = choose.choice([None, None, "sum", "sum", "mean", "max", "min", "prod", "any", "all"])
    if name:
        axis = choose.choice([None, 0, -1, tuple(range(0, elements.ndim, 2))])
        text += f".{name}(axis={axis}, keepdims={choose.random() < 0.3})"
    sizes = np.abs(elements.astype(float))
    scale = sizes[np.isfinite(sizes)].sum() if name in ("sum", "mean") else 0.0
    return f"x, y, z, s: {text}", operands, scale
