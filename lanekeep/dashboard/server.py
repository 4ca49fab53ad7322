"""Serves the page, and two WebSockets to it: /control is small and quick, and /view has the pictures.

Each connection has a thread, and gets an answer only when it asks. So a slow viewer gets fewer frames, and nothing
queues for it or waits on it.
"""

import base64
import hashlib
import json
import logging
import threading
import time
from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from importlib.resources import files
from typing import Any, Protocol

from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode
from websockets.http11 import Request, Response
from websockets.sync.server import Server, ServerConnection, serve

from lanekeep.dashboard.access import Access, Address
from lanekeep.dashboard.wheel import Action, Input, Wheel
from lanekeep.errors import LanekeepError
from lanekeep.files import shipped

MAX_MESSAGE_BYTES = 512
MAX_CONNECTIONS = 32
CONTROL_GAP_S, VIEW_GAP_S = 0.025, 0.065  # the least between two answers
WATCHING_S = 3.0  # after a page last asked for a view


class Vehicle(Protocol):
    """The graph. The server's threads call these."""

    def view(self, saliency: bool, known: int) -> dict[str, Any]: ...

    def steer(self, wanted: Input) -> None: ...

    def act(self, action: Action, tell: Callable[[str], None]) -> None:
        """`tell` gets what the page should show. For a stop, it is called only once the guard has stopped the car."""

    def abandoned(self, on_purpose: bool) -> None: ...


def _page() -> tuple[str, str]:
    """As one file, and the policy that lets only its own script run."""
    html, style, script = (
        files(__package__).joinpath(f"page.{end}").read_text("utf-8") for end in ("html", "css", "js")
    )
    style = shipped("config/report.css").read_text(encoding="utf-8") + style
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; img-src data:; "
    html = html.replace("<style></style>", f"<style>{style}</style>").replace(
        "<script></script>", f"<script>{script}</script>"
    )
    return html, f"{policy}connect-src 'self'; frame-ancestors 'none'"


class Dashboard:
    def __init__(self, address: Address, vehicle: Vehicle, arming_takes_control: bool) -> None:
        self._vehicle, self._arming_takes_control = vehicle, arming_takes_control
        self._access, self._wheel, self._lock = Access(address.host), Wheel(), threading.Lock()
        self._html, self._policy = _page()
        self._connections: set[ServerConnection] = set()
        self._viewed_s, self._stopped_s = -WATCHING_S, 0.0
        self._server = self._listen(address)
        self.links = self._access.links(self._server.socket.getsockname()[1])
        self.has_token = bool(self._access.token)
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    @property
    def watched(self) -> bool:
        return time.monotonic() - self._viewed_s < WATCHING_S

    def tick(self) -> None:
        with self._lock:
            if self._wheel.expired(time.monotonic()):
                self._vehicle.abandoned(on_purpose=False)

    def close(self) -> None:
        """A page that does not answer must not hold up the end, so nobody waits for it."""
        threading.Thread(target=self._server.shutdown, daemon=True).start()

    def _listen(self, address: Address) -> Server:
        quiet = logging.Logger(__name__, logging.CRITICAL)
        limits: dict[str, Any] = {
            "max_size": MAX_MESSAGE_BYTES,
            "max_queue": 2,
            "compression": None,
            "close_timeout": 1,
        }
        for port in address.ports:
            try:
                return serve(self._serve, address.host, port, process_request=self._admit, logger=quiet, **limits)
            except OSError as error:
                cause = error.strerror
        raise LanekeepError(f"the dashboard cannot listen on {address.host}:{address.ports[0]}: {cause}")

    def _admit(self, connection: ServerConnection, request: Request) -> Response | None:
        headers, path = request.headers, request.path.partition("?")[0]
        if refusal := self._access.refusal(request.path, headers.get_all("Host"), headers.get_all("Origin")):
            return connection.respond(HTTPStatus.FORBIDDEN, refusal)
        if path in ("/control", "/view"):
            full = len(self._connections) >= MAX_CONNECTIONS
            return connection.respond(HTTPStatus.SERVICE_UNAVAILABLE, "Too many pages are open.") if full else None
        if path != "/":
            return connection.respond(HTTPStatus.NOT_FOUND, "The dashboard is at /.")
        response = connection.respond(HTTPStatus.OK, self._html)
        del response.headers["Content-Type"]
        response.headers.update({"Content-Type": "text/html; charset=utf-8", "Content-Security-Policy": self._policy})
        response.headers.update({"Referrer-Policy": "no-referrer", "Cache-Control": "no-store"})
        return response

    def _serve(self, page: ServerConnection) -> None:
        self._connections.add(page)
        refusal = ""
        try:
            self._control(page) if page.request and page.request.path.startswith("/control") else self._view(page)
        except ConnectionClosed:
            pass
        except LanekeepError as error:
            refusal = str(error).encode("ascii", "replace").decode()[:120]
        finally:
            self._connections.discard(page)
            with self._lock:
                if self._wheel.release(page):
                    self._vehicle.abandoned(on_purpose=False)
        page.close(CloseCode.POLICY_VIOLATION if refusal else CloseCode.NORMAL_CLOSURE, refusal)

    def _view(self, page: ServerConnection) -> None:
        known = -1
        for message in page:
            if message not in ("view", "saliency"):
                raise LanekeepError("a page asks for view or saliency")
            self._viewed_s = time.monotonic()
            view = self._vehicle.view(message == "saliency", known)
            known = view["version"]
            page.send(json.dumps(view, allow_nan=False))
            time.sleep(VIEW_GAP_S)

    def _control(self, page: ServerConnection) -> None:
        asked_s, notes, confirmed = time.monotonic(), list[str](), 0

        def confirm(press: int, _answer: str) -> None:
            nonlocal confirmed
            confirmed = max(confirmed, press)

        for message in page:
            wanted = Input.parse(message.encode() if isinstance(message, str) else message, "the message")
            with self._lock:
                if wanted.action == "stop":
                    self._stopped_s = time.monotonic()
                    self._vehicle.act("stop", partial(confirm, wanted.press))
                elif wanted.action == "arm" and asked_s < self._stopped_s:  # it may have been held up on its way
                    notes.append("Not armed, since Stop was pressed meanwhile.")
                elif wanted.action:
                    self._act(page, wanted.action, notes.append)
                if self._wheel.hear(page, asked_s, time.monotonic()):
                    self._vehicle.steer(wanted)
            time.sleep(CONTROL_GAP_S)
            holder, asked_s = self._wheel.holder, time.monotonic()
            wheel = "free" if holder is None else "yours" if holder is page else "taken"
            page.send(json.dumps({"wheel": wheel, "note": notes.pop(0) if notes else "", "confirmed": confirmed}))

    def _act(self, page: ServerConnection, action: Action, tell: Callable[[str], None]) -> None:
        if self._wheel.holder not in (None, page):
            tell("Another page is in control. You can only stop the car.")
        elif action == "take":
            self._wheel.take(page, time.monotonic())
        elif action == "release":
            if self._wheel.release(page):
                self._vehicle.abandoned(on_purpose=True)
        elif action == "arm" and self._arming_takes_control and self._wheel.holder is None:
            tell("Take control first, so that the car stops if this page goes away.")
        else:
            self._vehicle.act(action, tell)
