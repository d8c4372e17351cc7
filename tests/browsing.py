"""Real Chromium, for the console's tests and its benchmark."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
DESKTOP, PHONE = {"width": 1360, "height": 900}, {"width": 390, "height": 800}
_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def chromium():
    with sync_playwright() as driver, driver.chromium.launch(executable_path=CHROMIUM, args=_FLAGS) as browser:
        yield browser


def log_in(page, url, key):
    page.goto(url)
    page.get_by_label("Your key").fill(key)
    page.get_by_role("button", name="Log in").click()


def connected(page):
    """Until clicks reach the server."""
    page.wait_for_function("window.did_handshake === true")
