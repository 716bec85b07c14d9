"""Open a page in a browser with no network."""

import os
import shutil
from contextlib import contextmanager

import pytest

PATIENCE = 180_000  # ms; WebGL runs in software


@contextmanager
def opened(path):
    """Yield the page, and fail on any console error, dialog or request."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not (chromium or os.environ.get("RIEM_LFD_REQUIRE_BROWSER")):
        pytest.skip("Chromium is not installed")
    assert chromium, "Chromium is not installed"
    from playwright.sync_api import sync_playwright

    problems = []
    with sync_playwright() as playwright:
        flags = ["--host-resolver-rules=MAP * ~NOTFOUND", "--enable-unsafe-swiftshader"]
        browser = playwright.chromium.launch(executable_path=chromium, args=flags, timeout=PATIENCE)
        page = browser.new_page(offline=True, viewport={"width": 1366, "height": 768})
        page.set_default_timeout(PATIENCE)
        page.on("console", lambda message: message.type == "error" and problems.append(message))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("dialog", lambda dialog: (problems.append(dialog), dialog.dismiss()))
        page.on("request", lambda ask: ask.url == path.as_uri() or problems.append(ask))
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-drawn]")
        yield page
        browser.close()
    assert problems == []
