"""The terminal as a controller: single keys, and a sign of life from the screen's far end."""

import os
import termios
import time
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress

# Every terminal answers this question by itself, so the answer shows that a link such as ssh still carries.
ASK, ANSWER = b"\x1b[5n", b"\x1b[0n"


class Terminal:
    def __init__(self, file: int) -> None:
        self._file, self._unread = file, b""
        self.answered_s = -float("inf")

    def take_keys(self) -> None:
        tty.setcbreak(self._file)  # which also drops what was typed ahead, so that no early Enter arms the car

    def ask(self) -> None:
        with suppress(OSError):  # a full buffer is a stalled link, which the missing answer shows
            os.write(self._file, ASK)

    def keys(self) -> bytes:
        with suppress(OSError):
            self._unread += os.read(self._file, 4096)
        if ANSWER in self._unread:
            self.answered_s = time.monotonic()
        keys = self._unread.replace(ANSWER, b"")
        half = next((n for n in (3, 2) if keys.endswith(ANSWER[:n])), 0)  # of an answer
        keys, self._unread = keys[: len(keys) - half], keys[len(keys) - half :]
        return keys


@contextmanager
def terminal() -> Iterator[Terminal | None]:
    """None under a service, or in the background. The terminal is left as it was found."""
    try:
        file = os.open("/dev/tty", os.O_RDWR | os.O_NONBLOCK)
    except OSError:
        yield None
        return
    try:
        if os.tcgetpgrp(file) != os.getpgrp():
            yield None
            return
        before = termios.tcgetattr(file)
        try:
            yield Terminal(file)
        finally:
            with suppress(termios.error):
                if termios.tcgetattr(file) != before:
                    termios.tcflush(file, termios.TCIFLUSH)
                    termios.tcsetattr(file, termios.TCSANOW, before)
    finally:
        os.close(file)
