"""The real carla-ros-bridge and its spawner, over a fake `carla` client. These run wherever the bridge is installed."""

import json
import os
import signal
from pathlib import Path

import pytest
from real_bridge import FakeServer, late_controls, launch_words
from running import COMMAND, alive, descendants, started


@pytest.fixture(params=["drive", "launch"])
def start(request):
    """Starts a drive with `name=value` options, in either of the two ways."""
    command = request.getfixturevalue("ros2") if request.param == "launch" else COMMAND

    def starting(server, **options):
        return started(*launch_words(request.param, **options), command=command, env=server.environment)

    return starting


@pytest.mark.parametrize("tick_s", [0.01, 0.06])
def test_each_control_acts_on_the_next_tick_and_the_drive_ends_without_a_traceback(observer, start, tick_s):
    server = FakeServer(observer, tick_s)
    server.set("port-8000")
    with start(server, seconds=6) as drive:
        observer.until(lambda: drive.poll() is not None)
        output, _ = drive.communicate()
    assert (drive.returncode, "Traceback" in output) == (0, False), output
    score = json.loads(Path("score.json").read_text())
    assert (score["completed"], score["in_lane"]) == (True, 1)
    late, count = late_controls(server)
    assert (late, count > 110) == (0, True)
    assert "vehicle.tesla.model3" in [entry.get("destroyed") for entry in server.log]


def test_a_dead_server_ends_the_drive_with_the_score_so_far(observer, start):
    server = FakeServer(observer, 0.01)
    with start(server) as drive:
        server.until_moving()
        processes = descendants(drive.pid)
        server.set("dead")
        output, _ = drive.communicate(timeout=90)
    assert (drive.returncode, "has not ticked for 30 s" in output, "File " in output) == (1, True, False), output
    assert json.loads(Path("score.json").read_text())["km"] > 0.001
    observer.until(lambda: not any(map(alive, processes)))


@pytest.mark.parametrize("kill", [os.kill, os.killpg], ids=["command", "job"])
def test_nothing_outlives_a_killed_drive(observer, start, kill):
    server = FakeServer(observer, 0.01)
    with start(server) as drive:
        server.until_moving()
        processes = descendants(drive.pid)
        kill(drive.pid, signal.SIGKILL)
        observer.until(lambda: not any(map(alive, processes)))
    assert "vehicle.tesla.model3" in [entry.get("destroyed") for entry in server.log]
