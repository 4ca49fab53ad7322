"""The timing of controls, against the bridge's loop played millisecond by millisecond."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lanekeep.carla.control import BRAKE, Control
from lanekeep.carla.ticks import Ticks

GO = Control(0.1, 0.5, 0.0)
STEP_NS = 50_000_000
ANSWER_MS = 3


def answer_to(frame):
    return Control(frame / 1000, 0.5, 0.0)


def drive(frames, tick_ms, paced, lidar_ms=lambda frame: 0, report_lag=0):
    """The frames whose control missed the next tick, the seconds that all took, and the Ticks."""
    ticks, applied, missed, history = Ticks(paced), BRAKE, [], [BRAKE] * report_lag
    now_ms, expected, received, answer_ms, frame = 0, False, False, None, 0

    def run(duration_ms, until=lambda: False):
        nonlocal now_ms, applied, expected, received
        for _ in range(duration_ms):
            if until():
                return
            now_ms += 1
            if now_ms == answer_ms:
                ticks.answer(answer_to(frame), now_ms / 1000)
            if control := ticks.due(now_ms / 1000):
                applied, expected, received = control, False, True

    while frame < frames:
        expected = True
        history.append(applied)
        if frame and applied != answer_to(frame):
            missed.append(frame)
        run(tick_ms)
        frame, answer_ms = frame + 1, now_ms + ANSWER_MS
        ticks.tick(frame * STEP_NS, now_ms / 1000)
        ticks.read_back(history[-1 - report_lag])
        run(lidar_ms(frame))
        if expected:
            run(1000, until=lambda: received)  # noqa: B023
            received = False
    return missed, now_ms / 1000, ticks


@given(st.integers(5, 150), st.booleans(), st.sets(st.sampled_from(range(10, 80, 10)), max_size=3))
def test_a_lead_is_taken_back_within_three_ticks(tick_ms, paced, early):
    missed, _, _ = drive(90, tick_ms, paced, lambda frame: 80 * (frame in early))
    assert all(any(0 < frame - cause <= 3 for cause in early) for frame in missed)


@pytest.mark.parametrize("paced", [True, False])
def test_sensors_after_the_camera_are_soon_waited_for(paced):
    missed, _, ticks = drive(200, 60, paced, lambda frame: 30 * (frame % 2))
    assert 0 < ticks.leads <= 3
    assert max(missed) < 20


@pytest.mark.parametrize(("tick_ms", "paced", "seconds"), [(10, True, 10.0), (60, True, 14.2), (10, False, 2.8)])
def test_a_paced_drive_keeps_real_time_where_the_server_can(tick_ms, paced, seconds):
    missed, took_s, _ = drive(200, tick_ms, paced)
    assert (missed, took_s) == ([], pytest.approx(seconds, abs=0.25))


def test_a_server_that_reports_its_control_late_costs_no_pace():
    missed, took_s, ticks = drive(200, 10, True, report_lag=1)
    assert (missed, ticks.leads, took_s) == ([], 0, pytest.approx(10, abs=0.6))


def test_a_bridge_that_does_not_wait_gets_its_controls_at_once():
    ticks = Ticks(paced=True)
    ticks.sync()
    for frame in range(10):
        ticks.tick(frame * STEP_NS, frame * 0.05)
        ticks.answer(GO, frame * 0.05)
        assert ticks.due(frame * 0.05) == (GO if frame > 3 else None)


@given(st.lists(st.tuples(st.integers(0, 3), st.booleans()), min_size=1, max_size=20), st.booleans(), st.booleans())
def test_each_tick_gets_exactly_one_control_before_the_bridge_gives_up(answers, paced, recorder_lags):
    ticks, now_s = Ticks(paced), 0.0
    for number, (count, late) in enumerate(answers):
        ticks.tick(STEP_NS * number, now_s)
        sent = []
        for poll in range(19):
            for _ in range(count if poll == (18 if late else 1) else 0):
                ticks.answer(GO, now_s + poll * 0.054)
            sent += filter(None, [ticks.due(now_s + poll * 0.054, recorder_lags)])
        assert sent == [GO if count and not late else BRAKE]
        now_s += 1.0


def test_a_lagging_recorder_holds_the_bridge_back():
    ticks = Ticks(paced=False)
    ticks.tick(STEP_NS, 0.0)
    ticks.answer(GO, 0.0)
    assert [ticks.due(0.3, recorder_lags=True), ticks.due(0.3)] == [None, GO]
