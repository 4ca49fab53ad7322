"""Headless Chromium, which can reach nothing but this machine."""

import re
import shutil
import socket
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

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


class Relay:
    """A link to the dashboard that can stall, as Wi-Fi does: nothing closes, and nothing passes."""

    def __init__(self, link):
        self._port, self._listener = urlsplit(link).port, socket.create_server(("127.0.0.1", 0))
        self.link = f"http://127.0.0.1:{self._listener.getsockname()[1]}/"
        self.to_car, self.to_page = threading.Event(), threading.Event()  # set while that direction carries
        self._sockets, self._dead = [self._listener], set()
        self.carry()
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.carry()
        for each in self._sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def stall(self):
        self.to_car.clear()
        self.to_page.clear()

    def carry(self):
        self.to_car.set()
        self.to_page.set()

    def carry_only_new_connections(self):
        """As after a change of access point, which loses all that was on its way."""
        self._dead.update(self._sockets)
        self.carry()

    def _accept(self):
        with suppress(OSError):
            while True:
                page, car = self._listener.accept()[0], socket.create_connection(("127.0.0.1", self._port))
                self._sockets += page, car
                for ends in ((page, car, self.to_car), (car, page, self.to_page)):
                    threading.Thread(target=self._pass_on, args=ends, daemon=True).start()

    def _pass_on(self, source, target, carries):
        with suppress(OSError):
            while (data := source.recv(65536)) and carries.wait():
                if source not in self._dead:
                    target.sendall(data)
            if carries.wait() and source not in self._dead:
                target.shutdown(socket.SHUT_WR)
