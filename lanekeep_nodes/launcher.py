"""Runs the launch files of CARLA's bridge and spawner for as long as the process that started it wants them.

`ros2 launch` would outlive a parent that was killed, and the bridge would hold the server's tick for ever.
"""

import ctypes
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from threading import Event, Thread

from lanekeep_nodes.discovery import with_profile

ENDED = "CARLA's bridge or its spawner has ended, as shown above; `lanekeep doctor carla` may say why"
BRAKE_FIRST_S = 0.3  # where the graph is told to end at the same moment
GRACE_S = 5.0  # to take the car off the server; a bridge whose server is dead never ends by itself
PR_SET_PDEATHSIG = 1


def main() -> None:
    """The one argument is a JSON list, with the arguments of each `ros2 launch`."""
    parent, caught, ending = os.getppid(), [], Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _frame: caught.append(number))
    launches = [_start(arguments) for arguments in json.loads(sys.argv[1])]
    for launch in launches:
        Thread(target=_relay, args=(launch, ending), daemon=True).start()
    while not caught and os.getppid() == parent and all(launch.poll() is None for launch in launches):
        time.sleep(0.05)
    time.sleep(BRAKE_FIRST_S)
    ending.set()
    for launch in launches:
        launch.send_signal(signal.SIGINT)  # the only signal that it passes on to its nodes
    give_up_s = time.monotonic() + GRACE_S
    for launch in launches:
        with suppress(subprocess.TimeoutExpired):
            launch.wait(give_up_s - time.monotonic())
        with suppress(ProcessLookupError):
            os.killpg(launch.pid, signal.SIGKILL)


def _start(arguments: list[str]) -> subprocess.Popen[bytes]:
    prctl = ctypes.CDLL(None).prctl
    return subprocess.Popen(
        ["ros2", "launch", *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=os.environ | with_profile("large") | {"PYTHONUNBUFFERED": "1"},
        start_new_session=True,
        preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, signal.SIGINT),  # in case this process is killed too
    )


def _relay(launch: subprocess.Popen[bytes], ending: Event) -> None:
    """Shows its output until it is told to end. The bridge and the spawner answer even that with a traceback."""
    for line in launch.stdout or ():
        if not ending.is_set():
            with suppress(OSError):  # the terminal may be gone, and the pipe must still be emptied
                os.write(sys.stdout.fileno(), line)


if __name__ == "__main__":
    main()
