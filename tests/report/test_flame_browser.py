"""The flame graph in headless Chromium, which must be on PATH."""

import shutil

import pytest

import gpuprof

pytestmark = pytest.mark.slow

PROGRAM = """
    import time
    import numpy as np

    def multiply(x):
        return x @ x

    def pause():
        time.sleep(0.1)

    for _ in range(20):
        multiply(np.ones((300, 300)))
    pause()
"""


def test_a_box_leads_to_its_rows_or_else_to_its_source(script, tmp_path):
    from playwright.sync_api import sync_playwright

    gpuprof.run(script(PROGRAM)).save(path := tmp_path / "page.html")
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program).new_page(offline=True)
        page.goto(path.as_uri())
        page.click(".flame-boxes [title^='<module>']")
        assert "matmul" not in page.inner_text("#selected")
        page.click(".flame-boxes [title^=multiply]")
        assert "matmul" in page.inner_text("#selected")
        assert page.inner_text("#source .chosen") == "x @ x"
        page.click(".flame-boxes [title^=pause]")
        assert "time.sleep" in page.inner_text("#source .led-to")
