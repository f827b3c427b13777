"""Every copy between host and device is a row, however well it is hidden."""

import contextlib
import pickle

import hostcuda
import numpy as np
import pytest
from support import Stopwatch, assert_between, calls, moved, only

import gpuprof

pytestmark = pytest.mark.gpu

UP, DOWN = "GpuFromHost", "HostFromGpu"

# Source -> direction, bytes (None: CuPy's own business), host memory, cause.
CASES = {
    "cp.asarray(host)": (UP, 800, "pageable", "asarray"),
    "cp.array([1.0, 2.0])": (UP, 16, "pageable", "array"),
    "cp.asarray(pinned)": (UP, 800, "pinned", "asarray"),
    "a.set(host)": (UP, 800, "pageable", "set"),
    "a.set(pinned)": (UP, 800, "pinned", "set"),
    "a.get()": (DOWN, 800, "pageable", "get"),
    "a.get(out=pinned)": (DOWN, 800, "pinned", "get"),
    "every_other.get()": (DOWN, 400, "pageable", "get"),
    "cp.asnumpy(a)": (DOWN, 800, "pageable", "asnumpy"),
    "float(scalar)": (DOWN, 8, "pageable", "float()"),
    "int(scalar)": (DOWN, 8, "pageable", "int()"),
    "scalar.item()": (DOWN, 8, "pageable", "item"),
    "if scalar > 0: pass": (DOWN, 1, "pageable", "a truth test"),
    "print(a)": (DOWN, 800, "pageable", "printing"),
    "repr(a)": (DOWN, 800, "pageable", "printing"),
    "f'{scalar:.2f}'": (DOWN, 8, "pageable", "printing"),
    "a.tolist()": (DOWN, 800, "pageable", "tolist"),
    "pickle.dumps(a)": (DOWN, 800, "pageable", "pickle"),
    "pickle.loads(pickled)": (UP, 800, "pageable", "array"),
    "host[0] = scalar": (DOWN, 8, "pageable", "float()"),
    "a[mask]": (DOWN, None, "pageable", "mask indexing"),
    "a[mask] = 1": (DOWN, None, "pageable", "mask indexing"),
    "a[[1, 2, 3]]": (UP, 24, "pageable", "a host index or value"),
    "a[np.arange(5)]": (UP, 40, "pageable", "a host index or value"),
    "cp.nonzero(mask)": (DOWN, None, "pageable", "inside nonzero"),
    "cp.unique(a)": (DOWN, None, "pageable", "inside unique"),
    "a.data.copy_from_host(address, 80)": (UP, 80, "pageable", "an explicit copy"),
    "a.data.copy_to_host_async(address, 80)": (DOWN, 80, "pageable", "an explicit copy"),
    "cp.cuda.runtime.memcpy(address, a.data.ptr, 24, 4)": (
        DOWN,
        24,
        "pageable",
        "an explicit copy",
    ),
}


@pytest.mark.parametrize("sync", [True, False])
@pytest.mark.parametrize("source", CASES)
def test_a_copy_is_a_row_with_the_ledgers_bytes(source, sync, cp):
    import cupyx

    a, host = cp.arange(100.0), np.ones(100)
    names = {"np": np, "cp": cp, "pickle": pickle, "a": a, "scalar": a[3], "every_other": a[::2]}
    names |= {"mask": a > 50, "host": host, "address": host.ctypes.data}
    names["pickled"] = pickle.dumps(a)
    names["pinned"] = cupyx.zeros_pinned(100)
    cp.cuda.Device().synchronize()
    ledger = hostcuda.record() if hostcuda.installed() else contextlib.nullcontext()
    with ledger as copies, gpuprof.profile(sync=sync) as p:
        exec(source, names)
    op, nbytes, memory, cause = CASES[source]
    (row,) = (apply for apply in p.applies if apply.device == "transfer")
    assert (row.op, row.memory, row.cause, row.line) == (op, memory, cause, 1)
    assert row.bytes == (nbytes or row.bytes) > 0
    assert row.time_s > 0
    if copies is not None:
        for kind, name in ("htod", UP), ("dtoh", DOWN):
            assert moved(p, name) == sum(copy.nbytes for copy in copies if copy.kind == kind)
        assert row.calls == sum(copy.kind in ("htod", "dtoh") for copy in copies)


def test_a_plain_copy_is_not_also_an_op(cp):
    host = np.ones(8)
    with gpuprof.profile() as p:
        cp.asarray(host).get()
    assert calls(p) == {UP: 1, DOWN: 1}
    assert "64 B pageable, asarray" in str(p)
    assert "B/s" in str(p)


@pytest.mark.emulator
def test_a_hidden_copys_time_is_not_its_ops(cp, monkeypatch):
    a, index = cp.ones(10), np.zeros(12_500, int)
    with gpuprof.profile():
        a[index]
    monkeypatch.setattr(hostcuda.settings, "bandwidth", 1e6)
    with gpuprof.profile() as p, Stopwatch() as call:
        a[index]
    copy_s = index.nbytes / 1e6
    assert_between(copy_s, only(p, UP).time_s, call.seconds)
    assert_between(0, only(p, "getitem").time_s, call.seconds - copy_s)
