"""Discard takes away driving, never standstill, and each press takes more."""

import json
import signal
from pathlib import Path

import pytest
from bags import STEP_NS, decoded, frame_messages, record_cdr, write_bag
from browsing import serving
from hypothesis import given
from hypothesis import strategies as st
from running import lanekeep
from websockets.sync.client import connect

from lanekeep import Dataset, LanekeepError
from lanekeep.data import topics
from lanekeep.data.playback import playback
from lanekeep.driving.records import Discard, Reason, Verdict


@given(st.lists(st.just("press") | st.tuples(st.booleans(), st.integers(1, 150)), max_size=12))
def test_each_press_marks_the_last_hundred_frames_of_driving_that_are_left(events):
    from lanekeep.data.discards import Driving

    driving, left, now_ns = Driving(), [], 10**18
    driving.hear(now_ns, False)
    for event in events:
        if event != "press":
            for _ in range(event[1]):
                now_ns += STEP_NS
                driving.hear(now_ns, event[0])
                driving.hear(now_ns, False)  # a stop repeats the last frame's stamp
                left += [now_ns] * event[0]
        elif left:
            mark, seconds = driving.discard()
            assert seconds == len(left[-100:]) / 20
            assert [stamp for stamp in left if stamp > driving.newest_ns - round(mark.seconds * 1e9)] == left[-100:]
            del left[-100:]
        else:
            with pytest.raises(LanekeepError, match="no driving left"):
                driving.discard()


def frames(numbers, speed=5.0):
    return [message for number in numbers for message in frame_messages(number, speed=speed, size=(24, 32))]


def mark(number, seconds):
    return [(topics.DISCARD, (number + 1) * STEP_NS, record_cdr((number + 1) * STEP_NS, Discard(seconds)))]


def kept():
    lanekeep("convert", "bag", "-o", "data")
    return [round(1000 * curvature) for curvature in Dataset.open("data").curvature.tolist()]


@pytest.mark.parametrize("has_metadata", [True, False])
def test_a_mark_reaches_back_over_a_long_standstill(has_metadata):
    write_bag(Path("bag"), frames(range(30)) + frames(range(30, 1230), speed=0.0) + mark(1229, 60.5))
    if not has_metadata:
        Path("bag/metadata.yaml").unlink()
    assert kept() == list(range(20))


def test_a_mark_covers_its_own_seconds_of_its_own_clock():
    write_bag(Path("bag"), frames(range(40)) + mark(39, 0.25) + frames(range(50)) + mark(19, 0.5))
    assert sorted(kept()) == sorted([*range(35), *range(10), *range(20, 50)])
    assert len(list(playback(Path("bag")))) == 90


def test_two_presses_after_a_stop_discard_the_last_ten_seconds_of_driving(observer):
    applied = observer.listen(topics.APPLIED, Verdict)
    arguments = "sim", "--map", "highway:1", "--mode", "expert", "--model", "none", "--fast", "--km", 20, "--speed", 3
    with serving(*arguments, "--record", "bag") as (drive, link):
        observer.until(lambda: sum(verdict.speed_mps > 0 for _, verdict in applied) > 300)
        observer.call("guard/emergency_stop")
        observer.until(lambda: sum(verdict.reason is Reason.EMERGENCY_STOP for _, verdict in applied) > 300)
        with connect(f"{link.replace('http', 'ws')}control", proxy=None) as page:

            def note(action=None):
                page.send(json.dumps({"action": action}))
                return json.loads(page.recv())["note"]

            for _ in range(2):
                if not note("discard"):
                    observer.until(note)
        drive.send_signal(signal.SIGINT)
        assert drive.wait(60) == 0

    bag = decoded(Path("bag"))
    driven = [topics.stamp_of(command) for command in bag[topics.APPLIED.name] if command.position[1] > 0]
    places = {topics.stamp_of(odometry): odometry.pose.pose.position for odometry in bag[topics.ODOMETRY.name]}
    lanekeep("convert", "bag", "-o", "data")
    last, expected = Dataset.open("data").labels[-1], places[driven[-201]]
    assert (last["x_m"], last["y_m"]) == pytest.approx((expected.x, expected.y), abs=0.01)  # a frame is 0.15 m
