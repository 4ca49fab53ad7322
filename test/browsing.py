"""Headless Chromium, which can reach nothing but this machine."""

import re
import shutil
from contextlib import contextmanager

import pytest
from running import started

FLAGS = (
    "--headless",
    "--no-sandbox",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.*",
)


@contextmanager
def chromium(width=1280, height=900):
    webdriver = pytest.importorskip("selenium.webdriver")
    if not shutil.which("chromedriver"):
        pytest.skip("chromedriver is not installed")
    options = webdriver.ChromeOptions()
    for flag in (*FLAGS, f"--window-size={width},{height}"):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
        yield browser


@contextmanager
def serving(*arguments, listen="local:0"):
    """A drive, and the link that it prints. Its port is its own, so that no page of another test finds it."""
    with started("drive", *arguments, "--dashboard", listen) as drive:
        for line in drive.stdout:
            if found := re.match(r"Dashboard: (\S+)", line):
                yield drive, found[1]
                return
        raise AssertionError("no address was printed")
