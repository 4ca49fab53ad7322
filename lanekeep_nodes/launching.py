"""The graph as a launch description."""

from typing import Any

from launch import LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    GroupAction,
    IncludeLaunchDescription,
    OpaqueFunction,
    RegisterEventHandler,
    SetEnvironmentVariable,
    Shutdown,
)
from launch.event_handlers import OnProcessExit
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch_ros.actions import Node

from lanekeep.errors import LanekeepError
from lanekeep_nodes.discovery import with_profile
from lanekeep_nodes.graph import Placed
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
    from ament_index_python import get_package_share_path

    nodes = {
        name: Node(package="lanekeep", executable="lanekeep_host", exec_name=name, arguments=words, output="screen")
        for name, words in graph.processes.items()
    }

    def ended(event: Any, context: Any) -> list[Any]:
        ours = event.action in nodes.values() or any(
            event.process_name.startswith(n) for n in ("bridge-", "carla_spawn_objects-")
        )
        if context.is_shutdown or not ours:
            return []
        graph.release()
        if event.returncode or event.action is not nodes["vehicle"]:  # only an exception makes launch exit non-zero
            raise LanekeepError(f"{event.process_name} ended with status {event.returncode}; the car is stopped")
        return [Shutdown(reason="the drive is over")]

    includes = [
        IncludeLaunchDescription(
            PythonLaunchDescriptionSource(str(next(get_package_share_path(package).rglob(file)))),
            launch_arguments=arguments.items(),
        )
        for package, file, arguments, _ in graph.includes
    ]
    room = [SetEnvironmentVariable(*pair) for pair in with_profile("large").items()]
    groups = (GroupAction([*room, include]) for include in includes)
    return [RegisterEventHandler(OnProcessExit(on_exit=ended)), *nodes.values(), *groups]
