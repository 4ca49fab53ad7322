"""Starts the stand-in for CARLA's bridge, and steers and watches it."""

import json
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from running import lanekeep, started

from lanekeep.data.topics import Topic

pytest.importorskip("rclpy")
pytest.importorskip("carla_msgs.msg._carla_status", reason="`make setup` builds it")  # the sources import too

from std_msgs.msg import String

STANDIN = sys.executable, str(Path(__file__).with_name("standin_bridge.py"))
DRIVE = "drive", "carla", "--bridge", "join"


class Server:
    def __init__(self, observer):
        self._observer, self._states = observer, observer.listen(Topic("/standin/state", "std_msgs/msg/String"))
        self._words = observer.publisher(Topic("/standin/do", "std_msgs/msg/String"))
        observer.until(lambda: self._states and self._words.get_subscription_count())

    def __getitem__(self, key):
        return json.loads(self._states[-1].data)[key]

    def do(self, word):
        self._words.publish(String(data=word))

    def until_moving(self, each=lambda: None):
        self._observer.until(lambda: self["speed"] > 3, each)

    def until_braked(self):
        self._observer.until(lambda: (self["brake"], self["throttle"], self["override"]) == (1, 0, False))

    def catch_up(self):
        """What was published while nobody listened, and one tick more."""
        self._observer.for_seconds(1.2)


@contextmanager
def bridge(observer, *options, objects=()):
    """With `objects` None the car has the stock camera; otherwise the one that lanekeep spawns with these options."""
    if objects is not None:
        lanekeep("drive", "carla", "--write-objects", "objects.json", *objects)
        options = *options, "--objects", "objects.json"
    with started(*options, command=STANDIN) as process:
        yield Server(observer)
        process.terminate()  # a killed node would linger in the next test's ROS graph
        process.wait(10)
