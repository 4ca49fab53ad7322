"""The car's arithmetic and its experts, without ROS."""

import math
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lanekeep import Dataset, Pilot
from lanekeep.data.dataset import write_dataset
from lanekeep.data.labelling import cut_cause, labels_of
from lanekeep.driving.arbiter import Arbiter
from lanekeep.driving.expert import RouteExpert
from lanekeep.driving.follower import TapeFollower
from lanekeep.driving.human import Gamepad, GamepadSettings
from lanekeep.driving.profile import load_profile
from lanekeep.driving.records import NO_COMMAND, Command, Guidance, Moment, Verdict
from lanekeep.evaluation.closed_loop import examine
from lanekeep.evaluation.episode import Episode
from lanekeep.evaluation.metrics import summarise
from lanekeep.evaluation.scenario import Scenario
from lanekeep.picar import boards
from lanekeep.picar.chips import Pca9685, RobotHat
from lanekeep.sim.maps import world_source
from lanekeep.training.recipe import load_recipe

TAPE = load_profile("tape")
V, X = boards.stock_profile("picar-v"), boards.stock_profile("hat-v4")


@pytest.mark.parametrize(("left", "ticks", "counts"), [(1, 258, 238), (0, 368, 307), (-1, 479, 375)])
def test_the_steering_pulses_are_sunfounders(left, ticks, counts):
    assert Pca9685(None, 0).pulse(0, V.picar.steering.pulse_us(left)) == (0x06, [0, 0, ticks % 256, ticks // 256])
    assert RobotHat(None, 0).pulse(2, X.picar.steering.pulse_us(left)) == (0x22, [counts // 256, counts % 256])


@given(st.floats(-1, 1), st.floats(-2, 2))
def test_a_duty_is_zero_or_beyond_the_dead_band_and_the_outer_wheel_is_faster(lock, speed_mps):
    left, right = V.picar.duties(V.car, V.car.curvature(lock), speed_mps)
    assert all(duty == 0 or (V.picar.min_duty < abs(duty) <= 1 and duty * speed_mps > 0) for duty in (left, right))
    assert (abs(right) - abs(left)) * lock >= 0


def test_a_v5_hat_is_told_from_a_v4_by_the_device_tree(monkeypatch, tmp_path):
    monkeypatch.setattr(boards, "SMBus", MagicMock())
    monkeypatch.setattr(boards, "DEVICE_TREE", tmp_path)
    assert boards.detect(1) == "hat-v4"
    (tmp_path / "hat").mkdir()
    (tmp_path / "hat" / "uuid").write_text("9daeea78-0000-076e-0032-582369ac3e02\0")
    assert boards.detect(1) == "hat-v5"


def test_a_released_stick_is_no_label_unless_the_button_is_held():
    pad = Gamepad(GamepadSettings(), V.car)
    pad.hear([0.02, 0.0], [0] * 8, 0.0)
    assert math.isnan(pad.sample(0.1).curvature)
    pad.hear([0.02, 0.0], [0, 0, 0, 0, 1], 0.2)
    assert pad.sample(0.3) == Command(0.0, V.car.cruise_mps)
    assert pad.sample(1.0).lost


def episode(name, seed, **limit):
    return Episode(world_source(name)(seed), Scenario(map=name, seed=seed, **limit), TAPE, TAPE.default_camera)


@pytest.mark.parametrize("seed", [2, 3])
def test_the_tape_follower_laps_without_training(seed):
    drive, follower = episode("tape:41", seed), TapeFollower(TAPE.follower, TAPE.car, TAPE.default_camera)
    while not drive.trial.done:
        command, _ = follower.step(drive.render())
        drive.advance(Verdict(0.0, 0.0) if command.lost else Verdict(command.curvature, command.speed_mps))
    score = summarise(drive.trial.scorer.tally)
    assert (score["completed"], score["departures"]) == (True, 0)


def test_the_shipped_model_keeps_to_tracks_that_it_never_saw():
    score = examine(Pilot.load("picar", TAPE.car), Scenario(map="tape", seed=100, km=0.08), TAPE).score
    assert (score["completed"], score["fast_enough"], score["departures"]) == (True, True, 0)


def corrections(window_s):
    """A policy that only goes straight, and a person who steers for 0.6 s whenever it has drifted."""
    drive, car = episode("tape:50", 2, seconds=150), TAPE.car
    expert = RouteExpert(drive.trial.route, car)
    arbiter, held, kept = Arbiter(V.arbiter.changed(stabilization_s=window_s), car, "dagger", human=True), 0, []
    while not drive.trial.done:
        wanted, truth = expert.step(drive.car.pose, drive.trial.progress)
        held = 12 if held < -1 and abs(car.lock_fraction(wanted.curvature)) > 0.25 else held - 1
        label = wanted if held > 0 else NO_COMMAND
        decision = arbiter.step(drive.stamp_ns / 1e9, Command(0.0, 0.25), label, Guidance(teleports=truth.teleports))
        moment = Moment(drive.stamp_ns, expert=label, decision=decision, speed_mps=drive.car.speed_mps)
        if not cut_cause(moment, car):
            kept.append((drive.render(), labels_of(moment)))
        drive.advance(Verdict(decision.curvature, decision.speed_mps))
    return kept


def test_short_corrections_teach_a_model_with_the_cars_window_and_nothing_with_the_roads():
    pytest.importorskip("torch")
    from lanekeep.training.trainer import train

    assert not corrections(1.5)
    kept = corrections(V.arbiter.stabilization_s)
    with write_dataset(Path("data")) as writer:
        writer.use_rig(TAPE.rig(None), "corrections")
        for frame, labels in kept:
            writer.add(frame, **labels)
        writer.end_source("corrections")
    assert np.ptp(Dataset.open("data").curvature) > TAPE.car.max_curvature
    train([Dataset.open("data")], Path("taught.onnx"), load_recipe("picar").changed(epochs=15, batch=32))
    score = examine(Pilot.load("taught.onnx", TAPE.car), Scenario(map="tape:50", seed=2), TAPE).score
    assert (score["completed"], score["departures"]) == (True, 0)
