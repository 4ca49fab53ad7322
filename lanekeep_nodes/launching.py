"""The graph as a launch description."""

from typing import Any

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node

from lanekeep.errors import LanekeepError
from lanekeep_nodes.discovery import keep_private
from lanekeep_nodes.graph import DriveOptions, Graph, build_graph
from lanekeep_nodes.parameters import flattened, nested


def describe(vehicle: str) -> LaunchDescription:
    defaults = flattened(DriveOptions())

    def start(context: Any) -> list[Any]:
        keep_private()
        given = {key: context.launch_configurations[key] for key in defaults}
        return _actions(build_graph(vehicle, DriveOptions.parse(nested(given), "launch arguments")))

    arguments = [
        DeclareLaunchArgument(
            key, default_value=str(value).lower() if isinstance(value, bool) else str(value), description=text
        )
        for key, (value, text) in defaults.items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=start)])


def _actions(graph: Graph) -> list[Any]:
    def node(name: str, arguments: list[str]) -> Node:
        def ended(event: Any, context: Any) -> list[Any]:
            if context.is_shutdown:
                return []
            graph.release()
            if event.returncode or name != "vehicle":  # only an exception makes `ros2 launch` exit non-zero
                raise LanekeepError(f"the {name} process ended with status {event.returncode}; the car is stopped")
            return [Shutdown(reason="the drive is over")]

        return Node(
            package="lanekeep",
            executable="lanekeep_host",
            exec_name=name,
            arguments=arguments,
            output="screen",
            on_exit=ended,
        )

    return [node(name, arguments) for name, arguments in graph.processes().items()]
