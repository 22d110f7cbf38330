import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.dashboard.town import FRESH, settle
from tests.service.hosting import Hosted

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-gpu"]


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    """A service that holds the town. Tests only read it."""
    with Hosted(tmp_path_factory.mktemp("town"), publish_every="1h", **FRESH) as service:
        yield settle(service)


@pytest.fixture
def service(tmp_path):
    with Hosted(tmp_path, publish_every="1h") as hosted:
        yield hosted


# While Playwright is open its event loop runs in this thread, which would break other modules' async tests.
@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no chromium on PATH: apt install chromium")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_QUIET)


@pytest.fixture
def page(browser):
    """A tab. Its test fails if a script throws, breaks the security policy, or calls any other host."""
    faults = []
    with browser.new_context(viewport={"width": 1360, "height": 900}) as context:
        tab = context.new_page()
        tab.on("pageerror", lambda error: faults.append(error.stack))
        tab.on("console", lambda line: "Failed to load" in line.text or faults.append(line.text))
        tab.on("request", lambda sent: sent.url.startswith("http://127.0.0.1:") or faults.append(sent.url))
        yield tab
    assert not faults
