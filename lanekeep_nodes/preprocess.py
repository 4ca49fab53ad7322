"""Camera frames to the network's input, as the model's metadata says."""

from functools import partial
from typing import Any

from rclpy.serialization import deserialize_message

from lanekeep.data import topics
from lanekeep.driving.images import to_rgb
from lanekeep.driving.pilot import Pilot
from lanekeep.driving.warp import Warp
from lanekeep.errors import LanekeepError
from lanekeep_nodes import frames
from lanekeep_nodes.base import BadMessageError, LanekeepNode, image_topic, message_type
from lanekeep_nodes.messages import image_message, rig_from
from lanekeep_nodes.parameters import PreprocessParameters

_ENCODINGS = {"rgb": "rgb8", "bgr": "bgr8", "yuv": "8UC3"}


class PreprocessNode(LanekeepNode[PreprocessParameters]):
    def __init__(self) -> None:
        super().__init__("preprocess", PreprocessParameters)
        self._info = Pilot.load(self.settings.model).info
        self._camera, self._steps = self._info.rig.camera, self._info.preprocessing
        # Until a vehicle says otherwise, the camera is taken for the model's own.
        self._warp = Warp(self._camera, self._info)
        encoding = _ENCODINGS.get(self._steps.colour, "mono8")
        self._publish = self.value_publisher(topics.INPUT, partial(image_message, encoding=encoding))
        self._has_rig = False
        self.subscribe(topics.RIG, self._on_rig)
        if self.settings.shares_reader:
            # The work waits its turn behind the frames that have already come, so only the newest is prepared.
            self._newest, self._work = (
                b"",
                self.every(0.001, self.skipping_bad(self.settings.image.topic, self._on_work)),
            )
            frames.listen(self, self.settings.image, self._on_frame)
        else:
            self.subscribe(image_topic(self.settings.image), self._on_image, 1, self.settings.image.reliable)

    def ready(self) -> bool:
        return self._has_rig and (self.counts["frames"] > 0 or not self.settings.wait_for_frame)

    def _on_rig(self, message: Any) -> None:
        camera = rig_from(message).camera
        self._warp, self._has_rig = Warp(camera, self._info), True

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
        if self.settings.wait_for_rig and not self._has_rig:
            return
        try:
            prepared = self._warp.prepared(to_rgb(message))
        except LanekeepError as error:
            raise BadMessageError(error) from None
        self._publish(topics.stamp_of(message), prepared)
        self.counts["frames"] += 1
        self.problem = ""


NODE = PreprocessNode
