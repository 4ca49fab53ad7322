import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lanekeep.driving.arbiter import Arbiter, ArbiterSettings
from lanekeep.driving.geometry import Car
from lanekeep.driving.records import Command, Guidance, Phase

POLICY, EXPERT = Command(0.01, 8.0), Command(-0.02, 5.0)
CALM = ArbiterSettings(disturbance_lock=0)


def run(offsets, settings=CALM, mode="dagger", seed=0, policy=POLICY, teleport_at=math.inf):
    arbiter = Arbiter(settings, Car(), mode, seed)
    return [
        arbiter.step(
            100 + frame / 20,
            policy,
            EXPERT,
            Guidance(offset_m=offset, heading_error_rad=0.0, teleports=int(frame >= teleport_at)),
        )
        for frame, offset in enumerate(offsets)
    ]


def marked(decisions):
    return [frame for frame, decision in enumerate(decisions) if decision.stabilizing]


@pytest.mark.parametrize(("mode", "driver"), [("autopilot", POLICY), ("expert", EXPERT)])
@given(offsets=st.lists(st.floats(-3, 3), min_size=1, max_size=200))
def test_outside_dagger_one_driver_drives_undisturbed(mode, driver, offsets):
    decisions = run(offsets, ArbiterSettings(), mode)
    assert {decision.command for decision in decisions} == {driver}
    assert not marked(decisions)


def test_the_expert_takes_over_and_hands_back_with_hysteresis():
    phases = [decision.phase for decision in run([0.6] * 5 + [0.8] + [0.4] * 20 + [0.1] * 10 + [0.6] * 5)]
    assert phases[:5] == [Phase.POLICY] * 5
    assert phases[5:31] == [Phase.TAKEOVER] * 26  # settled for 0.3 s first
    assert phases[32:] == [Phase.POLICY] * 9


def test_holding_control_does_not_restart_the_window():
    assert marked(run([0.0] * 10 + [1.0] * 100)) == list(range(10, 40))


@pytest.mark.parametrize("mode", ["autopilot", "expert", "dagger"])
def test_a_teleport_opens_the_window(mode):
    assert marked(run([0.0] * 100, mode=mode, teleport_at=20)) == list(range(20, 50))


def test_the_window_opens_when_a_disturbance_ends_and_not_when_it_starts():
    decisions = run([0.0] * 300, ArbiterSettings())
    phases = [decision.phase for decision in decisions]
    start = phases.index(Phase.DISTURBANCE)
    end = phases.index(Phase.POLICY, start)
    assert marked(decisions)[:30] == list(range(end, end + 30))
    pushes = [decision.curvature - POLICY.curvature for decision in decisions[start:end]]
    assert pushes == pytest.approx([decision.disturbance for decision in decisions[start:end]])
    assert 0 < max(map(abs, pushes)) <= Car().curvature(0.3)


def test_the_seed_decides_the_disturbances():
    first, again, other = (run([0.0] * 300, ArbiterSettings(), seed=seed) for seed in (1, 1, 2))
    assert first == again != other


@given(st.lists(st.floats(-2, 2), min_size=1, max_size=60), st.integers(0, 9))
def test_a_car_far_off_centre_is_always_the_experts(offsets, seed):
    offsets = [offset for offset in offsets for _ in range(10)]
    for offset, decision in zip(offsets, run(offsets, ArbiterSettings(), seed=seed), strict=True):
        if abs(offset) > 1.1:
            assert (decision.phase, decision.command) == (Phase.TAKEOVER, EXPERT)
        if abs(offset) > 0.7:
            assert decision.phase is not Phase.POLICY
        assert decision.stabilizing == (min(decision.since_intervention_s, decision.since_disturbance_s) < 1.499)


@pytest.mark.parametrize("policy", [Command(math.nan, 5.0), Command(0.0, 5.0, lost=True)])
def test_the_expert_takes_over_from_a_failed_policy(policy):
    assert {decision.command for decision in run([0.0] * 50, policy=policy)} == {EXPERT}


def test_nobody_driving_is_a_stop():
    decision = Arbiter(CALM, Car(), "expert").step(0.0, POLICY, None, Guidance())
    assert (decision.phase, decision.speed_mps) == (Phase.IDLE, 0)


def test_the_routes_limit_caps_the_speed():
    assert Arbiter(CALM, Car(), "autopilot").step(0.0, POLICY, None, Guidance(speed_limit_mps=3.0)).speed_mps == 3


def test_a_restarted_clock_opens_the_window():
    arbiter = Arbiter(CALM, Car(), "expert")
    arbiter.step(500.0, None, EXPERT, Guidance())
    assert [arbiter.step(time_s, None, EXPERT, Guidance()).stabilizing for time_s in (1.0, 2.0, 3.0)] == [1, 1, 0]
