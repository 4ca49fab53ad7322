"""The quirks of the real bridge, as the stand-in plays them: its flawed wait, a dead server and the Traffic Manager."""

import json
import os
import signal
from pathlib import Path

import pytest
from bridging import DRIVE, bridge
from running import alive, hosts, scored, started


@pytest.mark.parametrize("tick_s", [0.01, 0.06])
def test_each_control_acts_on_the_tick_after_its_frame_though_the_picture_comes_late(observer, tick_s):
    with bridge(observer, "--tick-s", tick_s, "--camera-s", 0.02) as server:
        score = scored(*DRIVE, "--seconds", 4)
        server.catch_up()
        assert (score["completed"], server["late"]) == (True, 0)
        assert server["in_time"] > 50


@pytest.mark.parametrize(("tick_s", "pace"), [(0.01, []), (0.06, []), (0.02, ["--fast"])])
def test_a_lead_of_the_bridge_is_taken_back(observer, tick_s, pace):
    with bridge(observer, "--tick-s", tick_s) as server, started(*DRIVE, *pace):
        server.until_moving()
        late, ticks = server["late"], server["ticks"]
        server.do("slow lidar")
        observer.until(lambda: server["ticks"] > ticks + 60)
        assert server["late"] - late <= 2
        assert server["speed"] > 3


def test_a_dead_server_ends_the_drive_with_the_score_so_far_and_a_longer_pause_does_not(observer):
    Path("car.yaml").write_text("carla: {timeout_s: 12}")
    with bridge(observer) as server, started(*DRIVE, "--vehicle", "car.yaml", "--json", "score.json") as drive:
        server.until_moving()
        server.do("pause")
        observer.for_seconds(6)
        assert drive.poll() is None
        ticks = server["ticks"]
        server.do("pause")
        observer.until(lambda: server["ticks"] > ticks + 5)
        server.do("dead server")
        output, _ = drive.communicate(timeout=60)
    assert (drive.returncode, "has not ticked for 4 s" in output.splitlines()[-1]) == (1, True)
    assert "Error occurred at" not in output
    score = json.loads(Path("score.json").read_text())
    assert (score["completed"], score["ended_by"]) == (False, "a fault")
    assert score["km"] > 0.001


def test_autopilot_is_left_alone_unless_it_drives(observer):
    with bridge(observer, "--do", "port 8000 is taken"):
        assert scored(*DRIVE, "--fast", "--seconds", 2)["completed"]


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "suspended"])
def test_the_brake_is_on_after_the_whole_job_is_hit(observer, fault):
    with bridge(observer, "--free-running") as server, started(*DRIVE) as drive:
        server.until_moving()
        watchdog = hosts(drive)["carla_watchdog"]
        os.killpg(drive.pid, fault)
        server.until_braked()
        os.killpg(drive.pid, signal.SIGKILL)
        observer.until(lambda: not alive(watchdog))
        server.catch_up()
        assert server["brake"] == 1
