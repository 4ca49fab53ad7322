"""The graph on the built-in simulator. `ros2 launch lanekeep sim.launch.py --show-args` lists the arguments."""

from launch import LaunchDescription

from lanekeep_nodes.launching import describe


def generate_launch_description() -> LaunchDescription:
    return describe("sim")
