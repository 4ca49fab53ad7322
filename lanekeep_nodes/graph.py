"""A graph, as data. The launch files and `lanekeep drive` both start it from here."""

import errno
import json
import os
import socket
import sys
from contextlib import ExitStack
from typing import TYPE_CHECKING, NamedTuple

from lanekeep.errors import LanekeepError
from lanekeep.files import scratch_folder
from lanekeep_nodes.discovery import NETWORK, keep_private

if TYPE_CHECKING:
    from lanekeep.settings import Settings

MAX_GRAPHS = 32

# Who shares a process. The guard and the vehicle share none with inference or the disk.
# A node comes after those that it listens to, so that they can call it directly.
PROCESSES = {
    "vehicle": ("guard", "sim", "carla", "picar", "twist"),
    "watchdog": ("carla_watchdog", "twist_watchdog"),  # a PiCar's motors start their own, which needs no ROS
    "driver": ("expert", "follower", "human", "preprocess", "pilot", "arbiter", "console", "camera"),
    "recorder": ("recorder", "dashboard"),
}


class Include(NamedTuple):
    """Another package's launch file."""

    package: str
    file: str
    arguments: dict[str, str]
    files: dict[str, object] = {}  # arguments that name a file, with the JSON that it holds


class Graph:
    """Plain values, so that the process that starts it need not load what planned it."""

    def __init__(self, nodes: "dict[str, Settings]", use_sim_time: bool, frugal: bool = False) -> None:
        """A `frugal` graph has the recorder's nodes in the driver's process, which saves memory and a camera reader."""
        self.parameters = {name: {"use_sim_time": use_sim_time, **node.model_dump()} for name, node in nodes.items()}
        self.includes: list[Include] = []
        self.network = False
        self.hosts = {process: [name for name in names if name in nodes] for process, names in PROCESSES.items()}
        if frugal:
            self.hosts["driver"] += self.hosts.pop("recorder")


class Placed:
    """A graph with its namespace and its files, which it holds until it is released."""

    def __init__(self, graph: Graph) -> None:
        if graph.network:
            os.environ[NETWORK] = "1"
        keep_private()
        self._held = ExitStack()
        self.namespace, claim = _claim_namespace()
        self._held.enter_context(claim)
        self._folder = self._held.enter_context(scratch_folder())
        tree = {f"{self.namespace}/{name}": {"ros__parameters": values} for name, values in graph.parameters.items()}
        shared = ["--graph", ",".join(graph.parameters), "--ros-args", "-r", f"__ns:={self.namespace}"]
        shared += ["--params-file", self._write("parameters.yaml", tree)]  # JSON is YAML whose strings stay strings
        if "sim" in graph.parameters and self.namespace != "/lanekeep":  # two simulators must not share a clock
            shared += ["-r", f"/clock:={self.namespace}/clock"]
        # Each process's arguments for lanekeep_nodes.host.
        self.processes = {process: names + shared for process, names in graph.hosts.items() if names}
        launches = json.dumps([self._launch_arguments(include) for include in graph.includes])
        # The command that runs other packages' launch files, if there are any.
        self.launcher = [sys.executable, "-P", "-m", "lanekeep_nodes.launcher", launches] if graph.includes else []

    def release(self) -> None:
        self._held.close()

    def _launch_arguments(self, include: Include) -> list[str]:
        given = include.arguments | {key: self._write(f"{key}.json", value) for key, value in include.files.items()}
        return [include.package, include.file, *(f"{key}:={value}" for key, value in given.items())]

    def _write(self, name: str, content: object) -> str:
        path = self._folder / name
        path.write_text(json.dumps(content, ensure_ascii=False, indent=1), encoding="utf-8")
        return str(path)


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
