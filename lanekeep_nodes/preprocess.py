"""Camera frames to the network's input, as the model's metadata says."""

from functools import partial
from typing import Any

from rclpy.serialization import deserialize_message

from lanekeep.data import topics
from lanekeep.driving.images import to_rgb
from lanekeep.driving.pilot import Pilot
from lanekeep.driving.warp import Warp
from lanekeep.errors import LanekeepError
from lanekeep.picar.saved import read_calibration
from lanekeep_nodes import frames
from lanekeep_nodes.bare import this_car
from lanekeep_nodes.base import BadMessageError, image_topic, message_type
from lanekeep_nodes.messages import image_message, rig_from
from lanekeep_nodes.parameters import PreprocessParameters

_ENCODINGS = {"rgb": "rgb8", "bgr": "bgr8", "yuv": "8UC3"}


class PreprocessNode(frames.FrameReaderNode[PreprocessParameters]):
    def __init__(self) -> None:
        super().__init__("preprocess", PreprocessParameters)
        self._info = Pilot.load(self.settings.model).info
        # Until a vehicle says otherwise, the camera is taken for a model car's calibrated one, or the model's own.
        rig = self._info.rig
        if not self.settings.wait_for_rig and rig.car.is_small and read_calibration().camera:
            rig = this_car().rig(None)
        self._warp = Warp(rig.camera, self._info)
        encoding = _ENCODINGS.get(self._info.preprocessing.colour, "mono8")
        self._publish = self.value_publisher(topics.INPUT, partial(image_message, encoding=encoding))
        self.subscribe(topics.RIG, self._on_rig)
        if self.settings.shares_reader:
            # The work waits its turn behind the frames that have already come, so only the newest is prepared.
            self._newest, self._work = (
                b"",
                self.every(0.001, self.checked(self.settings.image.topic, self._on_work)),
            )
            frames.listen(self, self.settings.image, self._on_frame)
        else:
            self.subscribe(image_topic(self.settings.image), self._on_image, 1, self.settings.image.reliable)

    def _on_rig(self, message: Any) -> None:
        camera = rig_from(message).camera
        self._warp, self.has_rig = Warp(camera, self._info), True

    def _on_frame(self, cdr: bytes) -> None:
        self._newest = cdr
        if self._work.is_canceled():
            self._work.reset()

    def _on_work(self) -> None:
        self._work.cancel()
        cdr, self._newest = self._newest, b""
        if cdr:
            self._on_image(deserialize_message(cdr, message_type(image_topic(self.settings.image))))

    def _on_image(self, message: Any) -> None:
        if self.settings.wait_for_rig and not self.has_rig:
            return
        try:
            prepared = self._warp.prepared(to_rgb(message))
        except LanekeepError as error:
            raise BadMessageError(error) from None
        self._publish(topics.stamp_of(message), prepared)
        self.counts["frames"] += 1
        self.has_frame, self.problem = True, ""


NODE = PreprocessNode
