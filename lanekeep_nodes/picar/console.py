"""The terminal that started the graph: Enter arms the car, and any other key stops it."""

import os
import time
from contextlib import ExitStack
from typing import Any

from lanekeep.data import topics
from lanekeep.picar.terminal import terminal
from lanekeep_nodes.base import LanekeepNode
from lanekeep_nodes.parameters import ConsoleParameters
from lanekeep_nodes.remote import GuardRemote

TICK_S = 0.025


class ConsoleNode(LanekeepNode[ConsoleParameters]):
    def __init__(self) -> None:
        super().__init__("console", ConsoleParameters)
        self._stack, self._guard = ExitStack(), GuardRemote(self)
        self._terminal = self._stack.enter_context(terminal())
        self._remote = "SSH_CONNECTION" in os.environ
        self._begun = self._in_charge = False  # the second: this terminal has armed the car
        self._asked_s, self._reason = 0.0, "disarmed"
        self.subscribe(topics.REASON, self._on_reason)
        if self._terminal:
            self._terminal.take_keys()
            self.every(TICK_S, self._tick)

    def begin(self) -> None:
        self._begun = True
        self._tell()

    def close(self, failed: bool) -> None:
        if self._terminal and self._remote:
            time.sleep(0.1)  # for the last answers, which the shell would otherwise show
        self._stack.close()

    def _tick(self) -> None:
        assert self._terminal, "only then is there a timer"
        keys, now_s = self._terminal.keys(), time.monotonic()
        stalled = self._remote and now_s - self._terminal.answered_s > self.settings.link_timeout_s
        if self._remote and (not stalled or now_s - self._asked_s > 1):
            self._terminal.ask()
            self._asked_s = now_s
        if stalled and self._in_charge:
            self._guard.report_lost()
        if keys.strip(b"\r\n"):
            self._guard.stop()
        elif keys and self._begun and (stalled or now_s - self._guard.lost_s < 1):  # typed while the link hung
            self.get_logger().warning("not armed: this terminal's link does not answer in time")
        elif keys and self._begun:
            self._in_charge = True
            self._guard.arm()

    def _on_reason(self, message: Any) -> None:
        self._reason = message.data
        self._in_charge &= message.data == "none"
        self._tell()

    def _tell(self) -> None:
        if self._begun and self._reason not in ("shutdown", "node failed"):
            arm = "Enter" if self._terminal else "The gamepad's arm button, or the service guard/arm,"
            driving = f"Armed.{' Any other key stops the car.' * bool(self._terminal)}"
            self.get_logger().info(driving if self._reason == "none" else f"Stopped: {self._reason}. {arm} arms it.")


NODE = ConsoleNode
