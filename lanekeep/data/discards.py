"""The dashboard's Discard: which seconds a press marks, and which frames the marks in a bag cover."""

from bisect import bisect
from collections import defaultdict
from contextlib import suppress

from lanekeep.data import topics
from lanekeep.data.bag_reader import BagReader, decode
from lanekeep.driving.records import Discard, from_named
from lanekeep.errors import LanekeepError
from lanekeep.settings import read_yaml

DISCARD_S = 5.0
# Stamps that go on by more than this have had a pause. Those that go back by more are of a restarted clock.
JUMP_NS = 10**9


class Driving:
    """When the car drove during a recording, as far as that has not been discarded."""

    def __init__(self) -> None:
        self.newest_ns = -1
        self._spans: list[list[int]] = []  # each is the time after its first stamp, up to its second

    def hear(self, stamp_ns: int, moving: bool) -> None:
        """A frame's command. The time since the frame before counts as that frame's."""
        if stamp_ns < self.newest_ns - JUMP_NS:  # no mark reaches back into another clock
            self.newest_ns, self._spans = -1, []
        if stamp_ns <= self.newest_ns:  # a stop repeats the stamp of the last frame
            return
        follows = self.newest_ns >= 0 and stamp_ns - self.newest_ns <= JUMP_NS
        since_ns, self.newest_ns = self.newest_ns if follows else stamp_ns - 1, stamp_ns
        if moving and self._spans and self._spans[-1][1] == since_ns:
            self._spans[-1][1] = stamp_ns
        elif moving:
            self._spans.append([since_ns, stamp_ns])

    def discard(self) -> tuple[Discard, float]:
        """Takes away the last DISCARD_S of driving.

        Gives the mark for the stamp `newest_ns`, which also covers any standstill since, and the seconds of driving.
        """
        if not self._spans:
            raise LanekeepError("This recording has no driving left to discard.")
        wanted_ns, taken_ns, start_ns = round(DISCARD_S * 1e9), 0, 0
        while self._spans and taken_ns < wanted_ns:
            since_ns, until_ns = self._spans.pop()
            start_ns = max(since_ns, until_ns - (wanted_ns - taken_ns))
            taken_ns += until_ns - start_ns
            if start_ns > since_ns:
                self._spans.append([since_ns, start_ns])
        return Discard((self.newest_ns - start_ns) / 1e9), taken_ns / 1e9


class Marks:
    """Those of a bag. They take a pass of their own, since after a long stop a mark lies far behind its frames."""

    def __init__(self, bag: BagReader, prefix: str, image_topic: str) -> None:
        self._restarts: list[int] = []  # the number of the first frame's message after each restart of the clock
        self._stamps: dict[int, list[range]] = defaultdict(list)  # by the count of restarts before them
        mark_topic, newest_ns = prefix + topics.DISCARD.name, -1
        for number, raw in enumerate(bag if _may_have(bag, mark_topic) else ()):
            with suppress(LanekeepError):
                if raw.topic == mark_topic:
                    message = decode(raw)
                    seconds = from_named(Discard, message.name, message.position.tolist()).seconds
                    if 0 < seconds < 1e6:
                        end_ns = topics.stamp_of(message) + 1
                        self._stamps[len(self._restarts)].append(range(end_ns - round(seconds * 1e9), end_ns))
                elif raw.topic in (image_topic, prefix + image_topic):
                    before_ns, newest_ns = newest_ns, topics.stamp_of(decode(raw))
                    self._restarts += [number] * (newest_ns < before_ns - JUMP_NS)

    def cover(self, number: int, stamp_ns: int) -> bool:
        """Whether the frame with this stamp, in the bag's message of this number, is discarded."""
        return any(stamp_ns in stamps for stamps in self._stamps[bisect(self._restarts, number)])


def _may_have(bag: BagReader, topic: str) -> bool:
    """Most bags have no mark, and their metadata saves them the pass."""
    with suppress(LanekeepError, KeyError, TypeError):
        listed = read_yaml(bag.path / "metadata.yaml", "metadata", 2**20)["rosbag2_bagfile_information"]
        return any(each["topic_metadata"]["name"] == topic for each in listed["topics_with_message_count"])
    return True
