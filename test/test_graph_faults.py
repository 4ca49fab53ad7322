import os
import resource
import signal
import sys
from pathlib import Path

import pytest
from running import alive, hosts, lanekeep, started

from lanekeep import Dataset
from lanekeep.data import topics
from lanekeep.driving.records import Recording, Verdict

HOST = sys.executable, "-m", "lanekeep_nodes.host"


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
@pytest.mark.parametrize("node", ["pilot", "recorder", "guard"])
def test_a_killed_or_frozen_node_stops_the_car_and_fails_the_run(observer, node, fault):
    applied = observer.listen(topics.APPLIED, Verdict)
    with started("drive", "sim") as drive:
        observer.until(lambda: applied and applied[-1][1].speed_mps > 0)
        processes = hosts(drive)
        os.kill(processes[node], fault)
        observer.until(lambda: drive.poll() is not None)
        observer.for_seconds(0.3)
        assert drive.returncode == 1
        errors = [line for line in drive.communicate()[0].splitlines() if line.startswith("error: ")]
        assert not any(map(alive, processes.values()))
    assert len(errors) == 1
    assert "the car is stopped" in errors[0]
    if node != "guard":  # the simulated car is in the guard's process, and ends with it
        assert applied[-1][1].speed_mps == 0


def test_in_lockstep_a_late_command_becomes_a_stop_and_each_frame_gets_one(observer):
    applied = observer.listen(topics.APPLIED, Verdict)
    with started("drive", "sim", "--fast") as drive:
        observer.until(lambda: applied)
        os.kill(hosts(drive)["pilot"], signal.SIGSTOP)
        observer.until(lambda: applied[-1][1].reason)
        os.kill(hosts(drive)["pilot"], signal.SIGCONT)
        count = len(applied)
        observer.until(lambda: len(applied) > count + 20)
    stamps = [stamp for stamp, _ in applied]
    assert stamps == list(range(stamps[0], stamps[-1] + 1, 50_000_000))
    assert applied[-1][1].speed_mps > 0


def test_the_nodes_do_not_outlive_the_command(observer):
    applied = observer.listen(topics.APPLIED, Verdict)
    with started("drive", "sim") as drive:
        observer.until(lambda: applied)
        processes = hosts(drive)
        drive.kill()
        observer.until(lambda: not any(map(alive, processes.values())))


def test_a_killed_recorder_leaves_all_but_its_last_second(observer):
    status = observer.listen(topics.RECORDING, Recording)
    with started("drive", "sim", "--record", "bag") as drive:
        observer.until(lambda: status and status[-1][1].written > 60)
        os.kill(hosts(drive)["recorder"], signal.SIGKILL)
        drive.wait(30)
    assert "was cut short" in lanekeep("convert", "bag", "-o", "data")
    (source,) = Dataset.open("data").info.sources
    assert source.frames + sum(source.cut.values()) >= status[-1][1].written - 20


def test_a_recorder_whose_disk_fills_up_leaves_all_but_its_last_second(observer):
    status = observer.listen(topics.RECORDING, Recording)
    with started("drive", "sim", "--record", "bag") as drive:
        observer.until(lambda: status and status[-1][1].written > 40)
        room = Path("bag/bag_0.mcap").stat().st_size + 500_000  # a write then fails halfway, as on a full disk
        resource.prlimit(hosts(drive)["recorder"], resource.RLIMIT_FSIZE, (room, room))
        observer.until(lambda: drive.poll() is not None)
        assert (drive.returncode, "recording to bag failed" in drive.communicate()[0]) == (1, True)
    lanekeep("convert", "bag", "-o", "data")
    (source,) = Dataset.open("data").info.sources
    assert source.frames + sum(source.cut.values()) >= status[-1][1].written - 20


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_every_node_exits_cleanly_on_a_signal(observer, stop):
    applied = observer.listen(topics.APPLIED, Verdict)
    with started("guard", "sim", "preprocess", "pilot", "expert", "arbiter", "recorder", command=HOST) as host:
        observer.until(lambda: applied)
        host.send_signal(stop)
        output, _ = host.communicate(timeout=30)
    assert host.returncode == 0
    assert "Traceback" not in output


@pytest.mark.parametrize(
    ("parameter", "cause"), [("stabilisation_s:=1.0", "did you mean 'stabilization_s'"), ("seed:=soon", "seed: ")]
)
def test_a_node_refuses_a_wrong_parameter(observer, parameter, cause):
    with started("arbiter", "--ros-args", "-p", parameter, command=HOST) as host:
        output, _ = host.communicate(timeout=60)
    assert host.returncode != 0
    assert cause in output
