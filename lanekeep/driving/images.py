"""ROS image messages to RGB arrays, with the same results as cv_bridge and compressed_image_transport."""

import base64
from typing import Any

import cv2
import numpy as np

from lanekeep.driving.geometry import Pixels
from lanekeep.errors import LanekeepError, OversizedError
from lanekeep.process import MAX_IMAGE_SIDE

# OpenCV names a Bayer pattern by its second row, and ROS by its first.
_BAYER = {
    "bayer_rggb": cv2.COLOR_BayerBG2RGB,
    "bayer_bggr": cv2.COLOR_BayerRG2RGB,
    "bayer_gbrg": cv2.COLOR_BayerGR2RGB,
    "bayer_grbg": cv2.COLOR_BayerGB2RGB,
}
_LAYOUTS: dict[str, tuple[int, int | None]] = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
    **{name: (1, conversion) for name, conversion in _BAYER.items()},
}
# encoding: (channels, bytes per channel, OpenCV conversion)
_PACKED: dict[str, tuple[int, int, int | None]] = {
    **{f"{name}{8 * depth}": (n, depth, how) for name, (n, how) in _LAYOUTS.items() for depth in (1, 2)},
    **dict.fromkeys(("yuv422", "uyvy"), (2, 1, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), (2, 1, cv2.COLOR_YUV2RGB_YUY2)),
}
# cv_bridge writes these for an array that it is given no encoding for, which is in OpenCV's order. 16UC1 is a depth.
_UNNAMED = {"8uc": "mono8", "8uc1": "mono8", "8uc3": "bgr8", "8uc4": "bgra8", "16uc3": "bgr16", "16uc4": "bgra16"}
# A full plane of brightness, and under it the colour: (rows in all, for each row of the image; OpenCV conversion)
_PLANAR = {"nv21": (1.5, cv2.COLOR_YUV2RGB_NV21), "nv12": (1.5, cv2.COLOR_YUV2RGB_NV12), "nv24": (3, None)}


def to_rgb(message: Any) -> Pixels:
    """From a sensor_msgs Image or CompressedImage, as rclpy or rosbags gives it."""
    data = np.frombuffer(message.data, np.uint8)
    try:
        return _decompress(data, message.format) if hasattr(message, "format") else _unpack(data, message)
    except cv2.error as error:
        raise LanekeepError(f"the image cannot be converted: {error.err}") from None


def _decompress(data: Pixels, format_name: str) -> Pixels:
    """The format is "jpeg", or such as "rgb8; jpeg compressed bgr8": the camera's encoding, and the one stored."""
    original, _, stored = format_name.lower().partition(";")
    if "compresseddepth" in stored or original.strip() in ("16uc1", "32fc1"):
        raise LanekeepError(f"the compressed image ({format_name!r}) holds depths, and is no picture")
    rgb = decode_picture(data, format_name)
    pattern = _BAYER.get(original.strip().rstrip("0123456789"))
    if pattern is not None and np.array_equal(rgb[..., 0], rgb[..., 2]):  # the mosaic itself, stored as grey
        return np.asarray(cv2.cvtColor(cv2.extractChannel(rgb, 0), pattern))
    return np.asarray(cv2.cvtColor(rgb, cv2.COLOR_BGR2RGB)) if "compressed rgb" in stored else rgb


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
    encoding = _UNNAMED.get(encoding, encoding)
    if encoding in _PLANAR:
        (scale, conversion), channels, depth = _PLANAR[encoding], 1, 1
    elif encoding in _PACKED:
        scale, (channels, depth, conversion) = 1, _PACKED[encoding]
    else:
        raise LanekeepError(
            f"the image encoding {message.encoding!r} is no picture's: those are rgb, bgr, rgba, bgra, mono and "
            "Bayer in 8 or 16 bits, 8UC1, 8UC3, 8UC4, 16UC3, 16UC4, YUV 4:2:2, nv12, nv21 and nv24"
        )
    rows, row_bytes = int(scale * height), width * channels * depth
    if step < row_bytes or data.size < rows * step:
        raise LanekeepError(f"a {width}x{height} {encoding} image cannot have step {step} in {data.size} bytes")

    lines = data[: rows * step].reshape(rows, step)
    if encoding == "nv24":
        return _from_nv24(lines[:height, :width], lines[height:].reshape(height, step, 2)[:, :width])
    image: Any = lines[:, :row_bytes]
    if depth == 2:
        wide = np.ascontiguousarray(image).view(">u2" if message.is_bigendian else "<u2")
        image = np.rint(wide / 257).astype(np.uint8)
    image = image.reshape(rows, width, channels)
    return np.asarray(image if conversion is None else cv2.cvtColor(image, conversion))


def _from_nv24(y: Pixels, uv: Pixels) -> Pixels:
    """OpenCV lacks this one, so each pixel goes through as a pair of YUY2 pixels."""
    pairs = np.dstack([y, uv[..., 0], y, uv[..., 1]]).reshape(len(y), -1, 2)
    return np.ascontiguousarray(cv2.cvtColor(pairs, cv2.COLOR_YUV2RGB_YUY2)[:, ::2], np.uint8)
