"""What the census tries, and what NVIDIA's documentation and CuPy's source say should happen.

Each question is Python source, which is also its name in a recording. `inputs.py` defines the
variables. An expectation of None means that nothing is promised, so only hardware can tell.
"""

from typing import NamedTuple


class Call(NamedTuple):
    source: str
    blocks: bool | None  # Once it is warm, does the host wait for work that was queued earlier?
    copies: str | None = ""  # "HtoD", "DtoH", both in that order, or "" for no such copy.
    setup: str = ""  # This runs before each try, on an idle device.


CALLS = [
    # CuPy's own kernels, and CUB's and Thrust's.
    Call("a + a", False),
    Call("a.sum()", False),
    Call("m.sum(axis=0)", False),
    Call("a.argmax()", False),
    Call("a.cumsum()", False),
    Call("cp.sort(a)", False, None),
    Call("cp.argsort(m)", False, None),
    Call("cp.zeros(4096)", False),
    Call("a.copy()", False),
    Call("a[indices]", False),
    Call("graph.launch()", False),
    # Ops that copy, though the program does not say so.
    Call("a[[1, 2, 3]]", False, "HtoD"),
    Call("a[mask]", True, "DtoH"),
    Call("cp.nonzero(mask)", True, "DtoH"),
    Call("cp.unique(a)", True, None),
    Call("cp.bincount(indices)", True, "DtoH"),
    Call("cp.nanmax(a)", True, "DtoH"),
    # Copies. The small host array has 1 KiB, and the others 4 MiB.
    Call("cp.asarray(small_host)", False, "HtoD"),
    Call("cp.asarray(large_host)", False, "HtoD"),
    Call("cp.asarray(np.array(1.0))", False),
    Call("small.set(small_host)", False, "HtoD"),
    Call("large.set(large_host)", None, "HtoD"),
    Call("large.set(pinned_host)", False, "HtoD"),
    Call("a.get()", True, "DtoH"),
    Call("float(a[0])", True, "DtoH"),
    Call("small.get(out=small_host, blocking=False)", True, "DtoH"),
    Call("large.get(out=pinned_host, blocking=False)", False, "DtoH"),
    # cuBLAS, cuFFT and cuRAND.
    Call("m @ m", False, None),
    Call("stack @ stack", False, None),
    Call("x @ x", None, None, setup="x = cp.ones((next(new_sizes),) * 2, 'f')"),
    Call("cp.linalg.inv(stack)", None, None),
    Call("cp.fft.rfft(a)", False, None),
    Call("cp.fft.rfft(x)", None, None, setup="x = a[: next(new_sizes)]"),
    Call("random.standard_normal(4096)", None, None),
    # cuSOLVER. Only svd is known to block, and gpuprof assumes that the others do too.
    Call("cp.linalg.svd(m)", True, None),
    Call("cp.linalg.eigh(m)", None, None),
    Call("cp.linalg.qr(m)", None, None),
    Call("cp.linalg.solve(m, m)", None, None),
    Call("cp.linalg.cholesky(m)", None, None),
    Call("cp.linalg.cholesky(stack)", None, None),
    # The runtime and the driver.
    Call("runtime.malloc(1 << 24)", None),
    Call("runtime.free(pointer)", True, setup="pointer = runtime.malloc(1 << 24)"),
    Call("runtime.hostAlloc(1 << 22, 0)", None),
    Call("runtime.memGetInfo()", None),
    Call("cp.cuda.Event()", False),
    Call("cp.cuda.Stream()", None),
    Call("cp.cuda.Stream.null.synchronize()", True),
    Call("blocking_stream.record().synchronize()", True),
    Call("non_blocking_stream.record().synchronize()", False),
    Call("runtime.deviceSynchronize()", True),
    Call("load_module()", None),
    Call(
        "module.get_function('census_empty')((1,), (1,), ())", None, setup="module = load_module()"
    ),
]


class Mistake(NamedTuple):
    """A call that may fail. Its outcome is a CUDA status, an exception's name, or its result."""

    source: str
    outcome: int | str | None


MISTAKES = [
    Mistake("with held(): runtime.streamQuery(0)", 600),
    Mistake("with held(): runtime.eventQuery(null.record(event).ptr)", 600),
    Mistake("with held(): cp.cuda.get_elapsed_time(finished, null.record(event))", 600),
    Mistake("runtime.eventQuery(unrecorded.ptr)", 0),
    Mistake("cp.cuda.get_elapsed_time(finished, unrecorded)", 400),
    Mistake("cp.cuda.get_elapsed_time(finished, finished_without_timing)", 400),
    Mistake("runtime.setDevice(99)", 101),
    Mistake("module.get_function('absent')", 500),
    Mistake("module.get_function('census_empty')((1,), (2048,), ())", 1),
    Mistake("runtime.malloc(1 << 46)", 2),
    Mistake("cp.empty(1 << 46, 'B')", "OutOfMemoryError"),
    Mistake("runtime.deviceSynchronize()  # after those errors, none of which lasts", "None"),
    Mistake("with capturing() as stream: stream.is_capturing()", "True"),
    Mistake("with capturing() as stream: stream.synchronize()", 900),
    Mistake("with capturing() as stream: runtime.streamQuery(stream.ptr)", 900),
    Mistake("with capturing(): runtime.deviceSynchronize()", 900),
    Mistake("with capturing(): null.is_capturing()", 906),
    Mistake("with capturing(non_blocking=True): null.is_capturing()", "False"),
    Mistake("with capturing() as stream: stream.record().synchronize()", 907),
    Mistake("with capturing(invalidated=True) as stream: stream.is_capturing()", "RuntimeError"),
    Mistake("with capturing(invalidated=True) as stream: stream.end_capture()", 901),
    Mistake("with capturing(): m @ m", "NotImplementedError"),
    Mistake("with capturing(): cp.linalg.cholesky(m)", "NotImplementedError"),
    # These come last, because nothing works in a process after a kernel has failed.
    Mistake("fail_an_assertion()  # the launch itself", "None"),
    Mistake("null.synchronize()  # after a failed kernel", 710),
    Mistake("runtime.deviceSynchronize()  # after a failed kernel", 710),
    Mistake("runtime.malloc(8)  # after a failed kernel", 710),
    Mistake("null.done  # after a failed kernel", "False"),
]

# This one needs a process that has done nothing with CUDA but count its devices.
FORK = Mistake("runtime.malloc(8)  # in a forked child", 3)


class Answer(NamedTuple):
    """A computation on awkward data. `xp` is NumPy, and then CuPy.

    The outcome is the result as text. For a solver, it says only what kind of result that was:
    "rebuilds" if the expression `error` finds that the factors `f` give back the input, else
    "finite" or "not finite". The recording also keeps a solver's values.
    """

    source: str
    outcome: str | None
    error: str = ""


# In `nans`, `ties` and `zeros`, the special values are at SPECIAL_PLACES, in different blocks.
LENGTH, SPECIAL_PLACES = 1 << 16, [1, 512, 5000, 40_000, 65_000]

REDUCTIONS = [
    Answer("nans.argmax()", None),
    Answer("nans.argmin()", None),
    Answer("xp.isnan(nans[nans.argmax()])", "True"),
    Answer("nans.reshape(2, -1).argmax(axis=1)", None),
    Answer("nans.max()", "nan"),
    Answer("nans.min()", "nan"),
    Answer("xp.nanargmax(nans)", None),
    Answer("ties.argmax()", "1"),
    Answer("(-ties).argmin()", "1"),
    Answer("ties.reshape(2, -1).argmax(axis=1)", "[1, 7232]"),
    Answer("zeros.max()", None),
    Answer("(-zeros).min()", None),
    Answer("zeros.argmax()", None),
    Answer("xp.full(1 << 16, -0.0).sum()", None),
    Answer("xp.sort(mixed)", None),
    Answer("xp.argsort(mixed)", None),
    Answer("xp.argsort(nans)[-5:]", None),
    Answer("xp.argsort(ties)[-5:]", str(SPECIAL_PLACES)),
]

SOLVERS = [
    Answer("xp.linalg.svd(deficient)", "rebuilds", "f[0] * f[1] @ f[2] - deficient"),
    Answer("xp.linalg.qr(deficient)", "rebuilds", "f[0] @ f[1] - deficient"),
    Answer("xp.linalg.eigh(deficient)", "rebuilds", "f[1] * f[0] @ f[1].T - deficient"),
    Answer("xp.linalg.eigh(xp.eye(4))", "rebuilds", "f[1] * f[0] @ f[1].T - xp.eye(4)"),
    Answer("xp.linalg.pinv(deficient, 1e-10)", "rebuilds", "deficient @ f @ deficient - deficient"),
    Answer("xp.linalg.inv(singular)", "not finite"),
    Answer("xp.linalg.inv(xp.stack([singular, singular]))", None),
    Answer("xp.linalg.solve(singular, xp.arange(4.0))", "not finite"),
    Answer("xp.linalg.det(singular)", None),
    Answer("xp.linalg.slogdet(singular)", None),
    Answer("xp.linalg.cholesky(indefinite)", None),
    Answer("checked(xp.linalg.inv, singular)", "LinAlgError"),
    Answer("checked(xp.linalg.cholesky, indefinite)", "LinAlgError"),
    # These come last, because an iterative solver may never converge on a NaN.
    Answer("checked(xp.linalg.inv, with_nan)", None),
    Answer("checked(xp.linalg.cholesky, with_nan)", None),
    Answer("checked(xp.linalg.eigh, with_nan)", None),
    Answer("checked(xp.linalg.svd, with_nan)", None),
]
