"""The graph on CARLA. `ros2 launch lanekeep carla.launch.py --show-args` lists the arguments."""

from launch import LaunchDescription

from lanekeep_nodes.launching import describe


def generate_launch_description() -> LaunchDescription:
    return describe("carla")
