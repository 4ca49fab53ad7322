"""A camera, a video or another node's topic, as the graph's camera: JPEG frames under their capture time."""

import threading
import time
import zlib
from contextlib import closing
from typing import Any

import cv2
import numpy as np
from std_msgs.msg import String

from lanekeep.data import topics
from lanekeep.driving.geometry import Pixels
from lanekeep.driving.images import to_rgb
from lanekeep.driving.records import Fault, Reason
from lanekeep.errors import LanekeepError
from lanekeep.picar.camera import kind_of, shots
from lanekeep_nodes.bare import this_car
from lanekeep_nodes.base import BadMessageError, LanekeepNode, image_topic
from lanekeep_nodes.messages import camera_info_message, jpeg_message, time_message
from lanekeep_nodes.parameters import CameraParameters, CameraTopic

FIRST_FRAME_S = 15.0
REOPEN_S = 1.0
MAX_CLOCK_GAP_NS = 5 * 10**9  # a stamp further from now than this is from another clock


class CameraNode(LanekeepNode[CameraParameters]):
    def __init__(self) -> None:
        super().__init__("camera", CameraParameters)
        source = self.settings.capture.source
        self._kind, self._camera = kind_of(source), self.settings.rig.camera
        self._images, self._infos, self._rigs = map(self.publisher, (topics.COMPRESSED, topics.CAMERA_INFO, topics.RIG))
        self._publish_fault = self.record_publisher(topics.FAULT)
        self._info: Any = None
        self._error: Exception | None = None
        self._begun, self._closed = threading.Event(), threading.Event()
        self._started_s, self._due_ns, self._checksum = time.monotonic(), 0, -1
        self._thread = threading.Thread(target=self._capture, daemon=True)
        if self._kind == "topic":
            self.subscribe(image_topic(CameraTopic.of(source)), self._on_image, depth=1, reliable=False)
        else:
            self._thread.start()
        self.every(0.1, self._watch)

    def completed(self, given: CameraParameters) -> CameraParameters:
        if given.is_whole:
            return given
        profile = this_car()
        return given.over(CameraParameters(capture=profile.capture, rig=profile.rig(None)))

    def ready(self) -> bool:
        return self._info is not None

    def begin(self) -> None:
        self._begun.set()

    def close(self, failed: bool) -> None:
        self._closed.set()
        self._begun.set()
        if self._thread.is_alive():
            self._thread.join(0.5)  # a frozen camera never returns

    def _watch(self) -> None:
        if self._error:
            raise self._error
        if not self.ready() and time.monotonic() - self._started_s > FIRST_FRAME_S:
            raise LanekeepError(f"camera {self.settings.capture.source} gave no frame in {FIRST_FRAME_S:g} s")
        if self._kind == "video" and not self._thread.is_alive():
            self._publish_fault(0, Fault(Reason.SHUTDOWN))

    def _capture(self) -> None:
        while not self._closed.is_set():
            try:
                self._read_all()
                return
            except Exception as error:  # `_watch` raises it in the node's thread
                if not (isinstance(error, LanekeepError) and self._begun.is_set()) or self._kind == "video":
                    self._error = error
                    return
                self.problem = str(error)  # the guard has stopped the car, and the camera may be plugged in again
                self.get_logger().warning(self.problem, throttle_duration_sec=10.0)
                self._closed.wait(REOPEN_S)

    def _read_all(self) -> None:
        with closing(shots(self.settings.capture.source, self._camera.width, self._camera.height)) as frames:
            for bgr, taken_s in frames:
                if self._kind == "video" and not self._begun.is_set():  # none of it may be missed
                    self._announce(bgr)
                    self._begun.wait()
                    taken_s = time.monotonic()
                if self._closed.is_set():
                    return
                age_ns = round((time.monotonic() - taken_s) * 1e9)
                self._offer(bgr, self.get_clock().now().nanoseconds - age_ns)

    def _on_image(self, message: Any) -> None:
        try:
            bgr: Pixels = np.asarray(cv2.cvtColor(to_rgb(message), cv2.COLOR_RGB2BGR))
        except LanekeepError as error:
            raise BadMessageError(error) from None
        stamp_ns, now_ns = topics.stamp_of(message), self.get_clock().now().nanoseconds
        self._offer(bgr, min(stamp_ns, now_ns) if abs(now_ns - stamp_ns) < MAX_CLOCK_GAP_NS else now_ns)

    def _announce(self, bgr: Pixels) -> None:
        """A camera gives the size that it likes. Another aspect is taken to keep the horizontal angle."""
        height, width, _ = bgr.shape
        if not self._camera.has_aspect(width, height):
            self._camera = self._camera.changed(height=round(self._camera.width * height / width))
        self._rigs.publish(String(data=self.settings.rig.changed(camera=self._camera).model_dump_json()))
        self._info = camera_info_message(0, self._camera)

    def _offer(self, bgr: Pixels, stamp_ns: int) -> None:
        if self._info is None:
            self._announce(bgr)
        # A live sensor has noise, so the same bytes again are a frozen camera. Silence then stops the car.
        checksum, before = zlib.crc32(np.ascontiguousarray(bgr).data), self._checksum
        self._checksum, period_ns = checksum, round(1e9 / self.settings.capture.rate_hz)
        early = self._kind != "video" and 0.3 * period_ns < self._due_ns - stamp_ns < 2 * period_ns
        self.problem = "the camera repeats one frame" if checksum == before else ""
        if self.problem or early or not self._begun.is_set():
            return
        self._due_ns = min(max(self._due_ns, stamp_ns - period_ns // 2), stamp_ns + period_ns // 2) + period_ns
        size = self._camera.width, self._camera.height
        fitted = bgr if bgr.shape[1::-1] == size else cv2.resize(bgr, size, interpolation=cv2.INTER_AREA)
        jpeg = cv2.imencode(".jpg", fitted, [cv2.IMWRITE_JPEG_QUALITY, self.settings.capture.jpeg_quality])[1]
        self._info.header.stamp = time_message(stamp_ns)
        self._infos.publish(self._info)
        self._images.publish(jpeg_message(stamp_ns, jpeg))
        self.counts["frames"] += 1


NODE = CameraNode
