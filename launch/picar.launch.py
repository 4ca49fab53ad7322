"""The graph on a real model car. `ros2 launch lanekeep picar.launch.py --show-args` lists the arguments."""

from launch import LaunchDescription

from lanekeep_nodes.launching import describe


def generate_launch_description() -> LaunchDescription:
    return describe("picar")
