"""A real LocalCluster, on loopback."""

import pytest
from support import assert_adds_up, calls, only, python

import gpuprof

CLUSTER = """
    import os, sys
    import numpy as np
    from distributed import Client, LocalCluster
    import gpuprof

    def work(n):
        return float(np.sqrt(np.ones(n)).sum())

    def on(worker, function, *args):
        return client.submit(function, *args, workers=[worker], pure=False).result()

    if __name__ == "__main__":
        cluster = LocalCluster(
            n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address=None,
            scheduler_kwargs={{"dashboard_address": "127.0.0.1:0"}}, processes={processes},
            protocol="tcp://",
        )
        with cluster, Client(cluster) as client:
            exec({steps!r})
"""


def gathered(script, tmp_path, steps, processes=True):
    done = python(script(CLUSTER.format(steps=steps, processes=processes)), cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    return gpuprof.load(tmp_path / "out.json")


@pytest.mark.slow
@pytest.mark.parametrize("processes", [True, False])
def test_one_profile_of_all_workers(script, tmp_path, processes):
    steps = """
on(0, work, 1)
with gpuprof.dask.profile(client) as p:
    assert [on(worker, work, 4) for worker in (0, 1, 1)] == [4] * 3
on(0, work, 1)
p.save("out.json")
assert not {"cupy", "numba"} & set(sys.modules)
def is_clean(dask_worker):
    from gpuprof.capture.recorder import recorder
    return not recorder.tallies and "submit" not in vars(dask_worker.executor)
assert all(client.run(is_clean).values())
"""
    profile = gathered(script, tmp_path, steps, processes)
    own = [x for x in profile.applies if x.function == "work"]  # Dask's messages use arrays too
    assert {x.op: x.calls for x in own} == {"ones": 3, "sqrt": 3, "sum": 3}
    assert (only(profile, "sqrt").source, profile.totals.calls) == ("np.sqrt(np.ones(n))", 3)
    assert profile.totals.ops_s == pytest.approx(sum(x.time_s for x in own), rel=0.01)
    assert_adds_up(profile.totals)
    shares = {each.name: each.totals.calls for each in profile.processes}
    assert shares == ({"worker 0": 1, "worker 1": 2} if processes else {"workers 0, 1": 3})


@pytest.mark.slow
def test_workers_that_come_go_and_die_and_a_block_that_raises(script, tmp_path):
    steps = """
import contextlib, time
with contextlib.suppress(KeyError), gpuprof.dask.profile(client) as p:
    cluster.scale(3)
    client.wait_for_workers(3)
    for worker in range(3):
        on(worker, work, 4)
    addresses = {x["name"]: a for a, x in client.scheduler_info()["workers"].items()}
    client.retire_workers([addresses[0]], close_workers=True)
    os.kill(on(1, os.getpid), 9)
    time.sleep(3)
    raise KeyError
p.save("out.json")
"""
    profile = gathered(script, tmp_path, steps)
    assert only(profile, "sqrt").calls == 2
    assert "1 process that left no profile (worker 1)" in str(profile)


@pytest.mark.slow
@pytest.mark.gpu
def test_workers_offload_and_the_client_never_touches_cuda(script, tmp_path):
    steps = """
with gpuprof.dask.profile(client, device="gpu") as p:
    assert [on(worker, work, 4) for worker in (0, 1)] == [4] * 2
p.save("out.json")
str(p)
assert not {"cupy", "numba"} & set(sys.modules)
"""
    assert calls(gathered(script, tmp_path, steps), "gpu")["sqrt"] == 2


def test_without_dask_the_error_names_the_extra():
    source = "import sys, gpuprof; sys.modules['distributed'] = None\n"
    done = python("-c", source + "with gpuprof.dask.profile(None): pass")
    assert 'needs distributed: pip install ".[dask]"' in done.stderr.splitlines()[-1]
