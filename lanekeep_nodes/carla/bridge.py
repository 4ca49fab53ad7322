"""The bridge's topics, and what they show to be wrong. Every one of its endpoints is reliable."""

import re
from collections.abc import Iterator
from typing import Any

from lanekeep.data.topics import Topic
from lanekeep.errors import Finding

WORLD = Topic("/carla/world_info", "carla_msgs/msg/CarlaWorldInfo", latched=True)
STATUS = Topic("/carla/status", "carla_msgs/msg/CarlaStatus")
WEATHER = Topic("/carla/weather_control", "carla_msgs/msg/CarlaWeatherParameters")


class Ego:
    """The topics of one car."""

    def __init__(self, role: str, camera_id: str) -> None:
        def topic(name: str, kind: str, latched: bool = False) -> Topic:
            return Topic(f"/carla/{role}/{name}", kind.replace("/", "/msg/"), latched)

        self.role, self.camera_id = role, camera_id
        self.image = topic(f"{camera_id}/image", "sensor_msgs/Image")
        self.camera_info = topic(f"{camera_id}/camera_info", "sensor_msgs/CameraInfo")
        self.odometry = topic("odometry", "nav_msgs/Odometry")
        self.status = topic("vehicle_status", "carla_msgs/CarlaEgoVehicleStatus")
        self.info = topic("vehicle_info", "carla_msgs/CarlaEgoVehicleInfo", latched=True)
        self.collision = topic("collision", "carla_msgs/CarlaCollisionEvent")
        self.lane_invasion = topic("lane_invasion", "carla_msgs/CarlaLaneInvasionEvent")
        self.control = topic("vehicle_control_cmd", "carla_msgs/CarlaEgoVehicleControl")
        self.manual = topic("vehicle_control_cmd_manual", "carla_msgs/CarlaEgoVehicleControl")
        self.override = topic("vehicle_control_manual_override", "std_msgs/Bool", latched=True)
        self.autopilot = topic("enable_autopilot", "std_msgs/Bool")
        self.set_pose = topic("control/set_transform", "geometry_msgs/Pose")
        self.set_velocity = topic("control/set_target_velocity", "geometry_msgs/Twist")


def is_running(node: Any) -> bool:
    return bool(node.count_publishers(WORLD.name))


def faults(node: Any, ego: Ego) -> Iterator[Finding]:
    """From the ROS graph alone. The first is the most basic."""
    if not is_running(node):
        yield Finding(
            f"no bridge publishes {WORLD.name}",
            "start the CARLA server and carla_ros_bridge in this ROS_DOMAIN_ID; "
            "for a bridge on another host or in a container, set LANEKEEP_NETWORK=1",
        )
        return
    published = [name for name, _ in node.get_topic_names_and_types() if node.count_publishers(name)]
    if ego.status.name not in published:
        roles = [found[1] for name in published if (found := re.fullmatch("/carla/(.+)/vehicle_status", name))]
        if roles:
            yield Finding(f"the bridge has no car with the role {ego.role!r}", f"use the role {' or '.join(roles)}")
        else:
            yield Finding(
                f"the bridge controls no car with the role {ego.role!r}",
                "spawn one, with a role that the bridge's ego_vehicle_role_name lists (`hero` is in every version's)",
            )
        return

    needed = [
        (ego.image.name in published, f"a camera with the id {ego.camera_id}"),
        (ego.odometry.name in published, "a sensor.pseudo.odom with the id odometry"),
        (node.count_subscribers(ego.set_pose.name), "an actor.pseudo.control with the id control"),
    ]
    for present, what in needed:
        if not present:
            yield Finding(f"the car lacks {what}", "spawn it from the file that `drive carla --write-objects` makes")

    for topic in (WORLD, ego.image, ego.camera_info, ego.odometry, ego.status, ego.info):
        for publisher in node.get_publishers_info_by_topic(topic.name):
            yield from _mismatches(topic, publisher)
    if others := {p.node_name for p in node.get_publishers_info_by_topic(ego.control.name)} - {
        "carla",
        "carla_watchdog",
    }:
        yield Finding(f"{', '.join(sorted(others))} also publishes {ego.control.name}", "stop that node")


def _mismatches(topic: Topic, publisher: Any) -> Iterator[Finding]:
    qos = publisher.qos_profile
    if qos.reliability.name == "BEST_EFFORT" or (topic.latched and qos.durability.name == "VOLATILE"):
        yield Finding(
            f"QoS mismatch: {topic.name} is {qos.reliability.name} and {qos.durability.name}",
            f"publish it reliable{' and transient local' * topic.latched}, as the bridge does unless it is overridden",
        )
    if publisher.topic_type != topic.type:
        yield Finding(
            f"version mismatch: {topic.name} is a {publisher.topic_type}", "use a bridge that docs/carla.md lists"
        )
