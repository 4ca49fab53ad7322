"""A process that zeroes the motors when their driver hangs or dies, since the PWM chip keeps its last value.

It loads nothing but smbus2, and lives in a session of its own, which no Ctrl-C or closed terminal reaches.
"""

import json
import select
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress

from smbus2 import SMBus

from lanekeep.errors import LanekeepError
from lanekeep.picar.chips import Write

TIMEOUT_S = 0.15
BEAT_S = 0.02
UNANSWERED_BEATS = 10  # counted, not timed, so that a machine that stalls as a whole accuses nobody
LAST_TRIES_S = 60.0
WELL, TRIPPED = b".", b"!"


def send_all(bus: SMBus, address: int, writes: Sequence[Write]) -> None:
    """A failed write is raised, but only after the others have been tried."""
    errors = []
    for register, values in writes:
        try:
            bus.write_i2c_block_data(address, register, values)
        except OSError as error:
            errors.append(error)
    if errors:
        raise errors[0]


class Watchdog:
    def __init__(self, bus_number: int, address: int, stop: Sequence[Write]) -> None:
        self._line, far_end = socket.socketpair()
        with far_end:
            start = "from lanekeep.picar.watchdog import main; main()"  # -P keeps the current folder off the path
            command = [sys.executable, "-P", "-c", start, json.dumps([bus_number, address, stop])]
            self._process = subprocess.Popen(command, stdin=far_end, start_new_session=True)  # type: ignore[call-overload]
        if self._line.recv(1) != WELL:
            raise LanekeepError("the motors' watchdog did not start")
        self._line.setblocking(False)
        self._unanswered = 0

    def beat(self) -> bool:
        """Call it every BEAT_S. False means that the watchdog has stopped the motors, or could not now."""
        answers = None
        with suppress(BlockingIOError, ConnectionError):
            answers = self._line.recv(4096)
        with suppress(BlockingIOError, ConnectionError):
            self._line.send(WELL)
        if self._process.poll() is not None:
            raise LanekeepError("the motors' watchdog has died; the car is stopped")
        self._unanswered = 0 if answers else self._unanswered + 1
        return self._unanswered < UNANSWERED_BEATS and TRIPPED not in (answers or b"")

    def close(self) -> None:
        self._line.close()
        with suppress(subprocess.TimeoutExpired):  # on a faulty bus it goes on trying
            self._process.wait(1.0)


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)  # it ends when its driver has
    bus_number, address, stop = json.loads(sys.argv[1])
    bus, line, tripped = SMBus(bus_number), socket.socket(fileno=0), False

    def zero() -> OSError | None:
        try:
            send_all(bus, address, stop)
        except OSError as error:
            return error
        return None

    with suppress(ConnectionError):
        line.send(WELL)
        while True:
            if not select.select([line], [], [], BEAT_S if tripped else TIMEOUT_S)[0]:
                zero()  # again and again, since the driver may wake in the middle of a write
                if not tripped:
                    line.send(TRIPPED)
                tripped = True
            elif line.recv(4096):
                tripped = False
                line.send(WELL)
            else:
                break
    give_up_s, told = time.monotonic() + LAST_TRIES_S, False
    while (error := zero()) and time.monotonic() < give_up_s:
        with suppress(OSError):  # the terminal may be gone
            if not told:
                print(f"error: the motors cannot be stopped ({error.strerror}); switch the car off", file=sys.stderr)
        told = True
        time.sleep(BEAT_S)
