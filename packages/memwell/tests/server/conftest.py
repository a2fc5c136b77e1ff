import os
import shutil

import pytest
from server_helpers import Served


@pytest.fixture
def server(sqlite_url):
    with Served(sqlite_url) as served:
        yield served


@pytest.fixture
def token(server):
    return server.token("alice")


@pytest.fixture(scope="module")
def browser():
    if not (
        path := shutil.which("chromium")
        or shutil.which("chromium-browser")
        or shutil.which("google-chrome")
    ):
        reason = "Chromium is not installed: `chromium` was not found"
        pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        # Chromium would otherwise look up its maker's hosts.
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        window = playwright.chromium.launch(
            executable_path=path, args=[only_loopback]
        ).new_context()
        window.set_default_timeout(60_000)
        window.new_page()  # keeps the window open: opening one costs more than most tests
        yield window


@pytest.fixture
def page(browser):
    browser.clear_cookies()
    with browser.new_page() as opened:
        yield opened
