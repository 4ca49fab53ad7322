"""A gamepad or wheel: it arms and stops the car, and as the expert gives its latest input under each frame's stamp."""

import math
import time
from collections.abc import Sequence
from typing import Any

from lanekeep.data import topics
from lanekeep.driving.human import BROWSER, Gamepad
from lanekeep.driving.records import Command
from lanekeep.errors import LanekeepError
from lanekeep.picar.joystick import Joystick
from lanekeep_nodes.bare import CarFittedNode
from lanekeep_nodes.base import BadMessageError
from lanekeep_nodes.parameters import HumanParameters
from lanekeep_nodes.remote import GuardRemote

TICK_S = 0.025


class HumanNode(CarFittedNode[HumanParameters]):
    SECTION = "gamepad"

    def __init__(self) -> None:
        super().__init__("human", HumanParameters)
        settings = self.settings
        self.refit()
        self._guard = GuardRemote(self)
        self._joystick: Joystick | None = Joystick(settings.device)
        self.subscribe(topics.JOY, self._on_joy, reliable=False)
        self.subscribe(topics.WHEEL, self._on_wheel, 1)
        if settings.commands:
            self._publish = self.record_publisher(topics.EXPERT)
            self.subscribe(topics.CAMERA_INFO, self._on_frame)
        self.every(TICK_S, self._tick)

    def refit(self) -> None:
        self._gamepad, self._browser = Gamepad(self.settings, self.settings.car), Gamepad(BROWSER, self.settings.car)

    def _on_joy(self, message: Any) -> None:
        self._joystick = None  # for good: an idle one must not hide the loss of the one in use
        try:
            self._hear(message.axes, message.buttons)
        except LanekeepError as error:
            raise BadMessageError(error) from None

    def _on_wheel(self, message: Any) -> None:
        try:
            self._browser.hear(message.axes, message.buttons, time.monotonic())
        except LanekeepError as error:
            raise BadMessageError(error) from None

    def _sample(self) -> Command:
        """A page that steers comes first. One that only looks on stands in for a gamepad that there never was."""
        page, pad = (each.sample(time.monotonic()) for each in (self._browser, self._gamepad))
        return page if math.isfinite(page.curvature) or not self._gamepad.was_heard else pad

    def _hear(self, axes: Sequence[float], buttons: Sequence[int]) -> None:
        now_s = time.monotonic()
        pressed = self._gamepad.hear(axes, buttons, now_s)
        if self.settings.stop_button in pressed:
            self._guard.stop()
        elif self.settings.arm_button in pressed:
            self._guard.arm()

    def _tick(self) -> None:
        if self._joystick and (state := self._joystick.read()):
            self._hear(*state)
        lost = self._sample().lost
        self.problem = f"no gamepad on /joy or {self.settings.device or 'the dashboard'}" if lost else ""
        if lost and (self.settings.required or self._gamepad.was_heard):
            self._guard.report_lost()

    def _on_frame(self, info: Any) -> None:
        self._publish(topics.stamp_of(info), self._sample())
        self.counts["frames"] += 1


NODE = HumanNode
