"""What a page may send, and which page is in control. Time is an argument."""

from typing import Literal

from pydantic import Field

from lanekeep.settings import Settings

TIMEOUT_S = 0.3

Action = Literal[
    "take", "release", "stop", "arm",
    "autopilot", "dagger", "expert",
    "record", "end recording", "discard",
    "hint auto", "hint left", "hint straight", "hint right",
]  # fmt: skip


class Input(Settings):
    """Left and forward are positive. A page sends the next only when this one has been answered."""

    steer: float = Field(0.0, ge=-1, le=1, strict=True)
    speed: float = Field(0.0, ge=-1, le=1, strict=True)
    hold: bool = Field(False, strict=True)  # keeps control with both at rest
    action: Action | None = None
    press: int = Field(0, ge=0, strict=True)  # counts the page's stops, so that it knows which one is confirmed


class Wheel:
    """An input counts from when it was asked for, so one that was held up on the way is never taken for fresh."""

    def __init__(self) -> None:
        self.holder: object | None = None
        self._asked_s = 0.0

    def take(self, page: object, now_s: float) -> bool:
        if self.holder is None:
            self.holder, self._asked_s = page, now_s
        return self.holder is page

    def hear(self, page: object, asked_s: float, now_s: float) -> bool:
        """Whether this input steers."""
        if fresh := self.holder is page and now_s - max(asked_s, self._asked_s) <= TIMEOUT_S:
            self._asked_s = max(asked_s, self._asked_s)
        return fresh

    def release(self, page: object) -> bool:
        if held := self.holder is page:
            self.holder = None
        return held

    def expired(self, now_s: float) -> bool:
        """True once, when the page in control has gone silent."""
        return self.holder is not None and now_s - self._asked_s > TIMEOUT_S and self.release(self.holder)
