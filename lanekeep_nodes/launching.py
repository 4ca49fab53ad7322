"""The graph as a launch description."""

import signal
from typing import Any

from launch import LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    EmitEvent,
    ExecuteProcess,
    OpaqueFunction,
    RegisterEventHandler,
    Shutdown,
)
from launch.event_handlers import OnProcessExit
from launch.events import matches_action
from launch.events.process import SignalProcess
from launch_ros.actions import Node

from lanekeep.errors import LanekeepError
from lanekeep_nodes.graph import Placed
from lanekeep_nodes.launcher import ENDED
from lanekeep_nodes.parameters import flattened, nested
from lanekeep_nodes.vehicles import VEHICLES


def describe(vehicle: str) -> LaunchDescription:
    kind, build = VEHICLES[vehicle]
    defaults = flattened(kind())

    def start(context: Any) -> list[Any]:
        # launch takes any argument in silence, and a misspelt `record` would cost the user their drive.
        given = dict(word.split(":=", 1) for word in context.argv if ":=" in word)
        given |= {key: context.launch_configurations[key] for key in defaults}
        return _actions(Placed(build(kind.parse(nested(given), "launch arguments"))))

    arguments = [
        DeclareLaunchArgument(key, default_value=str(value), description=text)
        for key, (value, text) in defaults.items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=start)])


def _actions(graph: Placed) -> list[Any]:
    processes = {
        name: Node(package="lanekeep", executable="lanekeep_host", exec_name=name, arguments=words, output="screen")
        for name, words in graph.processes.items()
    }
    if graph.launcher:
        processes["launcher"] = ExecuteProcess(
            cmd=graph.launcher, name="carla", output="screen", output_format="{line}", sigterm_timeout="15"
        )
    running = set(processes)

    def ended(event: Any, context: Any) -> list[Any]:
        name = next((name for name, process in processes.items() if process is event.action), None)
        running.discard(name)
        if not running:
            graph.release()
        if context.is_shutdown and name == "vehicle" and "watchdog" in running:  # which a terminal's Ctrl-C misses
            watchdog = matches_action(processes["watchdog"])
            return [EmitEvent(event=SignalProcess(signal_number=signal.SIGINT, process_matcher=watchdog))]
        if context.is_shutdown or name is None:
            return []
        if name == "launcher":  # only an exception makes launch exit non-zero
            raise LanekeepError(ENDED)
        if event.returncode or name != "vehicle":
            raise LanekeepError(f"{event.process_name} ended with status {event.returncode}; the car is stopped")
        return [Shutdown(reason="the drive is over")]

    return [RegisterEventHandler(OnProcessExit(on_exit=ended)), *processes.values()]
