"""Page faults and frees are charged to the ops that cause them, and profiling changes neither."""

import os
import platform
import resource

import numpy as np
import pytest
from support import cli, only, python
from support.records import apply, profile

import gpuprof
from gpuprof.analysis.tips.memory import KEEP_FREED_MEMORY

on_glibc = pytest.mark.skipif(
    platform.libc_ver()[0] != "glibc" or "asan" in os.environ.get("LD_PRELOAD", ""),
    reason="it is about glibc's heap",
)

# It prints the faults of its loop. Nothing small is kept between steps, which could pin the heap.
TEMPORARIES = """\
import resource, sys
import numpy as np

def step(a, b):
    s = a + b
    d = a - b
    p = s * d
    q = p + s

a, b = np.ones(int(sys.argv[1])), np.ones(int(sys.argv[1]))
before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
for _ in range(20):
    step(a, b)
print(resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before)
"""


def fault_tips(*applies, peak_bytes):
    made = profile(*applies)
    made.totals.peak_host_bytes = peak_bytes
    return [tip for tip in made.advice if tip.kind == "page faults"]


def faulting(line, system_s, **fields):
    fields = {"page_faults": 1000, "fresh_bytes": 4_000_000, "created_bytes": 4_000_000} | fields
    return apply("add", 1.0, line=line, system_s=system_s, **fields)


@on_glibc
@pytest.mark.parametrize("elements", [30_000, 160_000])
def test_a_programs_faults_are_not_hidden_and_its_lines_get_them(tmp_path, elements):
    (path := tmp_path / "steps.py").write_text(TEMPORARIES)
    plain = int(python(path, elements).stdout)
    profiled = int(cli("run", "-o", tmp_path / "saved.json", path, elements).stdout)
    # Where one small block lands can halve or double the count, with or without gpuprof.
    assert plain / 2.1 < profiled < plain * 2.1
    applies = gpuprof.load(tmp_path / "saved.json").applies
    in_step = sum(each.page_faults for each in applies if each.function == "step")
    assert in_step == pytest.approx(profiled, rel=0.05, abs=200)


@on_glibc
def test_the_tips_settings_remove_the_faults(tmp_path):
    (path := tmp_path / "steps.py").write_text(TEMPORARIES)
    cured = int(python(path, 160_000, env=KEEP_FREED_MEMORY).stdout)
    assert 10 * cured < int(python(path, 160_000).stdout)


@on_glibc
def test_faults_go_to_the_op_that_first_touches_the_memory():
    with gpuprof.profile() as recorded:
        untouched = np.empty(40_000_000, "u1")
        before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
        untouched[:] = 1
        faults = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before
    assert only(recorded, "empty").page_faults < 10
    assert 0.2 * faults < only(recorded, "setitem").page_faults <= faults


def test_freeing_an_array_is_part_of_the_op_that_made_it():
    older = np.ones(5_000_000)
    with gpuprof.profile() as recorded:
        freed, kept = older * 2.0, older + 1.0
        del freed, older
    multiply, add = only(recorded, "multiply"), only(recorded, "add")
    assert multiply.free_s > 0 == add.free_s
    assert multiply.time_s == pytest.approx(multiply.first_s + multiply.free_s)
    assert recorded.totals.ops_s == pytest.approx(multiply.time_s + add.time_s)
    del kept


def test_one_tip_names_the_lines_and_has_the_repeated_faults_at_stake():
    lines = faulting(3, 0.2), faulting(7, 0.5, free_s=0.1, page_faults=3000)
    (tip,) = fault_tips(*lines, peak_bytes=2_000_000)
    assert (tip.line, tip.saving_s) == (7, pytest.approx(0.75 * 0.8))
    assert tip.text.startswith("4,000 page faults")
    assert "100% at model.py:7, model.py:3" in tip.text
    assert "MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=" in tip.text


def test_memory_that_is_touched_once_and_kept_gets_no_tip():
    assert not fault_tips(faulting(3, 0.8), peak_bytes=4_000_000)


def test_reading_a_mapped_file_gets_no_tip():
    assert not fault_tips(faulting(3, 0.8, created_bytes=0), peak_bytes=1000)
