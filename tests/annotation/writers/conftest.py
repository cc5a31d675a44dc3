import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def new_page(browser):
    """Each page is in a browser profile of its own. Errors and network requests fail the test."""
    faults, contexts = [], []

    def make(**options):
        context = browser.new_context(**options)
        context.on("weberror", lambda fault: faults.append(fault.error))
        context.on("dialog", faults.append)
        context.on("request", lambda r: r.url.startswith(("file:", "blob:")) or faults.append(r))
        contexts.append(context)
        return context.new_page()

    yield make
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def page(new_page):
    return new_page()
