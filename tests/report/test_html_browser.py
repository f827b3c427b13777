"""The page in headless Chromium, which must be on PATH. Only local files are opened."""

import shutil

import pytest
from support import WORKLOADS
from support.records import apply, profile

import gpuprof

pytestmark = pytest.mark.slow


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


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a result, or some HTML. The test fails if the page logs anything, or asks for more."""
    path, complaints, pages = tmp_path / "page.html", [], []

    def open_page(result, width=1360, **options):
        path.write_text(result, encoding="utf-8") if isinstance(result, str) else result.save(path)
        page = browser.new_page(viewport={"width": width, "height": 860}, offline=True, **options)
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
    page.keyboard.press("/")
    for key in ["Tab"] * 7 + ["ArrowLeft", "End", "ArrowRight", "ArrowDown", "Enter"]:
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
    page.fill("#filter", "nothing")
    assert page.inner_text("#table tbody") == "No Apply matches."


def test_source_graph_and_roofline_all_lead_to_the_apply(visit, lstm):
    page = visit(lstm)
    assert is_in_view(page, "#source .chosen")
    page.click("#source [data-entry]:text-is('joined.T')")
    assert "joined.T" in page.inner_text("#table .chosen")
    for selector in ".graph g", "circle":
        target = page.locator(selector).last
        target.press("Enter") if selector == ".graph g" else target.dispatch_event("click")
        place = page.inner_text("#table .chosen .note")
        assert f" at {place}: " in target.locator("title").text_content()
        assert is_in_view(page, "#source .chosen")
        assert is_in_view(page, "#table .chosen")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_follows_the_systems_scheme_until_told_otherwise(visit, scheme):
    page = visit(small(), color_scheme=scheme)

    def is_dark():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(colour.removeprefix("rgb(").split(",")[0]) < 128

    assert is_dark() == (scheme == "dark")
    page.click("#theme")
    assert is_dark() == (scheme == "light")


def test_a_phone_needs_no_sideways_scrolling(visit, lstm):
    assert visit(lstm, width=390).evaluate("document.documentElement.scrollWidth") == 390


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
