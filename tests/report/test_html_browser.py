"""The page in headless Chromium, which must be on PATH. Only local files are opened."""

import shutil
from pathlib import Path

import pytest
from support import WORKLOADS, python
from support.records import apply, comparison, profile, record, transfer

import gpuprof
from gpuprof.model import FOR_A_FALLBACK, after_fallback
from gpuprof.model.advice import Advice, Edit

pytestmark = pytest.mark.slow

HEIGHT = 700  # what a laptop's screen of 1366 by 768 leaves for the page
WIDTHS = 360, 500, 1024, 1366
FIND_FAULTS = (Path(__file__).parent / "layout_faults.js").read_text(encoding="utf-8")
SMALL_LSTM = WORKLOADS / "lstm.py", "--size", "small"
DEFINITION = 'def total(x):\n\treturn x.sum()  # <b>"é"</b> &amp;'


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "these tests need Chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


@pytest.fixture(scope="module")
def lstm():
    return gpuprof.run(WORKLOADS / "lstm.py", ["--size", "small"])


@pytest.fixture(scope="module")
def estimate(lstm):
    return gpuprof.estimate(lstm)


@pytest.fixture(scope="module")
def emulated(tmp_path_factory):
    path = tmp_path_factory.mktemp("emulated") / "comparison.json"
    command = "-m", "hostcuda", "-m", "gpuprof", "compare", "--repeat", "1", "-o", path
    done = python(*command, *SMALL_LSTM, cwd=Path(__file__).parents[1])
    assert done.returncode == 0, done.stderr
    result = gpuprof.load(path)
    assert result.gpu.environment.emulated
    return result


@pytest.fixture
def advised():
    """A run with two rewrites, and with names and expressions far longer than a pane is wide."""
    long = " + ".join(f"weights_of_layer_{n}[rows]" for n in range(7))
    names = {"source": long, "function": "forward_" * 12, "flops": 1e9, "traffic_bytes": 10**8}
    run = record(
        apply("linalg.matrix_transpose", 5.0, calls=123_456_789, **names),
        apply("add", 2.0, line=2, file=f"/home/{'model_' * 9}.py", **names),
    )
    edit = Edit(line=1, column=0, end_line=1, end_column=9, old=long, new="total(x)")
    figures = {"saving_s": 1.0, "speed_up": 2.0, "error": 0.0, "program_speed_up": 1.1}
    place = {"file": "/home/model.py", "line": 1, "text": "It makes no temporary arrays."}
    rewrite = Advice(measured=True, edits=(edit,), definitions=(DEFINITION,), **place, **figures)
    run.advice = [rewrite, rewrite]
    return gpuprof.Profile(run)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a result, or some HTML. The test fails if the page logs anything, or asks for more."""
    path, complaints, pages = tmp_path / "page.html", [], []

    def open_page(result, width=1366, **options):
        path.write_text(result, encoding="utf-8") if isinstance(result, str) else result.save(path)
        page = browser.new_page(
            viewport={"width": width, "height": HEIGHT}, offline=True, **options
        )
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("request", lambda each: each.url == path.as_uri() or complaints.append(each.url))
        page.goto(path.as_uri())
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not complaints


def names(page):
    return page.locator("#table tbody button > :first-child").all_inner_texts()


def is_in_view(page, selector):
    target = page.locator(selector).first
    inner = target.bounding_box()
    outer = target.locator("xpath=ancestor::*[@class='scroll']").bounding_box()
    return outer["y"] <= inner["y"] <= outer["y"] + outer["height"] - inner["height"]


def is_in_the_window(page, selector):
    box = page.locator(selector).first.bounding_box()
    return -1 <= box["y"] <= HEIGHT - box["height"] + 1


def small():
    return profile(
        apply("matmul", 5.0, "MatMul"),
        apply("add", 2.0, line=2, calls=9),
        apply("add", 1.0, line=3, calls=90),
        apply("exp", 0.5, line=4, calls=1000),
    )


def test_the_keyboard_drills_from_class_to_op_to_apply(visit):
    page = visit(small())
    assert names(page) == ["MatMul", "matmul", "model.py:1", "Elemwise"]
    for key in ["/", "ArrowDown", "ArrowLeft", "End", "ArrowRight", "ArrowDown", "Enter"]:
        page.keyboard.press(key)
    assert names(page) == ["MatMul", "Elemwise", "add", "model.py:2", "model.py:3", "exp"]
    for key in "ArrowDown", "ArrowDown", "Enter":
        page.keyboard.press(key)
    assert "model.py:3" in page.inner_text("#selected")
    assert page.inner_text("#source .line:has(.chosen) .number") == "3"


def test_sorting_and_filtering(visit):
    page = visit(small())
    page.click("[data-level=ops]")
    page.click("#table tbody tr")
    page.click("#table th:has-text('calls') button")
    assert names(page) == ["exp", "add", "matmul"]
    page.click("#table th:has-text('calls') button")
    assert names(page) == ["matmul", "add", "exp"]
    page.fill("#filter", "ADD")
    assert names(page) == ["add", "add"]
    page.fill("#filter", " :3  elemwise")
    assert page.locator("#table tbody .note").all_inner_texts() == ["model.py:3"]
    page.fill("#filter", "add nothing")
    assert page.inner_text("#table tbody") == "No Apply matches."


@pytest.mark.parametrize(
    "kind", ["lstm", pytest.param("emulated", marks=pytest.mark.emulator), "estimate", "advised"]
)
def test_no_text_is_cut_tiny_or_overprinted_at_any_width(visit, request, kind):
    page = visit(request.getfixturevalue(kind))
    page.evaluate("for (const each of document.querySelectorAll('details')) each.open = true")
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": HEIGHT})
        for level in "classes", "applies":
            page.click(f"[data-level={level}]")
            assert page.evaluate(FIND_FAULTS) == [], (width, level)
        assert page.locator(".dots text").count() > 0


@pytest.mark.parametrize(
    ("style", "fault"),
    [
        ("#table code { white-space: nowrap }", "cut"),
        (".plot text { font-size: 6px }", "tiny"),
        (".graph .note { margin-left: -40px }", "overlap"),
        (".graph { width: 200vw }", "the page scrolls sideways"),
    ],
)
def test_the_measurement_notices_each_kind_of_fault(visit, advised, style, fault):
    page = visit(advised)
    page.add_style_tag(content=style)
    assert any(each.startswith(fault) for each in page.evaluate(FIND_FAULTS))


def test_dots_at_one_place_become_one_that_leads_to_each_of_them(visit):
    work = {"flops": 1e9, "traffic_bytes": 10**8}
    page = visit(profile(apply("add", 1.01, **work), apply("exp", 1.0, line=2, **work)))
    assert page.locator(".dots text").all_text_contents() == ["add at model.py:1 +1"]
    for place in "model.py:2", "model.py:1":
        page.locator("circle").click()
        assert page.inner_text("#table .chosen .note") == place


@pytest.mark.parametrize("width", [500, 1366])
def test_source_graph_and_roofline_all_bring_the_apply_into_the_window(visit, lstm, width):
    page = visit(lstm, width)
    assert is_in_view(page, "#source .chosen")
    for selector in "#source [data-entry]:text-is('joined.T')", ".graph button", "circle", ".link":
        target = page.locator(f"{selector} >> visible=true").last
        target.click()
        assert "chosen" in target.get_attribute("class")
        assert is_in_view(page, "#source .chosen")
        assert is_in_view(page, "#table .chosen")
        assert is_in_the_window(page, "#table .chosen")


def test_the_table_is_one_tab_stop_and_enter_takes_the_first_match(visit, lstm):
    page = visit(lstm)
    page.keyboard.type("/matmul w_out.T\n")
    assert "d_logits @ w_out.T" in page.inner_text("#table .chosen")
    page.click("[data-level=applies]")
    page.keyboard.press("/")
    page.keyboard.press("ArrowDown")
    assert page.locator("#table tbody tr:first-child :focus").count() == 1
    page.keyboard.press("Tab")
    assert page.locator("#table :focus").count() == 0


def with_a_fallback():
    """One op gains, one loses, and the other rows have no speed-up."""
    cpu = record(apply("add", 4.0), apply("exp", 1.0, line=2), apply("log", 1.0, line=3))
    gpu = record(
        apply("add", 1.0, device="gpu"),
        apply("exp", 2.0, device="gpu", line=2),
        apply("log", 1.0, line=3, fallback="CuPy has no where="),
        transfer("HostFromGpu", 0.5, 800, FOR_A_FALLBACK, line=3),
        transfer("GpuFromHost", 0.25, 800, after_fallback("log", "/home/model.py", 3), line=4),
        transfer("GpuFromHost", 0.75, 800, "input"),
    )
    return comparison(cpu, gpu)


def test_rows_with_no_speed_up_come_last_both_ways(visit):
    page = visit(with_a_fallback())
    page.click("[data-level=applies]")
    for first in ["add", "exp"], ["exp", "add"]:
        page.click("#table th:has-text('speed-up') button")
        assert names(page)[:2] == first


def test_a_fallback_leads_to_its_transfers_and_back(visit):
    page = visit(with_a_fallback())
    page.click("details:has-text('Fallbacks') .link")
    assert page.locator("#selected .link").all_inner_texts() == ["HostFromGpu", "GpuFromHost"]
    page.click("#selected .link:text('GpuFromHost')")
    assert page.inner_text("#table .chosen .note") == "model.py:4"
    page.click("#selected .link")
    assert "log(x)" in page.inner_text("#table .chosen")


@pytest.mark.parametrize("width", [500, 1366])
def test_advice_is_on_the_first_screen(visit, advised, width):
    page = visit(advised, width)
    assert is_in_the_window(page, ".advice > p")
    assert is_in_the_window(page, ".copy")


@pytest.mark.parametrize("in_a_notebook", [False, True])
def test_copy_puts_exactly_the_new_code_on_the_clipboard(visit, advised, in_a_notebook):
    page = visit(advised._repr_html_() if in_a_notebook else advised)
    report = page.frame_locator("iframe") if in_a_notebook else page
    page.evaluate("document.body.prepend(document.createElement('textarea'))")
    for index, code in enumerate([DEFINITION, "total(x)"]):
        report.locator(".copy").nth(index).click()
        page.fill("textarea", "")
        page.press("textarea", "ControlOrMeta+V")
        assert page.input_value("textarea") == code


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_follows_the_systems_scheme_until_told_otherwise(visit, scheme):
    page = visit(small(), color_scheme=scheme)

    def is_dark():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(colour.removeprefix("rgb(").split(",")[0]) < 128

    assert is_dark() == (scheme == "dark")
    page.click("#theme")
    assert is_dark() == (scheme == "light")


def test_users_text_is_shown_as_it_is(visit):
    evil = "</script><img src=x onerror=console.log(1)>"
    page = visit(profile(apply(evil, 1.0, evil, source=evil)))
    assert names(page)[:2] == [evil, evil]
    assert page.locator("img").count() == 0


def test_only_a_page_of_10000_applies_is_built_and_the_last_can_be_reached(visit):
    page = visit(profile(*(apply("add", 1 / line, line=line) for line in range(1, 10_001))))
    page.click("[data-level=applies]")
    assert len(names(page)) == 100
    page.click("#table .more")
    assert len(names(page)) == 200
    page.locator("#source [data-entry]").last.dispatch_event("click")
    assert "model.py:10000" in page.inner_text("#table .chosen")
    page.fill("#filter", "model.py:7777")
    page.click("#table tbody tr")
    assert is_in_view(page, "#source .chosen")


def test_it_works_inside_a_notebooks_page(visit):
    frame = visit(small()._repr_html_()).frame_locator("iframe")
    frame.locator("[data-level=applies]").click()
    assert names(frame) == ["matmul", "add", "add", "exp"]
