import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright
from visit import Visit

from workspace import Workspace


class Isolated(Workspace):
    """Has a user's cache of its own, so that roofs which anything else has measured cannot change its reports."""

    def offlens(self, *arguments, environment=None, **options):
        own = {"XDG_CACHE_HOME": str(self.folder / "user-cache")}
        return super().offlens(*arguments, environment=own | (environment or {}), **options)


@pytest.fixture
def isolated(tmp_path):
    return Isolated(tmp_path)


@pytest.fixture
def heat(isolated):
    """Holds `heat.offlens`: the example of that name, with sources and roofs, as the first release stored it."""
    shutil.copy(Path(__file__).with_name("format-1.offlens"), isolated.folder / "heat.offlens")
    return isolated


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session: Playwright holds the thread's event loop, which other tests need."""
    assert shutil.which("chromium"), "chromium is not on PATH; run .ci/install-reports"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser):
    """Opens a file with the network off. A request for anything else, or a message on the console, fails the test."""
    context = browser.new_context(offline=True, viewport={"width": 1366, "height": 768})
    context.set_default_timeout(300_000)
    complaints = []
    context.on("request", lambda each: each.url.startswith(("file:", "blob:", "data:")) or complaints.append(each.url))
    context.on("console", lambda message: complaints.append(message.text))
    context.on("weberror", lambda each: complaints.append(str(each.error)))
    yield lambda path, **options: Visit(context.new_page(), path, **options)
    context.close()
    assert not complaints
