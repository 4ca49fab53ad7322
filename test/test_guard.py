import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lanekeep.driving.geometry import Car
from lanekeep.driving.guard import Guard, GuardSettings
from lanekeep.driving.records import Command, Reason, Verdict

CAR, GO, MS = Car(), Command(0.05, 5.0), 10**6


def driving(lockstep=False, **settings):
    guard = Guard(GuardSettings(**settings), CAR, lockstep)
    guard.frame(1000 * MS, 0.0)
    assert guard.command(1000 * MS, GO, 1000 * MS, 0.0) == (1000 * MS, Verdict(0.05, 5.0))
    return guard


@given(st.floats(), st.floats())
def test_whatever_comes_in_what_goes_out_is_finite_and_within_limits(curvature, speed):
    _, verdict = driving().command(1050 * MS, Command(curvature, speed), 1050 * MS, 0.05)
    assert abs(verdict.curvature) <= CAR.max_curvature
    assert 0 <= verdict.speed_mps <= CAR.cruise_mps
    if not (math.isfinite(curvature) and math.isfinite(speed)):
        assert (verdict.speed_mps, verdict.reason) == (0, Reason.NON_FINITE_COMMAND)


def test_silence_is_a_stop_that_holds_the_steering_and_repeats():
    guard = driving()
    assert guard.tick(0.2) is None
    assert guard.tick(0.3)[1] == guard.tick(0.6)[1] == Verdict(0.05, 0.0, Reason.MISSING_COMMAND)


@pytest.mark.parametrize("stamp_ms", [1050, 10**9])
def test_a_command_from_another_time_is_a_stop_and_later_ones_still_count(stamp_ms):
    guard = driving()
    assert guard.command(stamp_ms * MS, GO, 1400 * MS, 0.1)[1].reason is Reason.OLD_COMMAND
    assert guard.command(1400 * MS, GO, 1400 * MS, 0.1)[1].speed_mps == 5


def test_a_frozen_camera_that_repeats_its_stamp_does_not_keep_the_car_going():
    guard = driving()
    guard.frame(1000 * MS, 0.2)
    assert guard.command(1000 * MS, GO, 1000 * MS, 0.2) is None
    assert guard.tick(0.3)[1].speed_mps == 0


def test_a_lost_pilot_is_a_stop():
    assert driving().command(1050 * MS, GO._replace(lost=True), 1050 * MS, 0.05)[1] == Verdict(0.05, 0, Reason.LOST)


def test_an_emergency_stop_holds_until_armed():
    guard = driving()
    assert guard.latch(Reason.EMERGENCY_STOP)[1].speed_mps == 0
    assert guard.command(1050 * MS, GO, 1050 * MS, 0.05)[1] == Verdict(0.05, 0, Reason.EMERGENCY_STOP)
    guard.arm()
    assert guard.command(1100 * MS, GO, 1100 * MS, 0.1)[1].speed_mps == 5


def test_a_real_car_starts_disarmed_and_latches_its_faults():
    guard = Guard(GuardSettings(start_armed=False), CAR, False)
    assert guard.command(MS, GO, MS, 0.0)[1] == Verdict(0, 0, Reason.DISARMED)
    guard = driving(latch_faults=True)
    guard.tick(1.0)
    assert guard.command(2000 * MS, GO, 2000 * MS, 1.0)[1].reason is Reason.MISSING_COMMAND


@pytest.mark.parametrize("lockstep", [False, True])
def test_it_goes_on_after_the_clock_restarts(lockstep):
    guard = driving(lockstep)
    guard.frame(50 * MS, 0.1)
    assert guard.command(50 * MS, GO, 50 * MS, 0.1) == (50 * MS, Verdict(0.05, 5.0))


def test_a_paused_lockstep_gets_no_command():
    assert driving(lockstep=True).tick(60.0) is None


@given(st.lists(st.sampled_from(["prompt", "early", "twice", "late", "never", "emergency"]), max_size=30))
def test_in_lockstep_exactly_one_command_leaves_for_each_frame(fates):
    guard = driving(lockstep=True)
    for number, fate in enumerate(fates, 1):
        stamp, now = (1000 + 50 * number) * MS, 10.0 * number
        out = [guard.latch(Reason.EMERGENCY_STOP)] if fate == "emergency" else []
        out += [guard.command(stamp, GO, stamp - 50 * MS, now)] if fate == "early" else []
        guard.frame(stamp, now)
        for _ in range({"prompt": 1, "twice": 2, "emergency": 1}.get(fate, 0)):
            out.append(guard.command(stamp, GO, stamp, now))
        out += [guard.tick(now + 0.5), guard.tick(now + 0.9), guard.tick(now + 5)]
        out += [guard.command(stamp, GO, stamp, now + 6)] if fate == "late" else []
        guard.arm()
        ((sent, verdict),) = filter(None, out)
        assert sent == stamp
        assert verdict.speed_mps == (0 if fate in ("late", "never", "emergency") else 5)
