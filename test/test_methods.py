"""The ways to collect, each as its shipped file sets it."""

import math

import numpy as np
import pytest

from lanekeep.data.labelling import MANOEUVRES, labels_of
from lanekeep.driving.arbiter import Arbiter
from lanekeep.driving.geometry import Car
from lanekeep.driving.profile import Method, load_profile
from lanekeep.driving.records import Command, Guidance, Moment, Phase

CAR = Car()
POLICY, EXPERT, CENTRED = Command(0.01, 8.0), Command(-0.02, 5.0), Guidance(offset_m=0.0, heading_error_rad=0.0)


def run(method, experts, policy=POLICY, vehicle="sim", human=False, guidance=CENTRED):
    profile = load_profile(vehicle)
    settings = (Method.named(method, "method").applied_to(profile) if method else profile).arbiter
    arbiter = Arbiter(settings, CAR, "dagger", 3, human)
    return [arbiter.step(frame / 20, policy, expert, guidance) for frame, expert in enumerate(experts)]


def phases(decisions):
    return np.array([decision.phase for decision in decisions])


def pushes(decisions):
    return CAR.lock_fractions(np.array([decision.disturbance for decision in decisions]))


@pytest.mark.parametrize(("method", "threshold"), [("weak", 0.3), ("strong", 0.7)])
def test_a_steering_threshold_takes_over_beyond_it_and_hands_back_at_half(method, threshold):
    shares = [0.95] * 5 + [-1.05] + [0.6] * 20 + [0.4] * 20
    found = phases(run(method, [Command(CAR.curvature(threshold * share), 5.0) for share in shares]))
    assert found.tolist()[:26] == [Phase.POLICY] * 5 + [Phase.TAKEOVER] * 21
    assert set(found[33:]) == {Phase.POLICY}


@pytest.mark.parametrize(("method", "share"), [("classic", 0.5), ("cloning", 1.0), ("offset", 0.0)])
def test_the_expert_gets_its_share_of_the_frames_and_that_opens_no_window(method, share):
    decisions = run(method, [EXPERT] * 2000)
    assert np.mean(phases(decisions) == Phase.EXPERT) == pytest.approx(share, abs=0.04)
    assert not any(decision.stabilizing or decision.disturbance for decision in decisions)


@pytest.mark.parametrize(("method", "lock"), [("drunk-soft", 0.3), ("drunk-medium", 0.45), ("drunk-hard", 0.6)])
def test_a_drunk_push_lasts_one_second_to_either_side(method, lock):
    push = pushes(run(method, [EXPERT] * 2000))
    assert set(push.round(6)) == {-lock, 0, lock}
    starts, ends = np.flatnonzero(np.diff(push != 0))[:20].reshape(-1, 2).T
    assert set(ends - starts) <= {19, 20}


def test_an_action_replaces_the_steering_and_its_aftermath_is_recovery():
    decisions = run("actions", [EXPERT] * 3000)
    acting = phases(decisions) == Phase.DISTURBANCE
    assert set(CAR.lock_fractions(np.array([d.curvature for d in decisions]))[acting].round(6)) == {-0.2, 0, 0.2}
    marks = [labels_of(Moment(0, expert=EXPERT, decision=decision))["manoeuvre"] for decision in decisions]
    start = int(acting.argmax())
    assert math.isnan(marks[start - 1])
    assert set(marks[start : start + 75]) == {MANOEUVRES.index("recovering")}


def test_actuator_noise_is_gaussian_and_no_intervention():
    decisions = run("noise", [EXPERT] * 2000)
    assert (pushes(decisions).mean(), pushes(decisions).std()) == pytest.approx((0, 0.1), abs=0.01)
    assert not any(decision.stabilizing for decision in decisions)


@pytest.mark.parametrize("human", [False, True])
def test_a_real_car_is_disturbed_only_when_that_is_asked_for(human):
    experts = [None if human else EXPERT] * 1000
    for method, disturbed in (("", False), ("default", False), ("drunk-soft", True)):
        assert pushes(run(method, experts, vehicle="picar", human=human, guidance=Guidance())).any() == disturbed


def test_a_person_who_takes_over_ends_a_disturbance_at_once():
    start = int((phases(run("drunk-hard", [None] * 400, human=True)) == Phase.DISTURBANCE).argmax())
    last = run("drunk-hard", [None] * (start + 3) + [EXPERT], human=True)[-1]
    assert (last.phase, last.command) == (Phase.TAKEOVER, EXPERT)


def test_a_person_who_drives_alone_can_be_made_drunk():
    assert pushes(run("drunk-soft", [EXPERT] * 400, policy=None, human=True)).any()
    assert not pushes(run("", [EXPERT] * 400, policy=None, human=True)).any()
