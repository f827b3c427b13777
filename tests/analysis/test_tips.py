"""Tips: each kind appears for its fault, at its line, and not for the mended program."""

import json
import runpy
import textwrap

import numpy as np
import pytest
from support.records import apply, comparison, loop, parts, record, section, transfer, words

import gpuprof
from gpuprof.analysis import tips
from gpuprof.model import FOR_A_FALLBACK, FROM_DEVICE, TO_DEVICE

# The fault, its line, and the same work done well.
FAULTS = {
    "element loop": (
        "a = np.ones(5000)\nfor i in range(5000):\n    a[i] = a[i] * 2",
        2,
        "a, b = np.ones((2000, 999)), np.ones(2000)\nfor i in range(2000):\n    b[i] = a[i].max()",
    ),
    "tiny ops": (
        "a = np.ones(3)\nfor i in range(2000):\n    a = np.sin(a) + 1",
        2,
        "a = np.ones(3000)\nfor i in range(2000):\n    a = np.sin(a) + 1",
    ),
    "growing array": (
        "a = np.ones(1)\nfor i in range(300):\n    a = np.append(a, np.ones(100))",
        3,
        "a = np.ones(99)\nfor i in range(300):\n    a = np.append(a[1:], i)",
    ),
    "float64": (
        "a = np.ones((500, 500), np.float32)\nb = np.exp(a * np.ones(500))",
        2,
        "a = np.ones((500, 500), np.float32)\nb = np.exp(a.astype(np.float64))",
    ),
    "no BLAS": (
        "a = np.ones((200, 200), int)\na @ a",
        2,
        "a = np.ones((200, 200))\na.T @ a[:, :100]",
    ),
    "no BLAS, einsum": (
        "a = np.ones((200, 200))\nnp.einsum('ij,jk->ik', a, a)",
        2,
        "a = np.ones((200, 200))\nnp.einsum('ij,ij->i', a, a)",
    ),
    "no BLAS, gaps": (
        "a = np.ones((600, 600))\na[::2, ::2] @ a[:300]",
        2,
        "a = np.ones((600, 600))\na[::2, :300] @ a[:300]",
    ),
    "strided": (
        "a = np.ones((4000, 200))\nfor i in range(200):\n    a[:, i].sum()",
        3,
        "a = np.ones((200, 4000))\nfor i in range(200):\n    a[i].sum()",
    ),
    "strided, mixed orders": (
        "a = np.ones((999, 999))\na + a.T",
        2,
        "a = np.ones((999, 999))\na.T + a.T",
    ),
}


def found_in(script, code, name):
    """Every Apply is given an equal share of the run, so that no clock decides."""
    path = script(f"def f(np):\n{textwrap.indent(code, '    ')}\n", name)
    f = runpy.run_path(str(path))["f"]
    with gpuprof.profile() as profile:
        f(np)
    made = profile.record
    for each in (*made.applies, *(part for one in made.loops for part in one.parts)):
        each.time_s = 1.0
    made.totals = gpuprof.Totals(wall_s=len(made.applies))
    return [(tip.kind, tip.line - 1) for tip in tips.find(made)]


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_gets_its_tip_and_its_remedy_gets_none(script, name):
    fault, line, mended = FAULTS[name]
    assert found_in(script, fault, "fault.py") == [(name.partition(",")[0], line)]
    assert found_in(script, mended, "mended.py") == []


def gpu_run():
    tiny = apply("add", 2.0, device="gpu", line=3, calls=1000, launch_s=1.5)
    download = transfer(FROM_DEVICE, 3.0, 8000, "float()", line=4)
    download.calls = 1000
    wait = apply("synchronize", 0.5, "Wait", "gpu", line=5, calls=1000)
    once = transfer(TO_DEVICE, 1.0, 10**9, "made on the host", line=6)
    fallback = apply("polyfit", 0.25, line=9, fallback="it has no GPU version")
    dragged = transfer(FROM_DEVICE, 0.75, 10**6, FOR_A_FALLBACK, line=9)
    slight = transfer(TO_DEVICE, 0.05, 8000, "made on the host", line=7)
    slight.calls = 1000
    made = record(tiny, download, wait, once, fallback, dragged, slight, outside_s=2.45)
    inside = parts(tiny, download, wait, once, slight)
    made.loops = [loop(1, 1, 0.0, inside), loop(2, 1000, 0.0, inside)]
    return made


def test_gpu_tips_are_ranked_by_the_time_at_stake_and_none_is_under_1_percent():
    assert [(tip.kind, tip.line, tip.saving_s, tip.measured) for tip in tips.find(gpu_run())] == [
        ("transfer in a loop", 4, 3.0, False),
        ("launch-bound", 2, 1.5, False),
        ("fallback", 9, 1.0, False),
        ("wait in a loop", 5, 0.5, False),
    ]


def test_reports_end_with_the_tips():
    profile = gpuprof.Profile(gpu_run())
    shown = words(section(profile.summary(rows=1), "Tips"))
    assert "model.py:4 3.00 s (30%) 1,000 downloads inside `for row in rows:`" in shown
    assert shown.endswith("... 3 more tips")
    assert "downloads inside" not in profile.summary(match="polyfit")
    both = comparison(record(apply("add", 1.0)), gpu_run())
    assert both.summary().split("\n\n")[-2].startswith("Tips, GPU run")


def test_tips_are_saved_and_a_merge_works_them_out_again(tmp_path):
    gpuprof.Profile(gpu_run()).save(path := tmp_path / "run.json")
    first = json.loads(path.read_text())["advice"][0]
    assert (first["file"], first["line"]) == ("/home/model.py", 4)
    assert (first["saving_s"], first["measured"]) == (3.0, False)
    assert len(gpuprof.load(path).advice) == 4
    assert gpuprof.load(path, path).advice[0].saving_s == 6.0


@pytest.mark.gpu
def test_a_transfer_in_a_real_loop():
    import cupy

    values = cupy.arange(10.0)
    with gpuprof.profile() as profile:
        for _ in range(50):
            values.get()
    made = profile.record
    made.totals = gpuprof.Totals(wall_s=sum(each.time_s for each in made.applies))
    assert "50 downloads inside `for _ in range(50)`" in tips.find(made)[0].text
