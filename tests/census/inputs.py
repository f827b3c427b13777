"""The variables that the questions use, and the kernels behind them."""

import contextlib
import ctypes
import functools
import itertools

import cupy as cp
import cupyx
import numpy as np
from cupy.cuda import runtime

from .questions import LENGTH, SPECIAL_PLACES

_SPIN = """
extern "C" __global__ void census_spin(volatile int* flags, long long cycles) {
    long long end = clock64() + cycles;
    while (!flags[0]) {
        if (clock64() > end) {
            flags[1] = 1;
            return;
        }
        __nanosleep(100000);
    }
}
"""
_RELEASED, _RAN_OUT = 0, 1
_EMPTY = 'extern "C" __global__ void census_empty() {}'
_FAILING = 'extern "C" __global__ void census_failing(int zero) { assert(zero); }'


class Spin:
    """A kernel that keeps the default stream busy until the host releases it, or time runs out.

    A host that waits for the stream cannot release it. So running out is the sign of blocking.
    """

    def __init__(self):
        self._address = runtime.hostAlloc(8, runtime.hostAllocMapped)
        self._flags = (ctypes.c_int * 2).from_address(self._address)
        self._kernel = cp.RawKernel(_SPIN, "census_spin")
        kilohertz = runtime.deviceGetAttribute(runtime.cudaDevAttrClockRate, runtime.getDevice())
        self._cycles_per_s = 1000 * kilohertz
        with self.running(0):  # This compiles and loads it.
            pass

    @contextlib.contextmanager
    def running(self, limit_s):
        self._flags[:] = [0, 0]
        cycles = np.int64(limit_s * self._cycles_per_s)
        self._kernel((1,), (1,), (np.uintp(self._address), cycles))
        try:
            yield
        finally:
            self._flags[_RELEASED] = 1
            runtime.deviceSynchronize()

    @property
    def ran_out(self):
        return bool(self._flags[_RAN_OUT])


def _module_loader():
    """Return a function that loads a compiled module afresh, as a kernel's first use does."""
    image, _ = cp.cuda.compiler.compile_using_nvrtc(_EMPTY, cache_in_memory=True)
    loaded = []  # Unloading may block too, so none is dropped.

    def load_module():
        loaded.append(cp.cuda.Module())
        loaded[-1].load(image)
        return loaded[-1]

    return load_module


def _positive_definite(*shape):
    x = np.random.default_rng(0).random(shape)
    return x @ x.swapaxes(-1, -2) + np.eye(shape[-1])


def for_calls():
    """No kernel or library runs here, so that each call's first try is really cold."""
    cp.empty(1 << 26, "B")  # The pool keeps this, so that no op has to call cudaMalloc.
    values = np.random.default_rng(0).random(4096, "f")
    small_host, large_host = np.ones(1 << 10, "B"), np.ones(1 << 22, "B")
    pinned_host = cupyx.zeros_like_pinned(large_host)
    small = cp.asarray(small_host)
    with cp.cuda.Stream() as stream:
        stream.begin_capture()
        small.data.memset_async(1, 8)
        graph = stream.end_capture()
    return {
        "cp": cp,
        "np": np,
        "runtime": runtime,
        "a": cp.asarray(values),
        "mask": cp.asarray(values > 0.5),
        "indices": cp.asarray(np.arange(100) % 7),
        "m": cp.asarray(_positive_definite(128, 128)),
        "stack": cp.asarray(_positive_definite(8, 16, 16)),
        "small": small,
        "large": cp.empty(large_host.shape, "B"),
        "small_host": small_host,
        "large_host": large_host,
        "pinned_host": pinned_host,
        "graph": graph,
        "random": cp.random,
        "new_sizes": itertools.cycle([24, 70, 130, 200, 260, 384, 520, 700]),
        "blocking_stream": cp.cuda.Stream(),
        "non_blocking_stream": cp.cuda.Stream(non_blocking=True),
        "load_module": _module_loader(),
    }


def _finished_event(**options):
    event = cp.cuda.Event(**options)
    event.record()
    event.synchronize()
    return event


@contextlib.contextmanager
def _capturing(non_blocking=False, invalidated=False):
    with cp.cuda.Stream(non_blocking=non_blocking) as stream:
        stream.begin_capture()
        try:
            if invalidated:
                with contextlib.suppress(runtime.CUDARuntimeError):
                    stream.synchronize()
            yield stream
        finally:
            with contextlib.suppress(runtime.CUDARuntimeError):  # The capture may be broken.
                stream.end_capture()


def for_mistakes():
    m = cp.asarray(_positive_definite(8, 8))
    m @ m, cp.linalg.cholesky(m)  # A library could not even start during a capture.
    failing = cp.RawKernel(_FAILING, "census_failing")
    failing.compile()
    return {
        "cp": cp,
        "runtime": runtime,
        "m": m,
        "null": cp.cuda.Stream.null,
        "held": functools.partial(Spin().running, 2.0),
        "capturing": _capturing,
        "finished": _finished_event(),
        "finished_without_timing": _finished_event(disable_timing=True),
        "event": cp.cuda.Event(),
        "unrecorded": cp.cuda.Event(),
        "module": _module_loader()(),
        "fail_an_assertion": lambda: failing((1,), (1,), (np.int32(0),)),
    }


def _checked(solver, matrix):
    """CuPy reads a solver's status only if it is asked to."""
    with cupyx.errstate(linalg="raise"):
        return solver(matrix)


def for_answers(xp):
    def with_special(values):
        x = -1.0 - np.arange(LENGTH)[::-1] % 1000
        x[SPECIAL_PLACES] = values
        return x

    factor = np.array([[1.0, 2], [3, 5], [7, 1], [2, 2]])
    arrays = {
        "nans": with_special(np.nan),
        "ties": with_special(5.0),
        "zeros": with_special([-0.0, 0.0, -0.0, 0.0, -0.0]),
        "mixed": np.array([0.0, np.nan, -0.0, np.inf, 0.0, -np.nan, -np.inf, -0.0]),
        "deficient": factor @ factor.T,
        "singular": np.ones((4, 4)),  # Its pivots are exactly zero, however it is rounded.
        "indefinite": np.diag([4.0, -1.0, 9.0, 1.0]),
        "with_nan": np.diag([4.0, np.nan, 9.0, 1.0]) + 0.5,
    }
    return {"xp": xp, "checked": _checked} | {name: xp.asarray(x) for name, x in arrays.items()}
