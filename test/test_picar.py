"""The car's graph with its real drivers, over real DDS, on emulated boards."""

import json
import os
import shutil
import signal
import termios
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from bags import decoded
from car_faults import FINAL, PASSING, driving, until
from emulated_car import ARM, BOARDS, EmulatedCar
from running import failure, hosts, lanekeep, refusal, started

from lanekeep import Dataset
from lanekeep.data import topics
from lanekeep.data.topics import Topic
from lanekeep.driving.records import Phase

pytest.importorskip("rclpy")


@pytest.fixture
def car():
    with EmulatedCar("hat-v4", "car") as emulated:
        yield emulated


def stays_stopped(car, seconds=0.4):
    end_s = time.monotonic() + seconds
    until(lambda: car.driven or time.monotonic() > end_s)
    return not car.driven


@pytest.mark.parametrize("route", ["outer", "outer-clockwise"])
def test_each_board_laps_the_track(route):
    with ExitStack() as stack:  # side by side, since a lap takes real time
        cars = [stack.enter_context(EmulatedCar(board, board, route, laps=1)) for board in BOARDS]
        runs = [stack.enter_context(driving(car)) for car in cars]
        assert not any(car.driven for car in cars)
        until(lambda: all(car.trial.done for car in cars), lambda: [run.arm() for run in runs] and time.sleep(0.2))
    for car in cars:
        assert (car.score["completed"], car.score["departures"]) == (True, 0), car.board
        assert car.score["offset_abs_mean_m"] < 0.03, car.board
    assert not cars[2].state.pins_driven[23]  # the v5's charger


def test_each_passing_fault_stops_the_motors_until_the_car_is_armed_again(car):
    with driving(car) as run:
        for name, (cause, mend, reason) in PASSING.items():
            run.arm(by_key=True)
            seen = len(run.shown)
            cause(run)
            until(lambda: not car.driven)
            mend(run)
            assert stays_stopped(car), name
            until(lambda: f"Stopped: {reason}".encode() in run.shown[seen:])  # noqa: B023
        run.arm()
        car.pad.unplug()
        until(lambda: not car.driven)
        run.type(b"\n")
        assert stays_stopped(car)
        assert b"not armed: controller lost" in run.shown


@pytest.mark.parametrize("name", list(FINAL)[1:])
def test_a_fault_that_ends_the_run_leaves_the_motors_at_zero(name):
    cause, status = FINAL[name]
    with EmulatedCar(BOARDS[list(FINAL).index(name) % 3], "car") as car, driving(car) as run:
        run.arm()
        cause(run)
        until(lambda: not car.driven)
        assert run.process.wait(30) == status or status is None
        assert stays_stopped(car)


def test_a_killed_console_leaves_the_terminal_as_it_was(car):
    with driving(car) as run:
        run.signal("console", signal.SIGKILL)
        assert run.process.wait(30) == 1
        assert termios.tcgetattr(run.terminal)[3] & termios.ECHO


def test_a_bus_that_stays_dead_is_named_and_the_motors_stop_when_it_is_back(car):
    with driving(car) as run:
        run.arm()
        car.state.failing_transfers = 10**9
        assert run.process.wait(30) == 1
        assert b"switch the car off" in run.shown
        car.state.failing_transfers = 0
        until(lambda: not car.driven)


def test_motors_that_were_left_running_are_stopped_by_stop(car):
    with driving(car) as run:
        run.arm()
        assert "another lanekeep has the motors" in refusal("calibrate", env=car.environment)
        run.arm()
        victims = run.watchdog(), hosts(run.process)["picar"]
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for victim in victims:
                os.kill(victim, number)
    assert car.driven  # as the chip would be
    lanekeep("stop", env=car.environment)
    assert not car.driven


def test_a_gamepad_labels_only_while_it_is_in_control(car, observer):
    batteries = observer.listen(topics.BATTERY)
    with driving(car, "--mode", "dagger", "--record", "bag") as run:
        run.arm()
        time.sleep(0.5)
        car.pad.stick(right=1.0)
        until(lambda: car.steering == pytest.approx(-1, abs=0.03))
        time.sleep(0.5)
        assert car.duties[0] > car.duties[1] > 0
        car.pad.stick(right=0.0)
        until(lambda: car.steering > -0.5)
        observer.until(lambda: batteries)
        run.process.terminate()
        assert run.process.wait(30) == 0
    assert batteries[0].voltage == pytest.approx(7.9, abs=0.01)
    assert decoded(Path("bag"))[topics.COMPRESSED.name][0].data[:2] == b"\xff\xd8"
    lanekeep("convert", "bag", "-o", "data")
    data = Dataset.open("data")
    assert set(data.labels["phase"]) == {Phase.TAKEOVER}
    assert data.curvature == pytest.approx(-data.info.rig.car.max_curvature)
    assert data.info.sources[0].cut["without an expert's label"] > 5


def test_a_recording_ends_whole_before_the_disk_is_full_and_the_car_drives_on(car):
    with (car.folder / "car.yaml").open("a") as profile:
        profile.write(f"recorder: {{keep_free_mib: {shutil.disk_usage('.').free / 2**20 - 1000}}}")
    with driving(car, "--mode", "expert", "--expert", "tape", "--record", "bag") as run, open("filler", "wb") as filler:  # noqa: PTH123
        run.arm()
        time.sleep(1)
        os.posix_fallocate(filler.fileno(), 0, 2 * 2**30)
        until(lambda: b"the recording was ended" in run.shown)
        filler.truncate(0)
        run.arm()
    assert decoded(Path("bag"))[topics.COMPRESSED.name]  # which needs the file's index


def test_a_video_plays_into_a_bag_whose_tape_labels_agree_with_the_sets_own(data):
    video = data / "picar_deeppicar" / "video01.avi"
    lanekeep("drive", "picar", "--camera", video, "--mode", "expert", "--model", "none", "--record", "bag")
    lanekeep("convert", "bag", "-o", "data")
    assert len(Dataset.open("data")) > 190

    bag = decoded(Path("bag"))
    frames = [topics.stamp_of(image) for image in bag[topics.COMPRESSED.name]]
    ours = {frames.index(topics.stamp_of(label)): label.position[0] for label in bag[topics.EXPERT.name]}
    theirs = [90 - int(path.stem[-3:]) for path in sorted((data / "picar_deeppicar" / "images").iterdir())]
    pairs = np.array([(ours[n], left) for n, left in enumerate(theirs) if np.isfinite(ours.get(n, np.nan))])
    assert len(pairs) > 190
    assert np.corrcoef(pairs.T)[0, 1] >= 0.7


def test_another_car_drives_from_its_own_camera_topic_by_twist_and_is_stopped_when_the_adapter_dies(car, observer):
    from lanekeep_nodes.messages import image_message

    twists = observer.listen(Topic("/cmd_vel", "geometry_msgs/msg/Twist"))
    camera = observer.publisher(topics.IMAGE._replace(name="/image_raw"))

    def film():
        camera.publish(image_message(time.time_ns(), car.pictures[car.state.frames % 2], "bgr8"))

    def film_and_arm():
        film()
        car.pad.press(ARM)

    arguments = "--board", "twist", "--camera", "/image_raw", "--mode", "expert", "--json", "score.json"
    with started("drive", "picar", *arguments, env=car.environment) as drive:
        observer.until(lambda: twists, film)
        car.pad.stick(right=-0.5)
        observer.until(lambda: twists[-1].linear.x > 0, film_and_arm)
        assert twists[-1].angular.z > 0
        os.kill(hosts(drive)["twist"], signal.SIGSTOP)
        observer.until(lambda: twists[-1].linear.x == 0, film)
    assert not car.driven


def test_a_timed_drive_gives_its_summary(car):
    lanekeep("drive", "picar", "--seconds", 1, "--json", "score.json", env=car.environment)
    summary = json.loads(Path("score.json").read_text())
    assert (summary["completed"], summary["moving_s"], summary["km"]) == (True, 0, None)  # nobody armed it


def test_the_doctor_passes_a_whole_car_and_names_each_fault(car):
    assert "hat-v4 at 0x15, battery 7.9 V" in lanekeep("doctor", "picar", env=car.environment)
    car.state.battery_v, car.state.camera_unplugged = 6.0, 1
    report = failure("doctor", "picar", env=car.environment)
    assert "down to 6.0 V" in report
    assert "is its ribbon seated" in report
    car.state.address = 0
    assert "no PiCar board answers" in refusal("drive", "picar", env=car.environment)
