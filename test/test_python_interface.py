"""`lanekeep.evaluate`, the Gymnasium environment, and the examples that use them."""

import sys
import threading
import warnings

import numpy as np
import pytest
from installing import ROOT, run
from running import scored

import lanekeep

ENV = "lanekeep.gym:LaneKeep-v0"


class Wrapped:
    def __init__(self):
        self._pilot = lanekeep.Pilot.load("road")
        self.camera, self.step, self.reset = self._pilot.camera, self._pilot.step, self._pilot.reset


class Circling:
    camera = lanekeep.Camera(width=32, height=24)

    def __init__(self):
        self.resets, self.seen = 0, set()

    def reset(self):
        self.resets += 1

    def step(self, rgb, turn, side):
        self.seen.add((rgb.shape, threading.current_thread()))
        return lanekeep.Command(0.1, 5.0)


@pytest.fixture
def gymnasium():
    return pytest.importorskip("gymnasium")


def test_a_model_and_an_object_that_wraps_it_score_as_the_command_does():
    command = scored("evaluate", "road", "--map", "town:2", "--km", 0.15, "--seed", 3)
    for policy in ("road", Wrapped()):
        assert lanekeep.evaluate(policy, map="town:2", km=0.15, seed=3).model_dump(mode="json") == command


def test_an_object_gets_its_own_camera_in_the_callers_thread_and_a_reset_for_each_teleport():
    score = lanekeep.evaluate(policy := Circling(), map="highway:1", km=0.05)
    assert (score.departures > 3, score.offset_mean_m > 0) == (True, True)
    assert policy.resets == 1 + score.departures
    assert policy.seen == {((24, 32, 3), threading.current_thread())}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [({"camera": (32, 24)}, "lanekeep.Camera"), ({"step": lambda rgb, turn, side: 0.1}, "lanekeep.Command, not 0.1")],
)
def test_a_wrong_policy_is_told_what_is_wrong(changes, cause):
    vars(policy := Circling()).update(changes)
    with pytest.raises(lanekeep.LanekeepError, match=cause):
        lanekeep.evaluate(policy, map="highway:1", km=0.05)


@pytest.mark.parametrize("name", ["country:3", "tape:1"])
def test_the_environment_passes_gymnasiums_own_check(gymnasium, name):
    from gymnasium.utils.env_checker import check_env

    with warnings.catch_warnings(action="error", category=UserWarning):
        check_env(gymnasium.make(ENV, map=name).unwrapped)


def episode(env, act):
    rewards, (_, info) = [], env.reset(seed=2)
    while True:
        _, reward, terminated, truncated, info = env.step(act(info))
        rewards.append(reward)
        if terminated or truncated:
            return rewards, terminated, info


def test_the_experts_actions_give_the_experts_score(gymnasium):
    rewards, terminated, info = episode(gymnasium.make(ENV, map="town:2", km=0.2), lambda info: info["expert_action"])
    expert = lanekeep.evaluate("expert", map="town:2", km=0.2, seed=2)
    assert (terminated, info["score"]["completed"]) == (False, True)
    assert info["score"]["offset_abs_mean_m"] == pytest.approx(expert.offset_abs_mean_m, rel=0.01)
    assert sum(rewards) == pytest.approx(200 * 20 / 8.333, rel=0.05)


@pytest.mark.parametrize("steering", [-0.5, 0.5])
def test_a_departure_terminates_on_the_side_that_was_steered_to(gymnasium, steering):
    rewards, terminated, info = episode(gymnasium.make(ENV, map="highway:1"), lambda _: np.float32([steering, 1]))
    assert (terminated, rewards[-1], info["score"]["departures"]) == (True, 0, 1)
    assert info["offset_m"] * np.sign(steering) > 1.5


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_vectorised_environments_drive_worlds_of_their_own_and_start_anew(gymnasium, mode):
    envs = gymnasium.make_vec(ENV, 2, vectorization_mode=mode, map="highway:1", km=0.003)
    frames, info = envs.reset(seed=0)
    assert (frames.shape, np.array_equal(*frames)) == ((2, 120, 160, 3), False)
    ends = 0
    for _ in range(50):
        _, _, _, truncated, info = envs.step(info["expert_action"])
        ends += truncated.sum()
    envs.close()
    assert ends == 2


@pytest.mark.parametrize(("name", "shown"), [("gym_loop", "and 0 departures"), ("policy", "memory 0.0: 0 departures")])
def test_the_examples_run(gymnasium, name, shown):
    assert shown in run(sys.executable, ROOT / "examples" / f"{name}.py")
