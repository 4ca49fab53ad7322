"""A gamepad or wheel: it arms and stops the car, and as the expert gives its latest input under each frame's stamp."""

import time
from collections.abc import Sequence
from typing import Any

from lanekeep.data import topics
from lanekeep.driving.human import Gamepad
from lanekeep.errors import LanekeepError
from lanekeep.picar.joystick import Joystick
from lanekeep_nodes.base import BadMessageError, LanekeepNode
from lanekeep_nodes.parameters import HumanParameters
from lanekeep_nodes.remote import GuardRemote

TICK_S = 0.025


class HumanNode(LanekeepNode[HumanParameters]):
    def __init__(self) -> None:
        super().__init__("human", HumanParameters)
        settings = self.settings
        self._gamepad, self._guard = Gamepad(settings, settings.car), GuardRemote(self)
        self._joystick: Joystick | None = Joystick(settings.device)
        self.subscribe(topics.JOY, self._on_joy, reliable=False)
        if settings.commands:
            self._publish = self.record_publisher(topics.EXPERT)
            self.subscribe(topics.CAMERA_INFO, self._on_frame)
        self.every(TICK_S, self._tick)

    def _on_joy(self, message: Any) -> None:
        self._joystick = None  # for good: an idle one must not hide the loss of the one in use
        try:
            self._hear(message.axes, message.buttons)
        except LanekeepError as error:
            raise BadMessageError(error) from None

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
        lost = self._gamepad.sample(time.monotonic()).lost
        self.problem = f"no gamepad on /joy or {self.settings.device}" if lost else ""
        if lost and (self.settings.required or self._gamepad.was_heard):
            self._guard.report_lost()

    def _on_frame(self, info: Any) -> None:
        self._publish(topics.stamp_of(info), self._gamepad.sample(time.monotonic()))
        self.counts["frames"] += 1


NODE = HumanNode
