"""Cuts bags into a dataset. Frames and labels are paired by stamp, never by order of arrival."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from rosbags.serde import SerdeError

from lanekeep.data import topics
from lanekeep.data.bag_reader import BagReader, Raw
from lanekeep.data.dataset import Dataset, DatasetWriter, write_dataset
from lanekeep.data.labelling import WINDOW, cut_cause, is_recovery, labels_of
from lanekeep.driving.geometry import Camera, Pixels, Pose
from lanekeep.driving.images import to_rgb
from lanekeep.driving.preprocess import fit
from lanekeep.driving.profile import Rig
from lanekeep.driving.records import Command, Decision, Guidance, Moment, Verdict, from_named
from lanekeep.errors import LanekeepError
from lanekeep.settings import check_format

# Frames that wait for their records. A busy recorder lets one topic run ahead of another, but not this far.
MAX_WAITING = 1024

_RECORDS: dict[str, tuple[str, Any]] = {
    topics.POLICY.name: ("policy", Command),
    topics.EXPERT.name: ("expert", Command),
    topics.GUIDANCE.name: ("guidance", Guidance),
    topics.DECISION.name: ("decision", Decision),
    topics.APPLIED.name: ("applied", Verdict),
}


def convert(
    sources: Sequence[Path],
    output: Path,
    stabilization_s: float | None = None,
    advance: Callable[[float], None] = lambda _: None,
) -> Dataset:
    if stabilization_s is not None and not stabilization_s >= 0:
        raise LanekeepError(f"the stabilization window must be 0 s or more, not {stabilization_s}")
    bags = [BagReader(source) for source in sources]
    total_bytes = sum(bag.size_bytes for bag in bags)
    with write_dataset(output) as writer:
        for source, bag in zip(sources, bags, strict=True):
            recording, recoveries, told = _Recording(bag, str(source), writer), 0, 0
            for moment, rgb in recording:
                cause = cut_cause(moment, recording.rig.car, stabilization_s)
                if cause:
                    writer.cut[cause] += 1
                    recoveries += cause == WINDOW and is_recovery(moment, recording.rig.car)
                else:
                    writer.add(rgb, **labels_of(moment))
                advance((bag.read_bytes - told) / total_bytes)
                told = bag.read_bytes
            writer.end_source(source.resolve().name, cut_recoveries=recoveries, notes=tuple(bag.notes))
    return Dataset.open(output)


class _Recording:
    """The frames of a bag that lanekeep recorded, each with all that shares its stamp."""

    rig: Rig

    def __init__(self, bag: BagReader, name: str, writer: DatasetWriter) -> None:
        self._bag, self._name, self._writer = bag, name, writer
        self._camera: Camera | None = None
        self._frames: dict[int, Pixels] = {}
        self._records: dict[int, dict[str, Any]] = defaultdict(dict)

    def __iter__(self) -> Iterator[tuple[Moment, Pixels]]:
        messages = iter(self._bag)
        prefix, image_topic = self._session(messages)
        for raw in messages:
            name = raw.topic.removeprefix(prefix)
            if name == topics.RIG.name:
                self.rig = Rig.parse(self._bag.decode(raw).data.encode(), f"bag {self._name}")
                self._camera = self._writer.use_rig(self.rig, self._name)
            elif image_topic in (name, raw.topic):
                yield from self._image(raw)
            elif name in _RECORDS or name == topics.ODOMETRY.name:
                self._record(name, raw)
        yield from self._release(0)

    def _session(self, messages: Iterator[Raw]) -> tuple[str, str]:
        first = next(messages, None)
        if first is None or not first.topic.endswith(f"/{topics.SESSION.name}"):
            found = sorted({raw.topic for raw in messages} | ({first.topic} if first else set()))
            raise LanekeepError(f"{self._name} was not recorded by lanekeep; its topics: {', '.join(found) or 'none'}")
        session = json.loads(self._bag.decode(first).data)
        check_format(session.get("format"), topics.BAG_FORMAT, f"bag {self._name}")
        return first.topic.removesuffix(topics.SESSION.name), session["image_topic"]

    def _image(self, raw: Raw) -> Iterator[tuple[Moment, Pixels]]:
        try:
            message = self._bag.decode(raw)
            if self._camera is None:
                raise LanekeepError("its camera is not yet known")
            stamp_ns, rgb = topics.stamp_of(message), fit(to_rgb(message), self._camera)
        except (LanekeepError, SerdeError):
            self._writer.cut["unreadable"] += 1
            return
        newest_ns = next(reversed(self._frames), -1)
        if stamp_ns == newest_ns:
            self._writer.cut["repeated"] += 1
            return
        # After a restart of the clock, old frames must not meet new records with the same stamp.
        yield from self._release(0 if stamp_ns < newest_ns else MAX_WAITING)
        self._frames[stamp_ns] = rgb

    def _record(self, name: str, raw: Raw) -> None:
        try:
            message = self._bag.decode(raw)
            if name in _RECORDS:
                field, kind = _RECORDS[name]
                values = {field: from_named(kind, message.name, message.position.tolist())}
            else:
                values = {"pose": Pose.from_ros(message.pose.pose), "speed_mps": message.twist.twist.linear.x}
        except (LanekeepError, SerdeError):
            return  # its frame is then counted as lacking this record
        known = self._records[topics.stamp_of(message)]
        known |= values | known  # the first counts: a later stop repeats the stamp of the last frame
        if len(self._records) > 4 * MAX_WAITING:  # records of frames that never came
            del self._records[next(iter(self._records))]

    def _release(self, keep: int) -> Iterator[tuple[Moment, Pixels]]:
        while len(self._frames) > keep:
            stamp_ns = next(iter(self._frames))
            yield Moment(stamp_ns, **self._records.pop(stamp_ns, {})), self._frames.pop(stamp_ns)
