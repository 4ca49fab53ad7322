"""Runs one or more nodes in this process: `lanekeep_host NODE... [--graph NODE,...] [--ros-args ...]`."""

import argparse
import gc
import os
import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from lanekeep.errors import LanekeepError, one_line
from lanekeep.process import keep_freed_memory, settle_libraries
from lanekeep_nodes.discovery import choose_profile, keep_private
from lanekeep_nodes.graph import PROCESSES

# Each one's module.
NODES = {
    **{name: name for name in ("preprocess", "pilot", "expert", "human", "arbiter", "guard", "recorder", "sim")},
    **{name: f"picar.{name}" for name in ("camera", "console", "follower", "twist", "twist_watchdog")},
    "dashboard": "dashboard",
    "picar": "picar.motors",
    "carla": "carla.adapter",
    "carla_watchdog": "carla.watchdog",
}
EXIT_REPORTED = 3  # the cause has been reported
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM))
# How long a process bears another's silence. They differ, so that a fault is reported once, by the guard if it can.
PATIENCE_S, LONGEST_PATIENCE_S = {"guard": 3.0, "arbiter": 5.0, "recorder": 7.0}, 9.0


def main() -> int:
    caught: list[int] = []
    for number in STOP_SIGNALS:
        signal.signal(number, lambda number, _frame: caught.append(number))
    return serve(sys.argv, caught, lambda cause: print(f"error: {cause}", file=sys.stderr))


def serve(words: list[str], caught: list[int], report: Callable[[str], None]) -> int:
    """Runs until a node ends, or a signal's handler adds to `caught`. `report` is given the cause of a fault."""
    parser = argparse.ArgumentParser(description=__doc__)
    # Under a name such as pilot_node, it runs that node.
    own = Path(words[0]).name.removesuffix("_node")
    if own not in NODES:
        parser.add_argument("nodes", nargs="+", choices=NODES)
    parser.add_argument("--graph", default="", help="the nodes to wait for, and then to watch")
    parser.add_argument("--ros-args", nargs=argparse.REMAINDER)
    arguments = parser.parse_args(words[1:])
    keep_private()
    try:
        _run(getattr(arguments, "nodes", [own]), [name for name in arguments.graph.split(",") if name], words, caught)
    except (LanekeepError, OSError) as error:
        report(one_line(error))
        return EXIT_REPORTED
    return 0


def preload() -> None:
    """What every process of a graph needs. It does not start DDS, so a fork may follow."""
    gc.disable()  # nearly all that loading makes is kept
    # The frames are small, so pools of threads would only cost memory and take cores from the other nodes.
    os.environ.update(OPENCV_FOR_THREADS_NUM="1")
    settle_libraries()
    keep_freed_memory()  # a large frame passes through four buffers
    import_module("lanekeep_nodes.health")
    gc.freeze()  # a collection would write to the pages that the forks share


def _run(names: list[str], graph: list[str], words: list[str], caught: list[int]) -> None:
    parent = os.getppid()
    if graph and set(names) <= set(PROCESSES["watchdog"]):
        with suppress(PermissionError):  # it leads its group already
            os.setsid()  # what kills or suspends the whole job must leave it to stop the car
    preload()
    if set(names) <= set(PROCESSES["recorder"]):  # it keeps its share of the cores, and never pushes the driving aside
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    import rclpy
    from rclpy.signals import SignalHandlerOptions

    from lanekeep_nodes.health import Health

    choose_profile(beside_large_images=bool({"carla", "carla_watchdog"} & set(names)))
    # rclpy's own handlers would shut the context before the nodes have sent their last stop.
    rclpy.init(args=words, signal_handler_options=SignalHandlerOptions.NO)
    with ExitStack() as stack:
        stack.callback(rclpy.try_shutdown)
        executor, nodes = _executor(), []
        stack.callback(executor.shutdown)
        closers = ExitStack()
        try:
            for name in names:
                nodes.append(import_module(f"lanekeep_nodes.{NODES[name]}").NODE())
                stack.callback(nodes[-1].destroy_node)
                executor.add_node(nodes[-1])
            Health(nodes, graph, min(PATIENCE_S.get(name, LONGEST_PATIENCE_S) for name in names))
            gc.freeze()
            gc.enable()
            while not caught and not any(node.finished for node in nodes):
                if graph and os.getppid() != parent:
                    raise LanekeepError("the process that started the graph has died; the car is stopped")
                executor.spin_once(timeout_sec=0.05)
                if fault := next((node.fault for node in nodes if node.fault), None):
                    raise fault
        finally:
            failed = sys.exc_info()[0] is not None
            with closers:  # each node closes, the guard first, even if another fails to
                for node in reversed(nodes):
                    closers.callback(node.close, failed)


def _executor() -> Any:
    try:  # only early builds of Jazzy lack it; it does not rebuild a wait set in Python for every message
        from rclpy.experimental import EventsExecutor
    except ImportError:
        from rclpy.executors import SingleThreadedExecutor

        return SingleThreadedExecutor()
    return EventsExecutor()


if __name__ == "__main__":
    sys.exit(main())
