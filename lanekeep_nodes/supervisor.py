"""Starts a graph without ROS's launch system, which pip cannot install, and ends it as a whole."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from importlib.util import find_spec

from lanekeep.errors import Finding, LanekeepError, ReportedError
from lanekeep_nodes.discovery import with_profile
from lanekeep_nodes.graph import PROCESSES, Placed
from lanekeep_nodes.host import EXIT_REPORTED, STOP_SIGNALS

GRACE_S = 10.0  # for the recorder to finish its bag
GRACE_AFTER_FAULT_S = 3.0

# A script's folder would come first on the path, and the user's files could then shadow our imports.
_HOST = "import sys; sys.path[0:1] = []; from lanekeep_nodes.host import main; sys.exit(main())"


def missing_ros() -> Iterator[Finding]:
    if find_spec("rclpy") is None:
        yield Finding("driving needs ROS 2 on Linux", "source its setup.bash, or install lanekeep with the extra [ros]")


def run_graph(graph: Placed) -> bool:
    """Until a process ends or a signal comes. Returns whether it was a signal."""
    caught: list[int] = []
    before = {number: signal.signal(number, lambda number, _: caught.append(number)) for number in STOP_SIGNALS}
    children: dict[str, subprocess.Popen[bytes]] = {}
    try:
        for name, arguments in graph.processes.items():
            children[name] = subprocess.Popen([sys.executable, "-c", _HOST, *arguments], stdin=subprocess.DEVNULL)
        for package, file, given, _ in graph.includes:
            words = ["ros2", "launch", package, file, *(f"{key}:={value}" for key, value in given.items())]
            # In a group of its own, so that Ctrl-C does not end the bridge before the brake has reached it.
            children[package] = subprocess.Popen(
                words, stdin=subprocess.DEVNULL, start_new_session=True, env=os.environ | with_profile("large")
            )
        while not caught and all(child.poll() is None for child in children.values()):
            time.sleep(0.02)
    finally:
        first = {name: child.returncode for name, child in children.items() if child.poll() is not None}
        _end(children, GRACE_AFTER_FAULT_S if any(first.values()) else GRACE_S)
        graph.release()
        for number, handler in before.items():
            signal.signal(number, handler)

    for name in (*first, *graph.processes):
        code = children[name].returncode
        if name not in PROCESSES and not caught:  # `ros2 launch` ends well even where its node has failed
            raise LanekeepError(
                "CARLA's bridge or its spawner has ended, as shown above; `lanekeep doctor carla` may say why"
            )
        if code == EXIT_REPORTED:
            raise ReportedError
        # A signal that comes while a process still loads Python ends it the default way.
        if (code and not (caught and -code in STOP_SIGNALS)) or (name in first and name != "vehicle" and not caught):
            how = f"was killed by {signal.Signals(-code).name}" if code < 0 else f"ended with status {code}"
            raise LanekeepError(f"the {name} process {how}; the car is stopped")
    return bool(caught)


def _end(children: dict[str, "subprocess.Popen[bytes]"], grace_s: float) -> None:
    """The vehicle first, so that the recorder still hears its last stop."""
    for name, child in children.items():
        # `ros2 launch` passes on only SIGINT to its own children.
        child.send_signal(signal.SIGTERM if name in PROCESSES else signal.SIGINT)
        child.send_signal(signal.SIGCONT)
        try:
            child.wait(grace_s if name in PROCESSES and name != "watchdog" else 2 * GRACE_S)
        except subprocess.TimeoutExpired:
            child.kill()
            child.wait()
