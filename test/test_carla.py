"""The whole graph against a stand-in for CARLA's bridge, over real DDS."""

import json
import os
import signal
from pathlib import Path

import numpy as np
import pytest
from bags import decoded
from bridging import DRIVE, bridge
from running import failure, hosts, lanekeep, scored, started

from lanekeep import Dataset, Pilot
from lanekeep.data import topics
from lanekeep.data.topics import Topic
from lanekeep.driving.records import Decision, Phase, Reason, Verdict

carla_msgs, sensor_msgs, std_msgs = map(pytest.importorskip, ("carla_msgs.msg", "sensor_msgs.msg", "std_msgs.msg"))

OVERRIDE = Topic("/carla/hero/vehicle_control_manual_override", "std_msgs/msg/Bool", latched=True)
MANUAL = Topic("/carla/hero/vehicle_control_cmd_manual", "carla_msgs/msg/CarlaEgoVehicleControl")


def test_the_shipped_model_laps_town07_with_one_command_for_each_tick(observer, town07):
    with bridge(observer, "--map", town07, "--do", "autopilot") as server:
        with started(*DRIVE, "--town", "town07", "--route", "outer", "--fast", "--json", "score.json") as drive:
            for ticks in range(700, 2801, 700):  # each part of the lap has its own patience
                observer.until(lambda: server["ticks"] > ticks or drive.poll() is not None)  # noqa: B023
            assert (server["timeouts"], server["unexpected"]) == (0, 0)
            assert drive.wait(60) == 0
        server.until_braked()
    score = json.loads(Path("score.json").read_text())
    assert (score["completed"], score["fast_enough"], score["departures"], score["guard_stops"]) == (True, True, 0, 0)
    assert score["km"] == pytest.approx(1.24, abs=0.02)
    assert score["offset_abs_mean_m"] < 0.15


def test_a_dagger_bag_of_many_starts_and_weathers_converts_and_trains(observer):
    pytest.importorskip("torch")
    with bridge(observer, "--map", "town") as server:
        many = "--starts", 2, "--weather", "Clear,rain", "--seconds", 15
        score = scored(*DRIVE, "--mode", "dagger", "--fast", "--record", "bag", *many)
        server.catch_up()
        assert server["weathers"] == [[0, 60], [60, 45]]
    assert [(start["weather"], start["completed"]) for start in score["starts"]] == [("clear", True), ("rain", True)]
    lanekeep("convert", "bag", "-o", "data")
    data = Dataset.open("data")
    assert len(data) > 250
    assert data.info.rig.car.wheelbase_m == pytest.approx(2.7)
    # Off centre, the label points back: it has the other sign than the offset.
    straight_on = (np.abs(data.labels["offset_m"]) > 0.3) & (np.abs(data.labels["heading_error_rad"]) < 0.05)
    assert np.median((data.curvature * data.labels["offset_m"])[straight_on]) < 0
    lanekeep("train", "data", "-o", "new.onnx", "--epochs", 1)
    assert Pilot.load("new.onnx").camera == Pilot.load("road").camera


def test_a_sweep_collects_and_scores_in_carla_and_says_who_learnt_elsewhere(observer):
    pytest.importorskip("torch")
    Path("both.yaml").write_text(
        "seeds: [1]\nscoring: {place: carla, maps: [highway], km: 0.03, returns: 0}\n"
        "base: {rounds: 1, frames: 100, every: 2, training: {steps: 5}}\n"
        "variants: {here: {collect_in: carla}, elsewhere: {collect_in: sim}}"
    )
    with bridge(observer):
        shown = lanekeep("sweep", "both.yaml", "-o", "out")
    assert "elsewhere learnt from sim, and is scored on another source: carla" in shown
    assert "here learnt" not in shown.replace("elsewhere", "")
    results = [json.loads(file.read_text()) for file in Path("out/jobs").glob("*/result.json")]
    assert [(result["frames"] > 40, "collisions" in result["scores"][0]) for result in results] == [(True, True)] * 2


def test_a_recording_without_a_model_waits_for_images_that_dds_brings_late(observer):
    recording = "--model", "none", "--mode", "expert", "--fast", "--seconds", 5, "--record", "bag"
    with bridge(observer, "--do", "no images") as server, started(*DRIVE, *recording) as drive:
        observer.until(lambda: server["commands"] > 400 or drive.poll() is not None)
        server.do("no images")
        assert drive.wait(60) == 0
    lanekeep("convert", "bag", "-o", "data")
    assert len(Dataset.open("data")) > 60


def test_the_semantic_camera_gives_a_dataset_in_the_palettes_own_colours(observer):
    Path("car.yaml").write_text("camera: {sensor: segmentation}")
    choice = "--model", "none", "--mode", "expert", "--vehicle", "car.yaml"
    with bridge(observer, objects=choice):
        lanekeep(*DRIVE, *choice, "--fast", "--seconds", 5, "--record", "bag")
    lanekeep("convert", "bag", "-o", "data")
    data = Dataset.open("data")
    assert data.info.rig.camera.sensor == "segmentation"
    assert {(128, 64, 128), (157, 234, 50)} <= set(map(tuple, data.frame(-1).reshape(-1, 3).tolist()))


def test_the_stock_camera_of_a_free_running_bridge_is_warped_to_the_models_view(observer):
    with bridge(observer, "--free-running", objects=None):
        score = scored(*DRIVE, "--seconds", 10, "--record", "bag")
    assert (score["completed"], score["in_lane"]) == (True, 1)
    assert score["km"] > 0.04
    rig = json.loads(decoded(Path("bag"))[topics.RIG.name][0].data)["camera"]
    assert (rig["width"], rig["fov_deg"], rig["forward_m"]) == (800, 90, pytest.approx(3.43))


def test_crashes_departures_pauses_and_a_new_clock_are_survived(observer):
    decisions = observer.listen(topics.DECISION, Decision)
    with bridge(observer) as server, started(*DRIVE, "--fast", "--km", 100, "--json", "score.json") as drive:
        for word in ("collide", "shove"):
            server.until_moving()
            observer.until(lambda: decisions and decisions[-1][1].since_intervention_s > 2)
            teleports, first = server["teleports"], len(decisions)
            server.do(word)
            observer.until(lambda: server["teleports"] > teleports)  # noqa: B023
            observer.until(lambda: any(decision.stabilizing for _, decision in decisions[first:]))  # noqa: B023
        server.until_moving()
        server.do("invade")
        server.do("pause")
        observer.for_seconds(4)
        server.do("pause")
        server.do("restart clock")
        observer.until(lambda: 3 * 10**9 < decisions[-1][0] < 10**12)
        server.until_moving()
        server.do("blind")
        server.until_braked()
        server.do("blind")
        observer.until(lambda: server["throttle"] > 0)
        assert server["timeouts"] == 0
        drive.send_signal(signal.SIGINT)
        assert drive.wait(30) == 0
        server.until_braked()
    score = json.loads(Path("score.json").read_text())
    assert (score["collisions"], score["lane_invasions"], score["departures"]) == (1, 1, 1)


@pytest.mark.parametrize(
    ("node", "fault"), [("carla", signal.SIGKILL), ("carla", signal.SIGSTOP), ("pilot", signal.SIGSTOP)]
)
def test_the_brake_is_on_after_a_process_dies_or_hangs(observer, node, fault):
    with bridge(observer, "--free-running") as server, started(*DRIVE) as drive:
        server.until_moving()
        os.kill(hosts(drive)[node], fault)
        ticks = server["ticks"]
        server.until_braked()
        assert server["ticks"] - ticks < 30
        observer.until(lambda: drive.poll() is not None)
        assert (drive.returncode, server["brake"]) == (1, 1)


def test_the_manual_override_is_an_expert_and_an_emergency_stop_clears_it(observer):
    decisions = observer.listen(topics.DECISION, Decision)
    override, manual = observer.publisher(OVERRIDE), observer.publisher(MANUAL)
    with bridge(observer) as server, started(*DRIVE, "--mode", "dagger", "--expert", "manual"):
        server.until_moving()
        assert {decision.phase for _, decision in decisions} == {Phase.POLICY}
        override.publish(std_msgs.Bool(data=True))
        to_the_right = carla_msgs.CarlaEgoVehicleControl(throttle=0.4, steer=0.01)
        observer.until(lambda: decisions[-1][1].phase is Phase.TAKEOVER, lambda: manual.publish(to_the_right))
        assert decisions[-1][1].curvature == pytest.approx(-0.0037, abs=0.001)
        assert observer.call("guard/emergency_stop").success
        server.until_braked()


def test_a_gamepad_takes_over_hands_back_and_stops_the_car_when_lost(observer):
    applied, joy = observer.listen(topics.APPLIED, Verdict), observer.publisher(topics.JOY)
    decisions = observer.listen(topics.DECISION, Decision)

    def stick(left):
        return lambda: joy.publish(sensor_msgs.Joy(axes=[left, 0.0], buttons=[0] * 8))

    with bridge(observer) as server, started(*DRIVE, "--mode", "dagger", "--expert", "joy"):
        server.until_moving(stick(0.0))
        observer.until(lambda: decisions[-1][1].phase is Phase.TAKEOVER, stick(0.15))
        assert decisions[-1][1].curvature > 0
        assert decisions[-1][1].stabilizing
        observer.until(lambda: decisions[-1][1].phase is Phase.POLICY, stick(0.0))
        observer.until(lambda: applied[-1][1].reason is Reason.CONTROLLER_LOST)
        server.until_braked()


def test_another_town_and_another_client_are_named(observer):
    with bridge(observer) as server:
        assert "serves highway, not Town07" in failure(*DRIVE, "--town", "Town07")
        server.do("rival")
        assert "another client of the CARLA server overwrites" in failure(*DRIVE, "--fast")


@pytest.mark.parametrize(
    ("options", "finding"),
    [
        (["--role", "ego_vehicle"], "fix: use the role ego_vehicle"),
        (["--without", "odometry"], "lacks a sensor.pseudo.odom"),
        (["--best-effort"], "QoS mismatch: /carla/hero/rgb_front/image is BEST_EFFORT"),
    ],
)
def test_the_doctor_names_what_is_wrong_with_a_bridge(observer, options, finding):
    with bridge(observer, *options, objects=None):
        assert finding in failure("doctor", "carla")


def test_a_drive_whose_images_never_come_names_the_cause(observer):
    with bridge(observer, "--best-effort", "--free-running"):
        assert "QoS mismatch: /carla/hero/rgb_front/image" in failure(*DRIVE)


def test_the_doctor_passes_a_whole_bridge_and_misses_an_absent_one(observer):
    with bridge(observer, objects=None):
        assert "ok    CARLA" in lanekeep("doctor", "carla")
    assert "no bridge publishes /carla/world_info" in failure("doctor", "carla")
