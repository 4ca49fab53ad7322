"""A gamepad through Linux's joystick device, for a car that has no joy node."""

import os
import struct
from collections import defaultdict

EVENT = struct.Struct("IhBB")  # time, value, kind, number
BUTTON, AXIS = 1, 2


class Joystick:
    def __init__(self, device: str) -> None:
        self._device, self._file = device, -1
        self._values: dict[tuple[int, int], int] = defaultdict(int)

    def read(self) -> tuple[list[float], list[int]] | None:
        """Axes and buttons as the joy node gives them, or None while it is unplugged."""
        try:
            if self._file < 0:
                self._file = os.open(self._device, os.O_RDONLY | os.O_NONBLOCK)
            while events := os.read(self._file, 64 * EVENT.size):
                for _, value, kind, number in EVENT.iter_unpack(events):
                    self._values[kind & (BUTTON | AXIS), number] = value
        except BlockingIOError:  # no more news. The device tells every value when it is opened
            if not self._values:
                return None
            return [-self._values[AXIS, n] / 32767 for n in range(16)], [self._values[BUTTON, n] for n in range(32)]
        except OSError:
            pass
        if self._file >= 0:
            os.close(self._file)
        self._file = -1
        self._values.clear()
        return None
