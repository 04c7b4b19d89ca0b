import shutil

import pytest
from playwright.sync_api import sync_playwright
from visit import Visit


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session: Playwright holds the thread's event loop, which other tests need."""
    assert shutil.which("chromium"), "chromium is not on PATH; run .ci/install-reports"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def _visits(browser, offline):
    context = browser.new_context(offline=offline, viewport={"width": 1366, "height": 768})
    context.set_default_timeout(300_000)
    allowed, complaints = ("file:", "data:") if offline else ("file:", "data:", "http://127.0.0.1:"), []

    def note_message(message):
        if offline or "ERR_CONNECTION_REFUSED" not in message.text:  # a test stops its server
            complaints.append(message.text)

    context.on("request", lambda request: request.url.startswith(allowed) or complaints.append(request.url))
    context.on("console", note_message)
    context.on("weberror", lambda failure: complaints.append(str(failure.error)))
    yield lambda path, **options: Visit(context.new_page(), path, **options)
    context.close()
    assert not complaints


@pytest.fixture
def visit(browser):
    """Opens a file with the network off. A request for anything else, or a message on the console, fails the test."""
    yield from _visits(browser, offline=True)


@pytest.fixture
def visit_served(browser):
    """Opens a page that may also ask a server on this machine."""
    yield from _visits(browser, offline=False)
