"""What a CARLA server computes, played by the built-in simulator. The stand-in bridge and the fake client share it."""

import math
from pathlib import Path

import cv2
import numpy as np

from lanekeep.driving.geometry import Camera, Pose
from lanekeep.sim.generate import generate_opendrive
from lanekeep.sim.look import random_look
from lanekeep.sim.opendrive import parse_opendrive
from lanekeep.sim.render import Renderer
from lanekeep.sim.world import RoadWorld

STEP_S = 0.05
START_S = 1234.5678  # a server's clock does not start with the drive


class Town:
    def __init__(self, name):
        """`name` is an .xodr file, or a style of generated map."""
        path = Path(name)
        self.name = f"Carla/Maps/{path.stem}"
        self.opendrive = path.read_text() if path.suffix else generate_opendrive(name, 1)
        self.world = RoadWorld(parse_opendrive(self.opendrive, path.stem))
        self.look = random_look(np.random.default_rng(3))

    def set_weather(self, weather):
        self.look = random_look(np.random.default_rng(round(weather.cloudiness + weather.sun_azimuth_angle)))


class Body:
    """A car that, like CARLA's, moves in a left-handed frame and steers less at speed."""

    FRONT_M, REAR_M, TRACK_M, LOCK_RAD = 1.27, -1.43, 1.55, math.radians(70)

    def __init__(self, town):
        parts = town.world.road_map.sections
        self._xy, self._z = np.concatenate([p.xy for p in parts]), np.concatenate([p.z for p in parts])
        self._heading = np.concatenate([p.heading_rad for p in parts])
        self._slope = np.concatenate([np.gradient(p.z, p.s) for p in parts])
        self.speed = self.yaw_rate = self._wheel = self._drive = 0.0
        self.place(*self._xy[0], self._heading[0])

    def place(self, ros_x, ros_y, ros_yaw):
        self.x, self.y, self.yaw = float(ros_x), -float(ros_y), -float(ros_yaw)
        self._feel_the_road()

    @property
    def ros_pose(self):
        return Pose(self.x, -self.y, -self.yaw)

    def _feel_the_road(self):
        nearest = np.square(self._xy - self.ros_pose[:2]).sum(axis=1).argmin()
        self.z = float(self._z[nearest])
        self.climb = math.atan(self._slope[nearest] * math.cos(self._heading[nearest] + self.yaw))

    def step(self, control):
        dt = STEP_S / 4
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
            self.x += (self.speed * math.cos(self.yaw) - aside * math.sin(self.yaw)) * dt
            self.y += (self.speed * math.sin(self.yaw) + aside * math.cos(self.yaw)) * dt
            self.yaw += self.yaw_rate * dt
        self._feel_the_road()

    def wheels(self):
        """Each one's place ahead and to the left, and its lock in radians."""
        axles = (self.FRONT_M, self.LOCK_RAD), (self.REAR_M, 0.0)
        return [(x, y, lock) for x, lock in axles for y in (self.TRACK_M / 2, -self.TRACK_M / 2)]


def lens(town, kind, attributes, x_m, z_m, down_deg):
    """A function from a body to the BGRA bytes that its camera gives."""
    camera = Camera(
        width=int(attributes["image_size_x"]),
        height=int(attributes["image_size_y"]),
        fov_deg=float(attributes["fov"]),
        forward_m=x_m,
        up_m=z_m,
        pitch_deg=down_deg,
        sensor="rgb" if kind.endswith("rgb") else "segmentation",
    )
    renderer = Renderer(town.world.polygons, camera)
    return lambda body: cv2.cvtColor(
        renderer.render(body.ros_pose, town.look, 0.0, body.z), cv2.COLOR_RGB2BGRA
    ).tobytes()
