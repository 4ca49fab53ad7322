"""The far side of the wire: carla-ros-bridge and a CARLA server, played by the built-in simulator.

Its topics, QoS and signs are written out here from the bridge's behaviour, and none is taken from the adapter, so
that a mistake there shows. Its wait for controls has the bridge's flaw: one that comes before the wait has begun
releases that wait and the next.

Tests steer it with words on /standin/do, and read what it saw from /standin/state.
"""

import argparse
import json
import math
import os
import signal
import threading
import time
from array import array
from pathlib import Path

import cv2
import rclpy
from carla_msgs import msg as carla
from carla_server import START_S, STEP_S, Body, Town, lens
from geometry_msgs.msg import Pose as PoseMessage
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Bool, Header, String

COMMAND_WAIT_S = 1.0
LATCHED = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
STOCK_CAMERA = {
    "type": "sensor.camera.rgb",
    "id": "rgb_front",
    "spawn_point": {"x": 2.0, "z": 2.0, "pitch": 0.0},
    "image_size_x": 800,
    "image_size_y": 600,
    "fov": 90.0,
}
STOCK_SENSORS = [
    STOCK_CAMERA,
    {"type": "sensor.pseudo.odom", "id": "odometry"},
    {"type": "actor.pseudo.control", "id": "control"},
]


def vehicle_info(body):
    wheels = []
    for x, y, lock in body.wheels():
        wheels.append(carla.CarlaEgoVehicleInfoWheel(max_steer_angle=lock, radius=35.0))
        wheels[-1].position.x, wheels[-1].position.y = x, y
    return carla.CarlaEgoVehicleInfo(type="vehicle.stand.in", wheels=wheels)


def odometry(body, header):
    message, (x, y, yaw) = Odometry(header=header), body.ros_pose
    pose, twist, half_pitch = message.pose.pose, message.twist.twist, -body.climb / 2
    pose.position.x, pose.position.y, pose.position.z = x, y, body.z
    pose.orientation.x = -math.sin(half_pitch) * math.sin(yaw / 2)
    pose.orientation.y = math.sin(half_pitch) * math.cos(yaw / 2)
    pose.orientation.z = math.cos(half_pitch) * math.sin(yaw / 2)
    pose.orientation.w = math.cos(half_pitch) * math.cos(yaw / 2)
    twist.linear.x, twist.angular.z = body.speed, -body.yaw_rate
    return message


class Camera:
    def __init__(self, node, prefix, sensor, town, images):
        place, width, height = sensor["spawn_point"], sensor["image_size_x"], sensor["image_size_y"]
        self._draw = lens(town, sensor["type"], sensor, place["x"], place["z"], place["pitch"])
        focal = width / (2 * math.tan(math.radians(sensor["fov"]) / 2))
        matrix = [focal, 0.0, width / 2, 0.0, focal, height / 2, 0.0, 0.0, 1.0]
        self._info = CameraInfo(width=width, height=height, k=matrix)
        self._image = Image(width=width, height=height, encoding="bgra8", step=4 * width)
        self._images = node.create_publisher(Image, f"{prefix}/{sensor['id']}/image", images)
        self._infos = node.create_publisher(CameraInfo, f"{prefix}/{sensor['id']}/camera_info", 10)

    def draw(self, body):
        self._image.data = array("B", self._draw(body))

    def publish(self, header, image):
        self._info.header = self._image.header = header
        self._infos.publish(self._info)
        if image:
            self._images.publish(self._image)


class Bridge:
    def __init__(self, node, options):
        self._options, self._town = options, Town(options.map)
        car = json.loads(Path(options.objects).read_text())["objects"][0] if options.objects else {}
        sensors = [sensor for sensor in car.get("sensors", STOCK_SENSORS) if sensor["id"] != options.without]
        prefix, kinds = f"/carla/{car.get('id', options.role)}", {sensor["type"] for sensor in sensors}
        self._body, self._control = Body(self._town), carla.CarlaEgoVehicleControl()
        self._time_s, self._words = START_S, set(options.do)
        self._answered, self._expected, self._lock = threading.Event(), False, threading.Lock()
        self._override = False
        counts = "ticks", "timeouts", "unexpected", "commands", "in_time", "late", "teleports"
        self._seen = dict.fromkeys(counts, 0) | {"weathers": []}

        def publisher(kind, name, qos=10):
            return node.create_publisher(kind, name if name.startswith("/") else f"{prefix}/{name}", qos)

        images = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT) if options.best_effort else 10
        self._cameras = [Camera(node, prefix, s, self._town, images) for s in sensors if ".camera." in s["type"]]
        self._clock, self._state = publisher(Clock, "/clock"), publisher(String, "/standin/state")
        self._world_status = publisher(carla.CarlaStatus, "/carla/status")
        self._status = publisher(carla.CarlaEgoVehicleStatus, "vehicle_status")
        self._odometry = publisher(Odometry, "odometry") if "sensor.pseudo.odom" in kinds else None
        self._collisions = publisher(carla.CarlaCollisionEvent, "collision")
        self._invasions = publisher(carla.CarlaLaneInvasionEvent, "lane_invasion")
        publisher(carla.CarlaEgoVehicleInfo, "vehicle_info", LATCHED).publish(vehicle_info(self._body))
        world_info = carla.CarlaWorldInfo(map_name=self._town.name, opendrive=self._town.opendrive)
        publisher(carla.CarlaWorldInfo, "/carla/world_info", LATCHED).publish(world_info)

        control, listen = carla.CarlaEgoVehicleControl, node.create_subscription
        listen(control, f"{prefix}/vehicle_control_cmd", lambda message: self._on_control(message, False), 10)
        listen(control, f"{prefix}/vehicle_control_cmd_manual", lambda message: self._on_control(message, True), 10)
        listen(Bool, f"{prefix}/vehicle_control_manual_override", self._on_override, LATCHED)
        listen(Bool, f"{prefix}/enable_autopilot", self._on_autopilot, 10)
        listen(carla.CarlaWeatherParameters, "/carla/weather_control", self._on_weather, 10)
        listen(String, "/standin/do", lambda message: self._words.symmetric_difference_update([message.data]), 10)
        if "actor.pseudo.control" in kinds:
            listen(PoseMessage, f"{prefix}/control/set_transform", self._on_teleport, 10)
            listen(Twist, f"{prefix}/control/set_target_velocity", self._on_velocity, 10)

    def _on_control(self, control, manual):
        with self._lock:
            if manual != self._override:
                return
            self._control = control
            self._seen["commands"] += 1
            self._seen["unexpected"] += not (self._expected or self._options.free_running)
            if control.throttle:  # it is late if the tick after its frame has begun without it
                frame_s = control.header.stamp.sec + control.header.stamp.nanosec / 1e9
                self._seen["late" if self._time_s - frame_s > STEP_S / 2 else "in_time"] += 1
            self._expected = False
            self._answered.set()

    def _on_override(self, message):
        self._override = message.data

    def _on_autopilot(self, message):
        if "port 8000 is taken" in self._words:  # either value starts a Traffic Manager, whose error ends the bridge
            os._exit(0)
        (self._words.add if message.data else self._words.discard)("autopilot")

    def _on_teleport(self, pose):
        with self._lock:
            self._body.place(pose.position.x, pose.position.y, 2 * math.atan2(pose.orientation.z, pose.orientation.w))
            self._seen["teleports"] += 1

    def _on_velocity(self, twist):
        with self._lock:
            self._body.speed = self._body.speed if self._override else twist.linear.x

    def _on_weather(self, weather):
        self._seen["weathers"].append([weather.precipitation, weather.sun_altitude_angle])
        self._town.set_weather(weather)

    def _once(self, word):
        present = word in self._words
        self._words.discard(word)
        return present

    def _say_status(self, running):
        modes = {"synchronous_mode": True, "synchronous_mode_running": running}
        self._world_status.publish(carla.CarlaStatus(frame=self._seen["ticks"], fixed_delta_seconds=STEP_S, **modes))

    def run(self, stopped):
        due_s = time.monotonic()
        while not stopped.is_set():
            if "pause" in self._words:
                self._say_status(running=False)
            while self._words & {"pause", "dead server"} and not stopped.is_set():
                time.sleep(STEP_S)
            self._tick()
            if self._options.free_running:
                due_s = max(due_s + STEP_S, time.monotonic() - 0.25)
                time.sleep(max(due_s - time.monotonic(), 0))
            elif self._expected:
                if not self._answered.wait(COMMAND_WAIT_S):
                    self._seen["timeouts"] += self._seen["commands"] > 0  # before the first, nobody is there to answer
                self._answered.clear()

    def _tick(self):
        body, began_s = self._body, time.monotonic()
        with self._lock:
            self._expected = True
            if self._words & {"autopilot", "rival"}:
                self._control = carla.CarlaEgoVehicleControl(throttle=0.123, steer=0.0123)
            if self._once("shove"):
                body.place(*body.ros_pose.moved(0.0, -2.5))
            body.step(control := self._control)
            self._time_s = 0.05 if self._once("restart clock") else self._time_s + STEP_S
        self._seen["ticks"] += 1

        def header(rounding_ns=0):
            made = Header(frame_id="map")
            made.stamp.sec, made.stamp.nanosec = divmod(int(self._time_s * 1e9) + rounding_ns, 10**9)
            return made

        for camera in self._cameras:
            camera.draw(body)
        time.sleep(max(began_s + self._options.tick_s - time.monotonic(), 0))
        self._say_status(running=True)
        self._clock.publish(Clock(clock=header().stamp))
        self._status.publish(carla.CarlaEgoVehicleStatus(header=header(), velocity=abs(body.speed), control=control))
        if self._odometry:
            self._odometry.publish(odometry(body, header()))
        if self._once("collide"):
            for _ in range(3):
                self._collisions.publish(carla.CarlaCollisionEvent(header=header()))
        if self._once("invade"):
            self._invasions.publish(carla.CarlaLaneInvasionEvent(header=header(), crossed_lane_markings=[3]))
        now = {"speed": body.speed, "throttle": control.throttle, "brake": control.brake, "climb": body.climb}
        self._state.publish(String(data=json.dumps(self._seen | now | {"override": self._override})))
        time.sleep(self._options.camera_s)
        for camera in [] if "blind" in self._words else self._cameras:
            camera.publish(header(-1), image="no images" not in self._words)
        if self._once("slow lidar"):  # a sensor after the camera, which keeps the bridge until our control has come
            self._answered.wait(COMMAND_WAIT_S)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--map", default="highway", help="an .xodr file, or a style of generated map")
    parser.add_argument("--objects", help="the spawner's file; without it, the car has the stock camera")
    parser.add_argument("--role", default="hero")
    parser.add_argument("--without", help="the id of a sensor that fails to spawn")
    parser.add_argument("--best-effort", action="store_true", help="as a QoS override of the images would")
    parser.add_argument("--free-running", action="store_true", help="20 ticks a second, and no wait for commands")
    parser.add_argument("--tick-s", type=float, default=0, help="the least time that the server takes for a tick")
    parser.add_argument("--camera-s", type=float, default=0, help="how long after the tick its picture arrives")
    parser.add_argument("--do", nargs="*", default=[], help="words that hold from the start")
    options, stopped = parser.parse_args(), threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopped.set())
    cv2.setNumThreads(0)
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node, executor = rclpy.create_node("carla_ros_bridge"), SingleThreadedExecutor()
    ticker = threading.Thread(target=Bridge(node, options).run, args=[stopped])
    executor.add_node(node)
    ticker.start()
    while ticker.is_alive():
        executor.spin_once(timeout_sec=0.1)


if __name__ == "__main__":
    main()
