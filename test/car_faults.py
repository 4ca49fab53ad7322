"""Every way in which a drive can go wrong, done to a moving emulated car. The tests and a benchmark share them."""

import fcntl
import os
import pty
import select
import signal
import subprocess
import termios
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from emulated_car import ARM, STOP
from running import COMMAND, PATIENCE_S, hosts


def until(holds, each=lambda: time.sleep(0.002)):
    give_up_s = time.monotonic() + PATIENCE_S
    while not holds():
        assert time.monotonic() < give_up_s, "it never happened"
        each()


class Run:
    """`lanekeep drive picar` in a terminal at the far end of an ssh link."""

    def __init__(self, car, *arguments):
        self.car, self.shown, self.link_carries = car, b"", True
        self._screen, self.terminal = pty.openpty()
        self.process = subprocess.Popen(
            [*COMMAND, "drive", "picar", *map(str, arguments)],
            **dict.fromkeys(("stdin", "stdout", "stderr"), self.terminal),
            env=car.environment | {"SSH_CONNECTION": "127.0.0.1 50000 127.0.0.1 22"},
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        self._closed, self._reader = False, threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        while not self._closed:
            if select.select([self._screen], [], [], 0.005)[0]:
                shown = os.read(self._screen, 65536)
                self.shown += shown.replace(b"\x1b[5n", b"")
                if b"\x1b[5n" in shown and self.link_carries:
                    self.type(b"\x1b[0n")
        os.close(self._screen)

    def type(self, keys):
        os.write(self._screen, keys)

    def close_terminal(self):
        self._closed = True
        self._reader.join()

    def until_ready(self):
        until(lambda: b"arms it" in self.shown or self.process.poll() is not None)
        assert self.process.poll() is None

    def arm(self, by_key=False):
        """Again if need be: on a busy machine, a late frame rightly stops the car."""

        def press():
            self.type(b"\n") if by_key else self.car.pad.press(ARM)
            time.sleep(0.15)

        until(lambda: self.car.driven, press)

    def signal(self, node, number):
        os.kill(hosts(self.process)[node], number)

    def watchdog(self):
        vehicle = hosts(self.process)["picar"]
        return int(Path(f"/proc/{vehicle}/task/{vehicle}/children").read_text())


@contextmanager
def driving(car, *arguments):
    run = Run(car, *arguments)
    try:
        run.until_ready()
        yield run
    finally:
        with suppress(ProcessLookupError):
            os.killpg(run.process.pid, signal.SIGKILL)
        run.process.wait()
        run.close_terminal()
        os.close(run.terminal)
        print(run.shown.decode())


def _camera(does):
    return lambda run: setattr(run.car, "camera_does", does)


def _set(name, value):
    return lambda run: setattr(run.car.state, name, value)


def _signal(node, number):
    return lambda run: run.signal(node, number)


def _link(carries):
    return lambda run: setattr(run, "link_carries", carries)


# name: what causes it, what mends it, and the reason that the terminal then shows
PASSING = {
    "stale commands": (_signal("pilot", signal.SIGSTOP), _signal("pilot", signal.SIGCONT), "missing command"),
    "a camera that hangs": (_camera("hang"), _camera("work"), "missing command"),
    "a camera that repeats a frame": (_camera("repeat"), _camera("work"), "missing command"),
    "an unplugged camera": (_set("camera_unplugged", 1), _set("camera_unplugged", 0), "missing command"),
    "an I2C fault": (_set("failing_transfers", 3), _set("failing_transfers", 0), "i2c fault"),
    "the stop button": (lambda run: run.car.pad.press(STOP), lambda run: None, "emergency stop"),
    "a key": (lambda run: run.type(b" "), lambda run: None, "emergency stop"),
    "a stalled link": (_link(False), _link(True), "controller lost"),
    "a hung driver": (_signal("picar", signal.SIGSTOP), _signal("picar", signal.SIGCONT), ""),
}
# name: what causes it, and the command's exit status
FINAL = {
    "a lost gamepad": (lambda run: run.car.pad.unplug(), None),
    "an exception": (_set("driver_fault", 1), 1),
    "SIGINT": (lambda run: run.type(b"\x03"), 0),
    "SIGTERM": (lambda run: run.process.terminate(), 0),
    "a closed terminal": (Run.close_terminal, None),
    "SIGKILL of the driver": (_signal("picar", signal.SIGKILL), 1),
    "SIGKILL of the watchdog": (lambda run: os.kill(run.watchdog(), signal.SIGKILL), 1),
    "SIGKILL of the command": (lambda run: run.process.kill(), -signal.SIGKILL),
    "SIGKILL of the whole graph": (lambda run: os.killpg(run.process.pid, signal.SIGKILL), -signal.SIGKILL),
}
