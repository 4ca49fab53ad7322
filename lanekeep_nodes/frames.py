"""One DDS reader for all the nodes of a process that need a camera's frames.

An 800x600 frame is four times the shared memory of a Fast DDS sender, so each reader has to ask for parts of it
again, and two readers fall behind where one does not.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from lanekeep_nodes.base import LanekeepNode, image_topic
from lanekeep_nodes.parameters import CameraTopic, FrameReaderParameters

DEPTH = 200  # 10 s at 20 Hz
_LISTENERS: dict[CameraTopic, list[Callable[[bytes], None]]] = {}
_ENDERS: dict[CameraTopic, Callable[[], object]] = {}


class FrameReaderNode[P: FrameReaderParameters](LanekeepNode[P]):
    """Ready once it knows the vehicle's rig and, with `wait_for_frame`, once it has had a frame that it wants."""

    has_rig = has_frame = False

    def wants_frames(self) -> bool:
        return True

    def ready(self) -> bool:
        return self.has_rig and (self.has_frame or not (self.settings.wait_for_frame and self.wants_frames()))


def listen(node: LanekeepNode[Any], camera: CameraTopic, callback: Callable[[bytes], None]) -> Callable[[], None]:
    """`callback` gets every frame, as it was sent. Returns the function that ends that."""
    listeners = _LISTENERS.setdefault(camera, [])

    def tell(cdr: bytes) -> None:
        for listener in listeners:
            listener(cdr)

    def end() -> None:
        listeners.remove(callback)
        if not listeners:
            _ENDERS.pop(camera)()

    if not listeners:
        subscription = node.subscribe(image_topic(camera), tell, DEPTH, camera.reliable, raw=True)
        _ENDERS[camera] = partial(node.destroy_subscription, subscription)
    listeners.append(callback)
    return end
