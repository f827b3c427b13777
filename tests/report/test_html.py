"""What the page holds. Its behaviour is in test_html_browser.py."""

import html
import itertools
import json
import re
import runpy

import pytest
from support.records import apply, comparison, profile, record, transfer

import gpuprof
from gpuprof.model.records import Bandwidth, Ceilings, MemorySample

PROGRAM = """\
import numpy as np
x = np.ones((200, 200))
y = len("é<") + np.exp(x @ x - 200)
z = np.add(
    y,  # the last
    1,
)
"""


@pytest.fixture
def page(tmp_path):
    def render(result, **controls):
        result.save(tmp_path / "page.html", **controls)
        return (tmp_path / "page.html").read_text(encoding="utf-8")

    return render


@pytest.fixture
def real(script):
    path = script(PROGRAM)
    with gpuprof.profile() as p:
        runpy.run_path(str(path))
    return p


def data_of(text):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', text)[1])


def shaded(text):
    """Each shaded piece of the source, with the op that it leads to."""
    applies = data_of(text)["applies"]
    pieces = re.findall(r'<span class="shade\d" data-entry="(\d+)[ \d]*">(.*?)</span>', text)
    return [(applies[int(number)]["name"], html.unescape(piece)) for number, piece in pieces]


def test_each_character_is_shaded_by_the_innermost_op_around_it(real, page):
    assert shaded(page(real)) == [
        ("ones", "np.ones((200, 200))"),
        ("add", 'len("é<") + '),
        ("exp", "np.exp("),
        ("matmul", "x @ x"),
        ("subtract", " - 200"),
        ("exp", ")"),
        ("add", "np.add("),
        ("add", "y,  # the last"),
        ("add", "1,"),
        ("add", ")"),
    ]


@pytest.mark.parametrize(
    "new", ["private = 1\n" + PROGRAM, PROGRAM.replace("exp", "private"), None]
)
def test_a_file_that_changed_or_went_is_not_shown(real, page, tmp_path, new):
    path = tmp_path / "script.py"
    path.write_text(new, encoding="utf-8") if new else path.unlink()
    text = page(real)
    assert "The file has changed" in text
    assert "private" not in text
    assert ("exp", "np.exp(x @ x - 200)") in shaded(text)


def test_shades_follow_the_share_of_the_time(page):
    text = page(profile(*(apply("add", s, line=n) for n, s in enumerate([0.5, 1.5, 5, 93], 1))))
    assert re.findall(r'<span class="shade(\d)" data-entry', text) == ["1", "2", "4", "6"]


def test_the_tables_nest_and_add_up(page):
    applies = apply("add", 1.0), apply("add", 2.0, line=2), apply("exp", 4.0)
    result = profile(*applies, apply("matmul", 3.0, "MatMul"), outside_s=2.0)
    text = page(result)
    assert "<h1>12.0 s.</h1>" in text
    data = data_of(text)
    elementwise = data["classes"][0]
    assert [shown for _, shown in elementwise["cells"][:2]] == ["58.3", "7.00 s"]
    ops = [data["ops"][number] for number in elementwise["children"]]
    assert [(op["name"], op["cells"][1][0], len(op["children"])) for op in ops] == [
        ("exp", 4.0, 1),
        ("add", 3.0, 2),
    ]
    assert [row["name"] for row in data_of(page(result, match="exp"))["applies"]] == ["exp"]


@pytest.mark.parametrize("emulated", [False, True])
def test_a_comparison_opens_with_its_verdict_and_bars_to_one_scale(page, emulated):
    work = {"flops": 1e9, "traffic_bytes": 10**6}
    gpu = record(
        apply("matmul", 0.5, "MatMul", "gpu", **work),
        transfer("GpuFromHost", 0.5, 800, "input"),
        emulated=emulated,
    )
    text = page(comparison(record(apply("matmul", 4.0, "MatMul", **work)), gpu))
    assert re.findall(r'class="bar"[^>]*width: ([\d.]+)%', text) == ["100.0", "25.0"]
    assert ("<h1>No verdict" if emulated else "<h1>GPU 4.0x faster") in text
    assert ("speed-up" in data_of(text)["columns"]) != emulated
    assert ("Roofline, GPU" in text) != emulated


def test_a_dot_at_the_machines_best_lies_on_the_roofs_corner(page):
    run = record(apply("matmul", 1.0, "MatMul", flops=1e11, traffic_bytes=10**10))
    bandwidths = [Bandwidth(working_set_bytes=10**8, bytes_per_s=1e10)]
    run.environment.cpu_ceilings = Ceilings(
        float32_flops_per_s=1e11, float64_flops_per_s=5e10, bandwidths=bandwidths
    )
    text = page(gpuprof.Profile(run))
    corner = re.search(r'<polyline class="roof" points="\S+ (\S+) ', text)[1]
    assert ",".join(re.search(r'<circle cx="(\S+)%" cy="(\S+)%"', text).groups()) == corner


def test_an_estimate_from_a_busy_machine_keeps_its_pictures(page):
    run = record(apply("matmul", 2.0, "MatMul", flops=1e9, traffic_bytes=10**6))
    run.totals.user_s = run.totals.thread_cpu_s = 0.5
    run.totals.queued_s, run.totals.others_cpu_s = 1.5, 3.0
    text = page(gpuprof.estimate(gpuprof.Profile(run)))
    assert data_of(text)["applies"][0]["cells"][0][1] == "500 ms"
    assert "<title>matmul at model.py:1: 500 ms" in text
    assert "Dataflow, CPU run" in text


def test_memory_is_plotted_against_its_axes(page):
    run = record(apply("add", 2.0))
    run.memory_over_time = [
        MemorySample(time_s=time_s, host_bytes=nbytes, device_bytes=0)
        for time_s, nbytes in [(1.0, 4000), (2.0, 1000)]
    ]
    text = page(gpuprof.Profile(run))
    x = re.search(r'<text x="([\d.]+)%"[^>]*>1 s<', text)[1]
    y = re.search(r' y="([\d.]+)%"[^>]*>4 kB<', text)[1]
    assert f" {x},{y} " in re.search(r'class="area cpu" points="(.*?)"', text)[1]
    assert "area gpu" not in text


def test_the_graph_links_costly_ops_through_a_long_chain_of_cheap_ones(page):
    chain = [apply("add", 1e-6, line=n) for n in range(1500)]
    for producer, consumer in itertools.pairwise(chain):
        consumer.producers = (producer.id,)
    chain[0].producers = (chain[-1].id,)  # a loop's next step
    chain[0].time_s = chain[1].time_s = chain[-1].time_s = 1.0
    text = page(profile(*chain), rows=3)
    assert sorted(re.findall(r'<i class="(edge.*?)"', text)) == ["edge", "edge indirect"]


def test_links_of_two_producers_share_no_stretch_of_a_lane(page):
    first, second, third, fourth = (apply("add", 1.0, line=n) for n in range(1, 5))
    second.producers, third.producers, fourth.producers = (first.id,), (second.id,), (second.id,)
    third.producers += (first.id,)
    text = page(profile(first, second, third, fourth))
    links = re.findall(r"grid-row: (\d) / (\d); --lane: (\d)", text)
    assert sorted(links) == [("1", "2", "1"), ("1", "3", "1"), ("2", "3", "2"), ("2", "4", "2")]


def test_users_text_is_never_markup_and_nothing_is_fetched(page):
    evil = '</script><img src=x onerror="alert(1)">'
    names = dict.fromkeys(["source", "file", "function", "fallback", "library_call"], evil)
    run = record(apply(evil, 1.0, evil, flops=1e6, traffic_bytes=8, **names))
    run.name = run.environment.cpu = run.device_error = evil
    for result in gpuprof.Profile(run), comparison(run, run):
        text = page(result)
        assert "<img" not in text
        assert text.count("</script>") == 2
        assert data_of(text)["applies"][0]["source"] == evil
        assert "<script" not in result._repr_html_()
    assert not re.search(r"https?:|src=|href=|@import", page(profile(apply("add", 1.0))))


def test_profiles_with_nothing_in_them(page):
    assert "with no array ops" in page(profile())
    assert "<h1>0 s.</h1>" in page(profile(apply("add", 0.0, calls=0)))
    assert "No verdict" in page(comparison(record(), record()))
    assert "No GPU run: why." in page(comparison(record(), None, no_gpu_reason="why"))


def test_an_estimate_is_labelled_wherever_it_appears(page, real, tmp_path):
    estimated = gpuprof.estimate(real)
    text = page(estimated)
    assert "<h1>ESTIMATE" in text
    assert re.findall(r'class="run-name">(\w+)', text) == ["CPU", "estimate"]
    assert data_of(text)["columns"][:2] == ["CPU", "estimate"]
    assert "Roofline, GPU" not in text
    assert "<summary>Environment" in text
    frame = estimated.to_dataframe()
    assert "gpu_s" not in frame
    assert frame.estimate_s.sum() == pytest.approx(
        sum(a.time_s for a in estimated.estimate.applies)
    )
    estimated.save(tmp_path / "a.md")
    assert (tmp_path / "a.md").read_text(encoding="utf-8").startswith("## ESTIMATE")
