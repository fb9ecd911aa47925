"""Headless Chromium, for the tests of HTML pages."""

import pytest
from support import missing, need

_WINDOW_HEIGHT = 720


# While Playwright is open its event loop is running, which would break the tests of notebooks.
@pytest.fixture(scope="package")
def browser():
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        missing("playwright")
    chromium = need("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="package")
def tab(browser):
    """One tab serves all the tests, because opening one takes longer than most of them."""
    tab = browser.new_page()
    tab.set_default_timeout(10_000)
    return tab


@pytest.fixture
def open_html(tab, tmp_path):
    """Returns a function that shows some HTML in a window of some width, and returns the tab.

    The test fails if the page logs anything, asks for any other file, repeats an id, or has a link
    that leads nowhere.
    """
    opened = []
    trouble = []

    def check_request(request):
        if request.url.partition("#")[0] not in opened:
            trouble.append(request.url)

    def open_page(html, width=1280):
        path = tmp_path / f"page-{len(opened)}.html"
        path.write_text(html, "utf-8")
        opened.append(path.as_uri())
        tab.set_viewport_size({"width": width, "height": _WINDOW_HEIGHT})
        tab.goto(path.as_uri())
        ids = tab.evaluate("[...document.querySelectorAll('[id]')].map((e) => '#' + e.id)")
        links = tab.evaluate("[...document.links].map((a) => a.getAttribute('href'))")
        assert len(set(ids)) == len(ids)
        assert set(links) <= set(ids)
        return tab

    listeners = {
        "console": lambda message: trouble.append(message.text),
        "pageerror": lambda error: trouble.append(error),
        "request": check_request,
    }
    for event, listener in listeners.items():
        tab.on(event, listener)
    yield open_page
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert trouble == []


@pytest.fixture
def show(open_html):
    """As `open_html`, for anything that has `to_html`."""
    return lambda result, **window: open_html(result.to_html(), **window)
