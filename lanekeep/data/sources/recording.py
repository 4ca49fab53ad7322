"""A bag that lanekeep recorded. Frames and labels are paired by stamp, never by order of arrival."""

import json
import math
from array import array
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any

import numpy as np

from lanekeep.data import topics
from lanekeep.data.bag_reader import BagReader, Raw, decode
from lanekeep.data.dataset import stored_camera
from lanekeep.data.discards import Marks
from lanekeep.data.labelling import UNREADABLE, cut_cause, is_recovery, labels_of
from lanekeep.data.sources.source import ImportOptions, Reader, Sample
from lanekeep.data.timing import count_dropped
from lanekeep.driving.geometry import Camera, Pixels, Pose
from lanekeep.driving.images import to_rgb
from lanekeep.driving.preprocess import fit
from lanekeep.driving.profile import Rig
from lanekeep.driving.records import CODES, Moment, from_named
from lanekeep.errors import LanekeepError
from lanekeep.settings import check_format

# Frames that wait for their records. A busy recorder lets one topic run ahead of another, but not this far.
MAX_WAITING = 1024
DISCARDED = "discarded while driving"
_RECORDS = {topic.name: each for topic, each in topics.OF_A_MOMENT.items()}


def is_ours(bag: BagReader) -> bool:
    first = next(iter(bag), None)
    return first is not None and first.topic.endswith(f"/{topics.SESSION.name}")


class Recording(Reader):
    kind = "lanekeep bag"

    def __init__(self, bag: BagReader, options: ImportOptions) -> None:
        super().__init__(bag.path)
        self._bag, self._options = bag, options
        self._camera: Camera | None = None
        self._frames: dict[int, tuple[int, Pixels]] = {}  # by stamp, each with the number of its message
        self._records: dict[int, dict[str, Any]] = defaultdict(dict)
        self._times_s = array("d")
        self._hints: deque[tuple[int, float]] = deque([(-1, math.nan)])  # each holds after that frame
        self._scripted = False
        facts = {"vehicle", "camera", "fps", "unit", "positive", "straight", "full_lock"}
        if unused := sorted(facts & options.model_fields_set):
            self.notes.append(f"--{unused[0].replace('_', '-')} is not used, since the bag says it itself")

    def __iter__(self) -> Iterator[Sample]:
        prefix, image_topic = self._session(next(iter(self._bag)))
        self._marks = Marks(self._bag, prefix, image_topic)
        for number, raw in enumerate(self._bag):
            name, self.share_read = raw.topic.removeprefix(prefix), self._bag.share_read
            if name == topics.RIG.name:
                self.rig = Rig.parse(decode(raw).data.encode(), f"bag {self.path}")
                self._camera = stored_camera(self.rig.camera)
            elif image_topic in (name, raw.topic):
                yield from self._image(number, raw)
            elif name == topics.HINT.name:
                self._hints.append((next(reversed(self._frames), -1), CODES.get(decode(raw).data, math.nan)))
            elif name in (*_RECORDS, topics.ODOMETRY.name):
                self._record(name, raw)
        yield from self._release(0)
        self.notes += self._bag.notes
        self.dropped = count_dropped(np.array(self._times_s))

    def _session(self, first: Raw) -> tuple[str, str]:
        try:
            session = json.loads(decode(first).data)
            check_format(session.get("format"), topics.BAG_FORMAT, f"bag {self.path}")
            self._scripted = session.get("options", {}).get("expert") == "route"
            return first.topic.removesuffix(topics.SESSION.name), session["image_topic"]
        except (ValueError, KeyError, AttributeError):
            raise LanekeepError(f"bag {self.path} has a damaged {first.topic}") from None

    def _image(self, number: int, raw: Raw) -> Iterator[Sample]:
        try:
            message = decode(raw)
            if self._camera is None:
                raise LanekeepError("its camera is not yet known")
            stamp_ns, rgb = topics.stamp_of(message), fit(to_rgb(message), self._camera)
        except LanekeepError:
            self.damaged[UNREADABLE] += 1
            return
        newest_ns = next(reversed(self._frames), -1)
        if stamp_ns == newest_ns:
            self.damaged["repeated"] += 1
            return
        # After a restart of the clock, old frames must not meet new records with the same stamp.
        yield from self._release(0 if stamp_ns < newest_ns else MAX_WAITING)
        if stamp_ns < newest_ns:
            self._hints = deque([(-1, self._hints[-1][1])])
        self._frames[stamp_ns] = number, rgb
        self._times_s.append(stamp_ns / 1e9)

    def _record(self, name: str, raw: Raw) -> None:
        try:
            message = decode(raw)
            if name in _RECORDS:
                field, kind = _RECORDS[name]
                values = {field: from_named(kind, message.name, message.position.tolist())}
            else:
                values = {"pose": Pose.from_ros(message.pose.pose), "speed_mps": message.twist.twist.linear.x}
        except LanekeepError:
            return  # its frame is then counted as lacking this record
        known = self._records[topics.stamp_of(message)]
        known |= values | known  # the first counts: a later stop repeats the stamp of the last frame
        if len(self._records) > 4 * MAX_WAITING:  # records of frames that never came
            del self._records[next(iter(self._records))]

    def _release(self, keep: int) -> Iterator[Sample]:
        while len(self._frames) > keep:
            stamp_ns = next(iter(self._frames))
            number, rgb = self._frames.pop(stamp_ns)
            moment, car = Moment(stamp_ns, **self._records.pop(stamp_ns, {})), self.rig.car
            labels, cut = labels_of(moment), cut_cause(moment, car, self._options.stabilization)
            cut = DISCARDED if self._marks.cover(number, stamp_ns) else cut
            while len(self._hints) > 1 and self._hints[1][0] < stamp_ns:
                self._hints.popleft()
            # A scripted expert follows the route, whatever the model was told.
            if not (self._scripted or math.isnan(self._hints[0][1])):
                labels["turn"] = self._hints[0][1]
            if self._options.side and math.isnan(labels["side"]):
                labels["side"] = CODES[self._options.side]
            yield Sample(labels, rgb.view, cut, is_recovery(moment, car), (), moment)
