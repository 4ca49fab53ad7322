"""ROS image messages to RGB arrays, with the same results as cv_bridge."""

import base64
from typing import Any

import cv2
import numpy as np

from lanekeep.driving.geometry import Pixels
from lanekeep.errors import LanekeepError, OversizedError
from lanekeep.process import MAX_IMAGE_SIDE

# encoding: (channels, bytes per channel, OpenCV conversion)
_PACKED: dict[str, tuple[int, int, int | None]] = {
    "rgb8": (3, 1, None),
    "bgr8": (3, 1, cv2.COLOR_BGR2RGB),
    "rgba8": (4, 1, cv2.COLOR_RGBA2RGB),
    "bgra8": (4, 1, cv2.COLOR_BGRA2RGB),
    "mono8": (1, 1, cv2.COLOR_GRAY2RGB),
    "rgb16": (3, 2, None),
    "bgr16": (3, 2, cv2.COLOR_BGR2RGB),
    "rgba16": (4, 2, cv2.COLOR_RGBA2RGB),
    "bgra16": (4, 2, cv2.COLOR_BGRA2RGB),
    "mono16": (1, 2, cv2.COLOR_GRAY2RGB),
    "yuv422": (2, 1, cv2.COLOR_YUV2RGB_UYVY),
    "uyvy": (2, 1, cv2.COLOR_YUV2RGB_UYVY),
    "yuv422_yuy2": (2, 1, cv2.COLOR_YUV2RGB_YUY2),
    "yuyv": (2, 1, cv2.COLOR_YUV2RGB_YUY2),
    # OpenCV names a Bayer pattern by its second row, and ROS by its first.
    "bayer_rggb8": (1, 1, cv2.COLOR_BayerBG2RGB),
    "bayer_bggr8": (1, 1, cv2.COLOR_BayerRG2RGB),
    "bayer_gbrg8": (1, 1, cv2.COLOR_BayerGR2RGB),
    "bayer_grbg8": (1, 1, cv2.COLOR_BayerGB2RGB),
}
# A full plane of brightness, and under it half as many rows of colour.
_PLANAR = {"nv21": cv2.COLOR_YUV2RGB_NV21, "nv12": cv2.COLOR_YUV2RGB_NV12}


def to_rgb(message: Any) -> Pixels:
    """From a sensor_msgs Image or CompressedImage, as rclpy or rosbags gives it."""
    data = np.frombuffer(message.data, np.uint8)
    try:
        return decode_picture(data, message.format) if hasattr(message, "format") else _unpack(data, message)
    except cv2.error as error:
        raise LanekeepError(f"the image cannot be converted: {error.err}") from None


def _check_size(width: int, height: int) -> None:
    if not (0 < width <= MAX_IMAGE_SIDE and 0 < height <= MAX_IMAGE_SIDE):
        raise (OversizedError if width and height else LanekeepError)(
            f"the image is {width}x{height}; each side must be 1 to {MAX_IMAGE_SIDE} pixels"
        )


def decode_picture(data: Pixels, format_name: str) -> Pixels:
    try:
        bgr = cv2.imdecode(data, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
    except cv2.error as error:
        if "MAX_IMAGE" in error.err:
            raise OversizedError(f"the compressed image has a side over {MAX_IMAGE_SIDE} pixels") from None
        bgr = None
    if bgr is None:
        raise LanekeepError(f"the compressed image ({format_name!r}, {data.size} bytes) cannot be decoded")
    _check_size(bgr.shape[1], bgr.shape[0])
    return np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB))


def to_jpeg(rgb: Pixels, widest: int = 400) -> bytes:
    height, width = rgb.shape[:2]
    small = cv2.resize(rgb, (widest, height * widest // width), interpolation=cv2.INTER_AREA) if width > widest else rgb
    return cv2.imencode(".jpg", cv2.cvtColor(small, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()


def data_url(rgb: Pixels) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(to_jpeg(rgb)).decode()}"


def _unpack(data: Pixels, message: Any) -> Pixels:
    encoding, width, height, step = message.encoding.lower(), message.width, message.height, message.step
    _check_size(width, height)
    if encoding in _PLANAR:
        rows, (channels, depth, conversion) = height * 3 // 2, (1, 1, _PLANAR.get(encoding))
    elif encoding in _PACKED:
        rows, (channels, depth, conversion) = height, _PACKED[encoding]
    else:
        known = ", ".join([*_PACKED, *_PLANAR])
        raise LanekeepError(f"the image encoding {message.encoding!r} is not one of {known}")
    row_bytes = width * channels * depth
    if step < row_bytes or data.size < rows * step:
        raise LanekeepError(f"a {width}x{height} {encoding} image cannot have step {step} in {data.size} bytes")

    image: Any = data[: rows * step].reshape(rows, step)[:, :row_bytes]
    if depth == 2:
        wide = np.ascontiguousarray(image).view(">u2" if message.is_bigendian else "<u2")
        image = np.rint(wide / 257).astype(np.uint8)
    image = image.reshape(rows, width, channels)
    return np.asarray(image if conversion is None else cv2.cvtColor(image, conversion))
