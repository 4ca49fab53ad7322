"""A graph, as data. The launch files and `lanekeep drive` both start it from here."""

import errno
import json
import os
import socket
import tempfile
from pathlib import Path
from typing import NamedTuple

from lanekeep.errors import LanekeepError
from lanekeep.settings import Settings

MAX_GRAPHS = 32

# Who shares a process. The guard and the vehicle share none with inference or the disk.
PROCESSES = {
    "vehicle": ("guard", "sim", "carla", "picar", "twist"),
    "watchdog": ("carla_watchdog", "twist_watchdog"),  # a PiCar's motors start their own, which needs no ROS
    "driver": ("preprocess", "pilot", "expert", "follower", "human", "console", "arbiter", "camera"),
    "recorder": ("recorder",),
}


class Include(NamedTuple):
    """Another package's launch file."""

    package: str
    file: str
    arguments: dict[str, str]


class Graph:
    """Holds its namespace and its files until it is released."""

    def __init__(self, nodes: dict[str, Settings], use_sim_time: bool) -> None:
        self.includes: list[Include] = []
        self.namespace, self._claim = _claim_namespace()
        self._names, self._folder = list(nodes), tempfile.TemporaryDirectory(prefix="lanekeep-")
        tree = {
            f"{self.namespace}/{name}": {"ros__parameters": {"use_sim_time": use_sim_time, **settings.model_dump()}}
            for name, settings in nodes.items()
        }
        self._parameters = self.write("parameters.yaml", tree)  # JSON is YAML whose strings stay strings
        # Two simulators must not share a clock.
        self._own_clock = "sim" in nodes and self.namespace != "/lanekeep"

    def write(self, name: str, content: object) -> str:
        path = Path(self._folder.name) / name
        path.write_text(json.dumps(content, ensure_ascii=False, indent=1), encoding="utf-8")
        return str(path)

    def processes(self) -> dict[str, list[str]]:
        """Each process's arguments for lanekeep_nodes.host."""
        shared = ["--graph", ",".join(self._names), "--ros-args", "--params-file", self._parameters]
        shared += ["-r", f"__ns:={self.namespace}", *["-r", f"/clock:={self.namespace}/clock"] * self._own_clock]
        hosted = {process: [name for name in names if name in self._names] for process, names in PROCESSES.items()}
        return {process: names + shared for process, names in hosted.items() if names}

    def release(self) -> None:
        self._claim.close()
        self._folder.cleanup()


def _claim_namespace() -> tuple[str, socket.socket]:
    """/lanekeep, or the next free one while another graph runs here, whose car must not get our commands."""
    for number in range(1, MAX_GRAPHS + 1):
        name, claim = "/lanekeep" + (f"_{number}" if number > 1 else ""), socket.socket(socket.AF_UNIX)
        try:  # an abstract socket is a lock that ends with its owner, and leaves no file
            claim.bind(f"\0{name} in ROS domain {os.environ.get('ROS_DOMAIN_ID') or 0}")
        except OSError as error:
            claim.close()
            if error.errno != errno.EADDRINUSE:
                raise
        else:
            return name, claim
    raise LanekeepError(f"{MAX_GRAPHS} lanekeep graphs already run in this ROS domain")
