"""Records the graph's topics as they were sent, without decoding them."""

import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from std_srvs.srv import SetBool

from lanekeep.data import topics
from lanekeep.data.discards import Driving
from lanekeep.data.labelling import STANDSTILL_SHARE, TURN_LOCK
from lanekeep.data.recording import BackgroundBag, has_room
from lanekeep.data.topics import Topic
from lanekeep.driving.geometry import Car
from lanekeep.driving.records import Recording
from lanekeep.errors import LanekeepError, one_line
from lanekeep.files import refuse_existing
from lanekeep_nodes import frames
from lanekeep_nodes.base import image_topic
from lanekeep_nodes.messages import raw_stamp_ns, rig_from
from lanekeep_nodes.parameters import RecorderParameters

STATUS_S = 0.1
LOG_S = 5.0
QUIET_S = 0.15  # at the end, the last messages have come when nothing has for this long


def _value(cdr: bytes, name: str) -> float:
    record = deserialize_message(cdr, JointState)
    return float(dict(zip(record.name, record.position, strict=False)).get(name, 0.0))


class RecorderNode(frames.FrameReaderNode[RecorderParameters]):
    def __init__(self) -> None:
        super().__init__("recorder", RecorderParameters)
        self._image = image_topic(self.settings.image)
        self._bag: BackgroundBag | None = None
        self._path: Path | None = None
        self._enders: list[Callable[[], object]] = []
        self._latched: dict[Topic, bytes] = {}
        self._newest_ns = self._heard = 0
        self._car, self._turns = Car(), [0, 0]  # left and right
        self._driving = Driving()
        self._publish, self._publish_mark = map(self.record_publisher, (topics.RECORDING, topics.DISCARD))
        for topic in topics.RECORDED:
            if topic.latched:
                self.subscribe(topic, partial(self._on_latched, topic), raw=True)
        self.create_service(SetBool, "~/record", self._on_request)
        self.trigger("discard", self._discard)
        self.every(STATUS_S, self._report)
        self.every(LOG_S, lambda: self._bag and self.get_logger().info(self._bag.summary()))
        if self.settings.bag:
            refuse_existing(Path(self.settings.bag))
            self._start(Path(self.settings.bag))

    def wants_frames(self) -> bool:
        return self._path is not None

    def figures(self) -> dict[str, Any]:
        status = self._status()
        return {"frames": status.written, "dropped": status.dropped, "bag": self._path or ""}

    def close(self, failed: bool) -> None:
        give_up_s = time.monotonic() + 2.0
        quiet_s = time.monotonic() + QUIET_S
        while self._bag and not failed and time.monotonic() < min(quiet_s, give_up_s):
            heard = self._heard
            self.executor.spin_once(timeout_sec=0.02)
            quiet_s = quiet_s if heard == self._heard else time.monotonic() + QUIET_S
        self._stop()

    def _on_request(self, request: Any, response: Any) -> Any:
        try:
            if request.data and not self._path:
                self._start(self._free_path())
            response.message = f"recording to {self._path}" if request.data else self._stop()
            response.success = True
        except (LanekeepError, OSError) as error:
            response.message = one_line(error)
        return response

    def _discard(self) -> str:
        if self._bag is None:
            raise LanekeepError("Nothing is being recorded, so nothing is discarded.")
        mark, seconds = self._driving.discard()
        self._publish_mark(self._driving.newest_ns, mark)  # which is recorded as any other topic is
        return f"{seconds:.1f} more seconds of driving are marked, and `convert` will leave them out."

    def _free_path(self) -> Path:
        first = self.settings.bag or str(Path(self.settings.folder) / time.strftime("%Y-%m-%d_%H-%M-%S"))
        path, number = Path(first), 1
        while path.exists():
            number += 1
            path = Path(f"{Path(first)}-{number}")
        return path

    def _start(self, path: Path) -> None:
        if not has_room(path, self.settings):
            raise LanekeepError(f"the disk has under {self.settings.keep_free_mib:g} MiB free for {path}")
        self._path, self._turns, self._driving = path, [0, 0], Driving()
        self._enders = [frames.listen(self, self.settings.image, partial(self._on_message, self._image))]
        for topic in (topic for topic in topics.RECORDED if not topic.latched):
            subscription = self.subscribe(topic, partial(self._on_message, topic), frames.DEPTH, raw=True)
            self._enders.append(partial(self.destroy_subscription, subscription))

    def _stop(self) -> str:
        for end in self._enders:
            end()
        bag, self._bag, self._path, self._enders = self._bag, None, None, []
        if bag is None:
            return "not recording"
        bag.close()
        self.get_logger().info(bag.summary())
        return bag.summary()

    def _on_latched(self, topic: Topic, cdr: bytes) -> None:
        self._latched[topic] = cdr
        if topic == topics.RIG:
            self._car, self.has_rig = rig_from(deserialize_message(cdr, String)).car, True
        if self._bag:
            self._bag.add(topic, self._newest_ns, cdr)

    def _on_message(self, topic: Topic, cdr: bytes) -> None:
        self._heard += 1
        self.has_frame |= topic == self._image
        stamp_ns = raw_stamp_ns(cdr)
        # The bag is made with the first frame, so a run that is refused at its start leaves none behind.
        if self._bag is None and self._path and self.has_rig:
            session = json.loads(self.settings.session) | {"format": topics.BAG_FORMAT, "image_topic": self._image.name}
            self._bag = BackgroundBag(
                self._path, self.get_namespace(), self._image, json.dumps(session), stamp_ns, self.settings
            )
            for latched in self._latched.items():
                self._bag.add(latched[0], stamp_ns, latched[1])
        if self._bag:
            self._bag.add(topic, stamp_ns, cdr)
            self._newest_ns = stamp_ns
            if topic == topics.EXPERT:
                self._count_turn(_value(cdr, "curvature"))
            elif topic == topics.APPLIED:
                self._driving.hear(stamp_ns, _value(cdr, "speed_mps") >= STANDSTILL_SHARE * self._car.cruise_mps)

    def _count_turn(self, curvature: float) -> None:
        if abs(self._car.lock_fraction(curvature)) > TURN_LOCK:
            self._turns[curvature < 0] += 1

    def _status(self) -> Recording:
        return (
            Recording(True, self._bag.written, self._bag.dropped, *self._turns) if self._bag else Recording(False, 0, 0)
        )

    def _report(self) -> None:
        if self._bag:
            self._bag.check()
            self.problem = f"{self._bag.dropped} frames dropped" if self._bag.dropped else ""
        if self._bag and self._bag.disk_is_low:  # the car drives on
            self._stop()
            self.problem = f"the recording was ended, since the disk has under {self.settings.keep_free_mib:g} MiB free"
            self.get_logger().warning(self.problem)
        status = self._status()
        self._publish(self._bag.written_ns if self._bag else 0, status)


NODE = RecorderNode
