"""Poses, the car and the camera. Axes follow REP 103: x forward, y left, z up, positive turns left."""

import math
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from lanekeep.process import MAX_IMAGE_SIDE
from lanekeep.settings import Settings

Floats = NDArray[np.float64]
Pixels = NDArray[np.uint8]

TO_OPENCV = np.array([[1, 0, -0.5], [0, 1, -0.5], [0, 0, 1]])  # which counts from the middle of the first pixel
# Steering beyond full lock ends at this angle: the tangent soars towards 90 degrees, and changes its sign there.
MAX_WHEEL_DEG = 80
MAX_WHEEL_RAD = math.radians(MAX_WHEEL_DEG)


def wrap_rad(angle_rad: float) -> float:
    return math.remainder(angle_rad, math.tau)


class Pose(NamedTuple):
    """On the map. A car's pose is that of the middle of its rear axle."""

    x_m: float
    y_m: float
    yaw_rad: float

    @classmethod
    def from_ros(cls, pose: Any) -> "Pose":
        q = pose.orientation
        yaw_rad = math.atan2(2 * (q.w * q.z + q.x * q.y), 1 - 2 * (q.y**2 + q.z**2))
        return cls(pose.position.x, pose.position.y, yaw_rad)

    def moved(self, forward_m: float, left_m: float = 0.0, turn_rad: float = 0.0) -> "Pose":
        cos, sin = math.cos(self.yaw_rad), math.sin(self.yaw_rad)
        return Pose(
            self.x_m + forward_m * cos - left_m * sin,
            self.y_m + forward_m * sin + left_m * cos,
            self.yaw_rad + turn_rad,
        )

    def sees(self, x_m: float, y_m: float) -> tuple[float, float]:
        """How far ahead and to the left a map point lies."""
        cos, sin = math.cos(self.yaw_rad), math.sin(self.yaw_rad)
        dx, dy = x_m - self.x_m, y_m - self.y_m
        return dx * cos + dy * sin, dy * cos - dx * sin


class Car(Settings):
    wheelbase_m: float = Field(2.9, gt=0, le=20, description="Distance between the axles")
    track_m: float = Field(1.7, gt=0, le=5, description="Distance between the left and right wheels")
    lock_deg: float = Field(40.0, gt=0, lt=MAX_WHEEL_DEG, description="Full lock of a virtual centre front wheel")
    cruise_mps: float = Field(8.333, gt=0, le=70, description="Speed on a straight road")
    lateral_mps2: float = Field(2.5, gt=0, description="Sideways acceleration that bends are slowed to")
    accel_mps2: float = Field(2.0, gt=0, description="Ordinary acceleration and deceleration")
    brake_mps2: float = Field(7.0, gt=0, description="Hardest braking")

    @property
    def is_small(self) -> bool:
        """A model car, which drives on tape rather than on roads."""
        return self.wheelbase_m < 0.6

    @property
    def max_curvature(self) -> float:
        return self.curvature(1.0)

    def curvature(self, lock_fraction: float) -> float:
        wheel_rad = min(max(lock_fraction * math.radians(self.lock_deg), -MAX_WHEEL_RAD), MAX_WHEEL_RAD)
        return math.tan(wheel_rad) / self.wheelbase_m

    def lock_fraction(self, curvature: float) -> float:
        return math.atan(curvature * self.wheelbase_m) / math.radians(self.lock_deg)

    def curvatures(self, lock_fractions: Floats) -> Floats:
        wheels_rad = np.clip(lock_fractions * math.radians(self.lock_deg), -MAX_WHEEL_RAD, MAX_WHEEL_RAD)
        return np.tan(wheels_rad) / self.wheelbase_m

    def lock_fractions(self, curvatures: NDArray[np.floating[Any]]) -> Floats:
        return np.arctan(curvatures.astype(float) * self.wheelbase_m) / math.radians(self.lock_deg)

    def pursue(self, ahead_m: float, left_m: float) -> float:
        """The curvature that takes the rear axle through a point, as far as the lock allows."""
        lock = self.max_curvature
        return min(max(2 * left_m / max(ahead_m**2 + left_m**2, 1e-9), -lock), lock)

    def bend_speed_mps(self, curvature: float) -> float:
        return min(self.cruise_mps, math.sqrt(self.lateral_mps2 / max(abs(curvature), 1e-9)))


class Camera(Settings):
    """A pinhole camera on the car's centre line, with square pixels and a centred axis.

    The default is wide and high enough to see into a side road while turning, and looks just over a saloon's bonnet.
    """

    width: int = Field(160, ge=16, le=MAX_IMAGE_SIDE, description="Image width in pixels")
    height: int = Field(120, ge=16, le=MAX_IMAGE_SIDE, description="Image height in pixels")
    fov_deg: float = Field(125.0, ge=10, le=170, description="Horizontal field of view")
    forward_m: float = Field(2.6, ge=-20, le=20, description="Distance ahead of the rear axle")
    up_m: float = Field(2.6, gt=0, le=20, description="Height above the road")
    pitch_deg: float = Field(2.0, ge=-45, le=89, description="Tilt; down is positive")
    sensor: Literal["rgb", "segmentation"] = Field("rgb", description="Colours, or CARLA's class palette")

    @property
    def focal_px(self) -> float:
        return self.width / 2 / math.tan(math.radians(self.fov_deg) / 2)

    @property
    def horizon_row(self) -> float:
        """Or the image's nearer edge, where the horizon is out of view."""
        row = self.height / 2 - self.focal_px * math.tan(math.radians(self.pitch_deg))
        return min(max(row, 0), self.height)

    def projection(self, extra_pitch_rad: float = 0.0) -> Floats:
        """From a direction in the car's axes to homogeneous pixels, where the image spans 0..width."""
        pitch = math.radians(self.pitch_deg) + extra_pitch_rad
        cos, sin, focal = math.cos(pitch), math.sin(pitch), self.focal_px
        optical = np.array([[0, -1, 0], [-sin, 0, -cos], [cos, 0, -sin]])
        return np.array([[focal, 0, self.width / 2], [0, focal, self.height / 2], [0, 0, 1]]) @ optical

    def ground_to_pixels(self) -> Floats:
        """Homography from road points (ahead of the rear axle, left, 1) to pixels."""
        return self.projection() @ np.array([[1, 0, -self.forward_m], [0, 1, 0], [0, 0, -self.up_m]])

    def same_view(self, other: "Camera") -> bool:
        """At whatever size, and within what a mounting can be measured to."""
        return (
            self.sensor == other.sensor
            and self.has_aspect(other.width, other.height)
            and max(abs(self.fov_deg - other.fov_deg), abs(self.pitch_deg - other.pitch_deg)) < 0.3
            and abs(self.forward_m - other.forward_m) < 0.06 * self.up_m
            and abs(self.up_m - other.up_m) < 0.01 * self.up_m
        )

    def describe(self) -> str:
        return (
            f"{self.fov_deg:.0f} deg wide, {self.forward_m:.2f} m ahead of the rear axle, {self.up_m:.2f} m up, "
            f"{self.pitch_deg:.0f} deg down"
        )

    def has_aspect(self, width: int, height: int) -> bool:
        # One pixel of slack in the smaller image, since sizes round when they are scaled.
        return abs(width * self.height - height * self.width) <= max(width, self.width)
