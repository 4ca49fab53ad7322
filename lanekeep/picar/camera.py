"""USB and CSI cameras, and video files. Each is read without a pause, so that no old frame waits in a queue."""

import time
from collections.abc import Generator
from pathlib import Path
from typing import Literal, NamedTuple

import cv2
import numpy as np

from lanekeep.driving.geometry import Pixels
from lanekeep.errors import LanekeepError, one_line

Kind = Literal["v4l2", "csi", "video", "topic"]


class Shot(NamedTuple):
    bgr: Pixels
    taken_s: float  # on the monotonic clock


Shots = Generator[Shot, None, None]


def kind_of(source: str) -> Kind:
    if source.lower() == "csi":
        return "csi"
    if source.lower() == "usb" or source.startswith("/dev/"):
        return "v4l2"
    if Path(source).is_file():
        return "video"
    if source.startswith("/") and not Path(source).suffix:
        return "topic"
    raise LanekeepError(f"camera {source!r} is neither usb, csi, a /dev/video device, a video file nor a /topic")


def shots(source: str, width: int, height: int) -> Shots:
    """They end with a video. A camera that fails raises LanekeepError."""
    kind = kind_of(source)
    return _csi(width, height) if kind == "csi" else _v4l2(source, width, height) if kind == "v4l2" else _video(source)


def _taken_s(claimed_s: float) -> float:
    """Most drivers stamp frames with the monotonic clock. For the others, arrival has to do."""
    now_s = time.monotonic()
    return claimed_s if 0 <= now_s - claimed_s < 5 else now_s


def _v4l2(source: str, width: int, height: int) -> Shots:
    if source.lower() == "usb":  # on a Pi, /dev/video0 may be a part of the chip's own image pipeline
        source = str(min(Path("/dev/v4l/by-id").glob("*-video-index0"), default="/dev/video0"))
    if not Path(source).exists():
        raise LanekeepError(f"there is no camera at {source}: is it plugged in?")
    capture = cv2.VideoCapture(source, cv2.CAP_V4L2)
    try:
        capture.set(cv2.CAP_PROP_FRAME_WIDTH, width)
        capture.set(cv2.CAP_PROP_FRAME_HEIGHT, height)
        capture.set(cv2.CAP_PROP_BUFFERSIZE, 2)  # one being filled while one is read; a single one halves the rate
        while (read := capture.read())[0]:
            yield Shot(np.asarray(read[1]), _taken_s(capture.get(cv2.CAP_PROP_POS_MSEC) / 1000))
    finally:
        capture.release()
    raise LanekeepError(f"camera {source} gives no frame: is it unplugged, in use, or are you not in the group video?")


def _csi(width: int, height: int) -> Shots:
    try:
        from picamera2 import Picamera2
    except ImportError:
        raise LanekeepError(
            "a CSI camera needs picamera2; where that is missing, run camera_ros and use its topic as the camera"
        ) from None
    try:
        with Picamera2() as camera:
            # The fastest mode often uses only the middle of the sensor, which would narrow the view.
            mode = min(camera.sensor_modes, key=lambda mode: (-mode["crop_limits"][2], mode["size"]))
            main = {"size": (width, height), "format": "RGB888"}  # that name gives BGR bytes
            camera.configure(camera.create_video_configuration(main, raw={"size": mode["size"]}, queue=False))
            camera.start()
            while True:
                (bgr,), about = camera.capture_arrays(["main"])
                yield Shot(bgr, _taken_s(about["SensorTimestamp"] / 1e9))
    except (RuntimeError, IndexError) as error:
        raise LanekeepError(f"the CSI camera gives no frame ({one_line(error)}): is its ribbon seated?") from None


def _video(path: str) -> Shots:
    """At the pace at which it was taken."""
    capture, count = cv2.VideoCapture(str(Path(path).resolve())), 0
    try:
        rate_hz, due_s = capture.get(cv2.CAP_PROP_FPS), 0.0
        while (read := capture.read())[0]:
            due_s = max(due_s + 1 / (rate_hz if 1 <= rate_hz <= 240 else 20), time.monotonic())
            time.sleep(max(due_s - time.monotonic(), 0))
            count += 1
            yield Shot(np.asarray(read[1]), time.monotonic())
    finally:
        capture.release()
    if not count:
        raise LanekeepError(f"{path} is not a video that OpenCV can read")
