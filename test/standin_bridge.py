"""The far side of the wire: carla-ros-bridge and a CARLA server, played by the built-in simulator.

Its topics, QoS and signs are written out here from the bridge's behaviour, and none is taken from the adapter, so
that a mistake there shows. Like CARLA, the car moves in a left-handed frame.

Tests steer it with words on /standin/do, and read what it saw from /standin/state.
"""

import argparse
import json
import math
import signal
import threading
import time
from array import array
from pathlib import Path

import cv2
import numpy as np
import rclpy
from carla_msgs import msg as carla
from geometry_msgs.msg import Pose as PoseMessage
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Bool, Header, String

from lanekeep.driving.geometry import Camera, Pose
from lanekeep.sim.generate import generate_opendrive
from lanekeep.sim.look import random_look
from lanekeep.sim.opendrive import parse_opendrive
from lanekeep.sim.render import Renderer
from lanekeep.sim.world import RoadWorld

STEP_S = 0.05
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


class Vehicle:
    FRONT_M, REAR_M, TRACK_M, LOCK_RAD = 1.27, -1.43, 1.55, math.radians(70)

    def __init__(self, road_map):
        parts = road_map.sections
        self._xy, self._z = np.concatenate([p.xy for p in parts]), np.concatenate([p.z for p in parts])
        self._heading = np.concatenate([p.heading_rad for p in parts])
        self._slope = np.concatenate([np.gradient(p.z, p.s) for p in parts])
        self.control = carla.CarlaEgoVehicleControl()
        self.speed = self.yaw_rate = self._wheel = self._drive = 0.0
        self.place(*self._xy[0], self._heading[0])

    def place(self, ros_x, ros_y, ros_yaw):
        self._x, self._y, self._yaw = float(ros_x), -float(ros_y), -float(ros_yaw)
        self._feel_the_road()

    @property
    def pose(self):
        return Pose(self._x, -self._y, -self._yaw)

    def _feel_the_road(self):
        nearest = np.square(self._xy - self.pose[:2]).sum(axis=1).argmin()
        self.z = float(self._z[nearest])
        self.climb = math.atan(self._slope[nearest] * math.cos(self._heading[nearest] - self.pose.yaw_rad))

    def step(self):
        control, dt = self.control, STEP_S / 4
        for _ in range(4):
            gain = float(np.interp(abs(self.speed) * 3.6, [0, 20, 60, 120], [0.95, 0.75, 0.5, 0.4]))
            self._wheel += (control.steer * self.LOCK_RAD * gain - self._wheel) * dt / 0.08
            self._drive += (5.5 * control.throttle - self._drive) * dt / 0.25
            free = self.speed + (self._drive - 9.81 * math.sin(self.climb)) * dt
            resistance = (9.0 * control.brake + 0.25 + 0.09 * abs(self.speed)) * dt
            self.speed = math.copysign(max(abs(free) - resistance, 0.0), free)
            tangent = math.tan(self._wheel)  # of the inner wheel
            self.yaw_rate = self.speed * tangent / (self.FRONT_M - self.REAR_M + abs(tangent) * self.TRACK_M / 2)
            aside = -self.REAR_M * self.yaw_rate
            self._x += (self.speed * math.cos(self._yaw) - aside * math.sin(self._yaw)) * dt
            self._y += (self.speed * math.sin(self._yaw) + aside * math.cos(self._yaw)) * dt
            self._yaw += self.yaw_rate * dt
        self._feel_the_road()

    def info(self):
        wheels = []
        for x, lock in ((self.FRONT_M, self.LOCK_RAD), (self.REAR_M, 0.0)):
            for y in (self.TRACK_M / 2, -self.TRACK_M / 2):
                wheels.append(carla.CarlaEgoVehicleInfoWheel(max_steer_angle=lock, radius=35.0))
                wheels[-1].position.x, wheels[-1].position.y = x, y
        return carla.CarlaEgoVehicleInfo(type="vehicle.stand.in", wheels=wheels)

    def odometry(self, header):
        message, (x, y, yaw) = Odometry(header=header), self.pose
        pose, twist, half_pitch = message.pose.pose, message.twist.twist, -self.climb / 2
        pose.position.x, pose.position.y, pose.position.z = x, y, self.z
        pose.orientation.x = -math.sin(half_pitch) * math.sin(yaw / 2)
        pose.orientation.y = math.sin(half_pitch) * math.cos(yaw / 2)
        pose.orientation.z = math.cos(half_pitch) * math.sin(yaw / 2)
        pose.orientation.w = math.cos(half_pitch) * math.cos(yaw / 2)
        twist.linear.x, twist.angular.z = self.speed, -self.yaw_rate
        return message


class Lens:
    def __init__(self, node, prefix, sensor, world, images):
        place, colour = sensor["spawn_point"], sensor["type"].endswith("rgb")
        camera = Camera(
            width=sensor["image_size_x"],
            height=sensor["image_size_y"],
            fov_deg=sensor["fov"],
            forward_m=place["x"],
            up_m=place["z"],
            pitch_deg=place["pitch"],
            sensor="rgb" if colour else "segmentation",
        )
        self._renderer, size = Renderer(world.polygons, camera), {"width": camera.width, "height": camera.height}
        focal = camera.width / (2 * math.tan(math.radians(sensor["fov"]) / 2))
        self._info = CameraInfo(**size, k=[focal, 0.0, camera.width / 2, 0.0, focal, camera.height / 2, 0.0, 0.0, 1.0])
        self._image = Image(**size, encoding="bgra8", step=4 * camera.width)
        self._images = node.create_publisher(Image, f"{prefix}/{sensor['id']}/image", images)
        self._infos = node.create_publisher(CameraInfo, f"{prefix}/{sensor['id']}/camera_info", 10)

    def draw(self, vehicle, look):
        rgb = self._renderer.render(vehicle.pose, look, 0.0, vehicle.z)
        self._image.data = array("B", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGRA).tobytes())

    def publish(self, header, image):
        self._info.header = self._image.header = header
        self._infos.publish(self._info)
        if image:
            self._images.publish(self._image)


class Bridge:
    def __init__(self, node, options):
        path = Path(options.map)
        text = path.read_text() if path.suffix else generate_opendrive(options.map, 1)
        world = RoadWorld(parse_opendrive(text, path.stem))
        car = json.loads(Path(options.objects).read_text())["objects"][0] if options.objects else {}
        sensors = [sensor for sensor in car.get("sensors", STOCK_SENSORS) if sensor["id"] != options.without]
        prefix, kinds = f"/carla/{car.get('id', options.role)}", {sensor["type"] for sensor in sensors}
        self._free_running, self._vehicle = options.free_running, Vehicle(world.road_map)
        self._look = random_look(np.random.default_rng(3))
        self._time_s, self._words = 1234.5678, set()
        self._answered, self._waiting, self._lock = threading.Event(), False, threading.Lock()
        self._override = False
        self._seen = {"ticks": 0, "timeouts": 0, "unexpected": 0, "commands": 0, "teleports": 0, "weathers": []}

        def publisher(kind, name, qos=10):
            return node.create_publisher(kind, name if name.startswith("/") else f"{prefix}/{name}", qos)

        images = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT) if options.best_effort else 10
        self._lenses = [Lens(node, prefix, s, world, images) for s in sensors if s["type"].startswith("sensor.camera")]
        self._clock, self._state = publisher(Clock, "/clock"), publisher(String, "/standin/state")
        self._world_status = publisher(carla.CarlaStatus, "/carla/status")
        self._status = publisher(carla.CarlaEgoVehicleStatus, "vehicle_status")
        self._odometry = publisher(Odometry, "odometry") if "sensor.pseudo.odom" in kinds else None
        self._collisions = publisher(carla.CarlaCollisionEvent, "collision")
        self._invasions = publisher(carla.CarlaLaneInvasionEvent, "lane_invasion")
        publisher(carla.CarlaEgoVehicleInfo, "vehicle_info", LATCHED).publish(self._vehicle.info())
        world_info = carla.CarlaWorldInfo(map_name=f"Carla/Maps/{path.stem}", opendrive=text)
        publisher(carla.CarlaWorldInfo, "/carla/world_info", LATCHED).publish(world_info)

        control, listen = carla.CarlaEgoVehicleControl, node.create_subscription
        listen(control, f"{prefix}/vehicle_control_cmd", lambda message: self._on_control(message, False), 10)
        listen(control, f"{prefix}/vehicle_control_cmd_manual", lambda message: self._on_control(message, True), 10)
        listen(Bool, f"{prefix}/vehicle_control_manual_override", self._on_override, LATCHED)
        listen(Bool, f"{prefix}/enable_autopilot", lambda on: on.data or self._words.discard("autopilot"), 10)
        listen(carla.CarlaWeatherParameters, "/carla/weather_control", self._on_weather, 10)
        listen(String, "/standin/do", lambda message: self._words.symmetric_difference_update([message.data]), 10)
        if "actor.pseudo.control" in kinds:
            listen(PoseMessage, f"{prefix}/control/set_transform", self._on_teleport, 10)
            listen(Twist, f"{prefix}/control/set_target_velocity", self._on_velocity, 10)
        self._words.update(options.do)

    def _on_control(self, control, manual):
        with self._lock:
            if manual == self._override:
                self._vehicle.control = control
                self._seen["commands"] += 1
                self._seen["unexpected"] += not (self._waiting or self._free_running)
                self._waiting = False
                self._answered.set()

    def _on_override(self, message):
        self._override = message.data

    def _on_teleport(self, pose):
        with self._lock:
            self._vehicle.place(
                pose.position.x, pose.position.y, 2 * math.atan2(pose.orientation.z, pose.orientation.w)
            )
            self._seen["teleports"] += 1

    def _on_velocity(self, twist):
        with self._lock:
            self._vehicle.speed = self._vehicle.speed if self._override else twist.linear.x

    def _on_weather(self, weather):
        self._seen["weathers"].append([weather.precipitation, weather.sun_altitude_angle])
        self._look = random_look(np.random.default_rng(round(weather.cloudiness + weather.sun_azimuth_angle)))

    def _once(self, word):
        present = word in self._words
        self._words.discard(word)
        return present

    def run(self, stopped):
        due_s = time.monotonic()
        while not stopped.is_set():
            if "pause" in self._words:
                time.sleep(STEP_S)
                continue
            self._tick()
            if self._free_running:
                due_s = max(due_s + STEP_S, time.monotonic() - 0.25)
                time.sleep(max(due_s - time.monotonic(), 0))
            elif not self._answered.wait(COMMAND_WAIT_S):
                self._seen["timeouts"] += self._seen["commands"] > 0  # before the first, nobody is there to answer
            self._answered.clear()

    def _tick(self):
        vehicle = self._vehicle
        with self._lock:
            if self._words & {"autopilot", "rival"}:
                vehicle.control = carla.CarlaEgoVehicleControl(throttle=0.123, steer=0.0123)
            if self._once("shove"):
                vehicle.place(*vehicle.pose.moved(0.0, -2.5))
            vehicle.step()
            self._waiting = True
        self._time_s = 0.05 if self._once("restart clock") else self._time_s + STEP_S
        self._seen["ticks"] += 1

        def header(rounding_ns=0):
            made = Header(frame_id="map")
            made.stamp.sec, made.stamp.nanosec = divmod(int(self._time_s * 1e9) + rounding_ns, 10**9)
            return made

        for lens in self._lenses:
            lens.draw(vehicle, self._look)
        self._world_status.publish(carla.CarlaStatus(frame=self._seen["ticks"], fixed_delta_seconds=STEP_S))
        self._clock.publish(Clock(clock=header().stamp))
        control = vehicle.control
        self._status.publish(carla.CarlaEgoVehicleStatus(header=header(), velocity=abs(vehicle.speed), control=control))
        if self._odometry:
            self._odometry.publish(vehicle.odometry(header()))
        if self._once("collide"):
            for _ in range(3):
                self._collisions.publish(carla.CarlaCollisionEvent(header=header()))
        if self._once("invade"):
            self._invasions.publish(carla.CarlaLaneInvasionEvent(header=header(), crossed_lane_markings=[3]))
        for lens in [] if "blind" in self._words else self._lenses:
            lens.publish(header(-1), image="no images" not in self._words)
        now = {"speed": vehicle.speed, "throttle": control.throttle, "brake": control.brake, "climb": vehicle.climb}
        self._state.publish(String(data=json.dumps(self._seen | now | {"override": self._override})))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--map", default="highway", help="an .xodr file, or a style of generated map")
    parser.add_argument("--objects", help="the spawner's file; without it, the car has the stock camera")
    parser.add_argument("--role", default="hero")
    parser.add_argument("--without", help="the id of a sensor that fails to spawn")
    parser.add_argument("--best-effort", action="store_true", help="as a QoS override of the images would")
    parser.add_argument("--free-running", action="store_true", help="20 ticks a second, and no wait for commands")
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
