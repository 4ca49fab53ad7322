"""Puts the fake `carla` client under the real bridge, and compares what was sent with what the server ran."""

import json
import os
import shutil
from pathlib import Path

import pytest
from carla_server import STEP_S

from lanekeep.data.topics import Topic, stamp_of

pytest.importorskip("carla_ros_bridge")
if not shutil.which("ros2"):
    pytest.skip("the ros2 command is not installed", allow_module_level=True)

HERE = Path(__file__).parent
TOWN = "highway"


class FakeServer:
    def __init__(self, observer, tick_s):
        self._observer, self._folder = observer, Path("server").resolve()
        shutil.rmtree(self._folder, ignore_errors=True)
        self._folder.mkdir()
        self.set("ticks.jsonl")
        self.set("settings.json", json.dumps({"tick_s": tick_s, "town": TOWN}))
        paths = os.pathsep.join([str(HERE / "fake_carla"), str(HERE), os.environ.get("PYTHONPATH", "")])
        self.environment = os.environ | {
            "FAKE_CARLA": str(self._folder),
            "PYTHONPATH": paths,
        }
        self.sent = observer.listen(Topic("/carla/hero/vehicle_control_cmd", "carla_msgs/msg/CarlaEgoVehicleControl"))

    def set(self, name, text=""):
        (self._folder / name).write_text(text)

    @property
    def log(self):
        return [json.loads(line) for line in (self._folder / "ticks.jsonl").read_text().split("\n")[:-1]]

    def until_moving(self):
        self._observer.until(lambda: any(entry.get("speed", 0) > 3 for entry in self.log[-1:]))

    def driven_ticks(self):
        """Each tick from the first control that drives to the last, with what was sent for the frame before it."""
        sent = {round(stamp_of(each) / 1e9 + STEP_S, 3): each for each in self.sent if each.brake < 1}
        ticks = [(entry, round(entry["time_s"], 3)) for entry in self.log if "time_s" in entry]
        return [(entry, sent.get(time_s)) for entry, time_s in ticks if min(sent) <= time_s <= max(sent)]


def late_controls(server):
    """How many ticks of the drive ran without the answer to the frame before them, and of how many."""
    ticks = server.driven_ticks()
    late = sum(not sent or entry["control"] != [sent.steer, sent.throttle, sent.brake] for entry, sent in ticks)
    return late, len(ticks)


def launch_words(way, **options):
    """The arguments of `lanekeep` for the way "drive", and of `ros2` for the way "launch"."""
    options |= {"town": TOWN, "bridge": "start"}
    if way == "drive":
        return ["drive", "carla", "--json=score.json", *(f"--{key}={value}" for key, value in options.items())]
    return ["launch", "lanekeep", "carla.launch.py", "score:=score.json", *(f"{k}:={v}" for k, v in options.items())]
