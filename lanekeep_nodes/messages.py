"""Between the library's values and standard messages."""

import math
import struct
from array import array
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Pose as PoseMessage
from nav_msgs.msg import Odometry
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, JointState, PointCloud2, PointField
from std_msgs.msg import Header, String

from lanekeep.driving.geometry import Camera, Pixels, Pose
from lanekeep.driving.profile import Rig
from lanekeep.driving.records import Record
from lanekeep.driving.route import POINT, Route

MAP_FRAME, CAR_FRAME, CAMERA_FRAME = "map", "base_link", "camera_optical"
# Viewers read x, y and z only as float32, which is too coarse for a map far from its origin.
_CLOUD = np.dtype([("shown", "<f4", 3), ("exact", POINT)])


def time_message(stamp_ns: int) -> Time:
    return Time(sec=stamp_ns // 10**9, nanosec=stamp_ns % 10**9)


def raw_stamp_ns(cdr: bytes) -> int:
    """Of a serialized message that starts with a header."""
    sec, nanosec = struct.unpack_from("<iI" if cdr[1] & 1 else ">iI", cdr, 4)
    return int(sec * 10**9 + nanosec)


def header(stamp_ns: int, frame_id: str = CAR_FRAME) -> Header:
    return Header(stamp=time_message(stamp_ns), frame_id=frame_id)


def _bytes(values: np.ndarray[Any, Any]) -> "array[int]":
    # Any other type is checked element by element, in Python.
    data = array("B")
    data.frombytes(np.ascontiguousarray(values).reshape(-1).view(np.uint8).data)
    return data


def record_message(stamp_ns: int, record: Record) -> JointState:
    return JointState(header=header(stamp_ns), name=list(record._fields), position=array("d", record))


def image_message(stamp_ns: int, pixels: Pixels, encoding: str) -> Image:
    height, width, channels = pixels.shape
    return Image(
        header=header(stamp_ns, CAMERA_FRAME),
        height=height,
        width=width,
        encoding=encoding,
        step=width * channels,
        data=_bytes(pixels),
    )


def jpeg_message(stamp_ns: int, jpeg: Pixels) -> CompressedImage:
    stamp = header(stamp_ns, CAMERA_FRAME)
    return CompressedImage(header=stamp, format="bgr8; jpeg compressed bgr8", data=_bytes(jpeg))


def camera_info_message(stamp_ns: int, camera: Camera) -> CameraInfo:
    # ROS counts from the centre of the first pixel.
    f, cx, cy = camera.focal_px, (camera.width - 1) / 2, (camera.height - 1) / 2
    return CameraInfo(
        header=header(stamp_ns, CAMERA_FRAME),
        height=camera.height,
        width=camera.width,
        distortion_model="plumb_bob",
        d=array("d", [0.0] * 5),
        k=np.array([f, 0, cx, 0, f, cy, 0, 0, 1]),
        r=np.eye(3).ravel(),
        p=np.array([f, 0, cx, 0, 0, f, cy, 0, 0, 0, 1, 0]),
    )


def pose_message(pose: Pose, z_m: float = 0.0) -> PoseMessage:
    message = PoseMessage()
    message.position.x, message.position.y, message.position.z = float(pose.x_m), float(pose.y_m), z_m
    message.orientation.z, message.orientation.w = math.sin(pose.yaw_rad / 2), math.cos(pose.yaw_rad / 2)
    return message


def odometry_message(stamp_ns: int, pose: Pose, speed_mps: float, yaw_rate_rps: float) -> Odometry:
    message = Odometry(header=header(stamp_ns, MAP_FRAME), child_frame_id=CAR_FRAME)
    message.pose.pose = pose_message(pose)
    message.twist.twist.linear.x, message.twist.twist.angular.z = float(speed_mps), float(yaw_rate_rps)
    return message


def route_message(route: Route, number: int) -> PointCloud2:
    """A Path has no place for hints and limits, and its thousands of nested messages are slow in Python.

    A route has no time, so the nanoseconds of its stamp number it.
    """
    cloud = np.zeros(len(route.points), _CLOUD)
    cloud["exact"], cloud["shown"] = route.points, np.c_[route.points["x"], route.points["y"], route.points["z"] * 0]
    fields = [PointField(name=name, offset=4 * i, datatype=PointField.FLOAT32, count=1) for i, name in enumerate("xyz")]
    fields += [
        PointField(name=f"{name}_m" if name in "xyz" else name, offset=12 + 8 * i, datatype=PointField.FLOAT64, count=1)
        for i, name in enumerate(POINT.names or ())
    ]
    return PointCloud2(
        header=header(number, MAP_FRAME),
        height=1,
        width=len(route.points),
        fields=fields,
        point_step=_CLOUD.itemsize,
        row_step=cloud.nbytes,
        data=_bytes(cloud),
    )


def route_from(message: PointCloud2) -> tuple[Route, int]:
    return Route(np.frombuffer(message.data, _CLOUD)["exact"].copy()), message.header.stamp.nanosec


def rig_from(message: String) -> Rig:
    return Rig.parse(message.data.encode(), "the vehicle's rig")
