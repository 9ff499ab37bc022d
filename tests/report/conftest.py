import shutil
from contextlib import contextmanager

import pytest

FLAGS = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS.split())


@pytest.fixture
def opened(browser):
    """On a phone's screen. On leaving, it checks for errors, requests, live markup and sideways scrolling."""

    @contextmanager
    def open_page(path):
        page, faults, address = browser.new_page(viewport={"width": 390, "height": 800}), [], path.resolve().as_uri()
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda request: request.url != address and faults.append(request.url))
        page.goto(address)
        yield page
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true); draw()")
        assert page.locator(".figure").count() == page.locator(".figure.js-plotly-plot").count() > 0
        assert (faults, page.locator("body img, body b").count()) == ([], 0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        page.close()

    return open_page
