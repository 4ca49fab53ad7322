import math

import numpy as np
import pytest
from roads import LANE_M, one_road, world_of

from lanekeep.driving.geometry import Car, Pose
from lanekeep.driving.profile import Profile
from lanekeep.driving.records import Reason
from lanekeep.evaluation.closed_loop import examine
from lanekeep.evaluation.metrics import summarise
from lanekeep.evaluation.scenario import Scenario, Start
from lanekeep.evaluation.trial import Trial
from lanekeep.sim.maps import world_source

CAR, ROAD = Car(), world_of(one_road(1000.0))


def replay(offset_at, km=0.2, speed=8.0, **start):
    """Slides a car along the straight road. Returns its score and where it was put back."""
    trial, put_back, station = Trial(ROAD, Scenario(km=km, start=Start(**start)), CAR), [], 0.0
    while not trial.done:
        step_m = (speed(station) if callable(speed) else speed) * 0.05
        station += step_m
        if target := trial.update(Pose(station - CAR.wheelbase_m / 2, offset_at(station) - LANE_M / 2, 0), 0.05):
            put_back.append(target)
    return summarise(trial.scorer.tally), put_back


def bump(height):
    return lambda station: height * math.exp(-(((station - 100) / 15) ** 2))


@pytest.mark.parametrize("offset", [0.3, -0.3])
def test_the_offset_is_signed_with_left_positive(offset):
    score, _ = replay(lambda _: offset)
    assert (score["offset_mean_m"], score["offset_abs_mean_m"]) == pytest.approx((offset, 0.3))
    assert (score["in_lane"], score["autonomy"], score["completed"]) == (1, 1, True)


def test_the_offset_is_averaged_over_distance_and_not_time():
    score, _ = replay(lambda station: 0.4 * (station < 100), speed=lambda station: 1.0 if station < 100 else 8.0)
    assert score["offset_mean_m"] == pytest.approx(0.2, abs=0.005)


@pytest.mark.parametrize(
    ("height", "divider", "kerb", "interventions"),
    [(0.89, 0, 0, 0), (0.95, 1, 0, 0), (1.45, 1, 0, 1), (-1.35, 0, 0, 1), (-1.45, 0, 1, 1)],
)
def test_each_event_counts_once(height, divider, kerb, interventions):
    score, put_back = replay(bump(height))
    assert (score["divider_crossings"], score["kerb_contacts"], score["departures"]) == (divider, kerb, 0)
    assert score["autonomy"] == pytest.approx(1 - 6 * interventions / 25, abs=0.002)
    assert (score["in_lane"] < 1) == (abs(height) > 0.9)
    assert not put_back


@pytest.mark.parametrize(("beyond_m", "autonomy"), [(16, 1 - 6 / 25), (80, 1 - 10 / 25), (190, 1 - 23.75 / 25)])
def test_an_intervention_costs_6_s_or_as_long_as_it_lasts(beyond_m, autonomy):
    score, _ = replay(lambda station: 1.2 * (5 < station < 5 + beyond_m))
    assert (score["interventions"], score["autonomy"]) == (1, pytest.approx(autonomy, abs=0.005))


def test_autonomy_is_never_below_zero():
    score, _ = replay(lambda station: 1.2 * (station % 20 > 15))
    assert (score["interventions"], score["autonomy"], score["straight"]["autonomy"]) == (10, 0, 0)


def test_a_drive_that_ends_within_its_recovery_claims_nothing():
    score, _ = replay(lambda _: 3.5, km=0.03, offset_m=3.5)
    assert (score["autonomy"], score["km_between_departures_ci95"]) == (None, [None, None])


def test_a_departure_puts_the_car_back_in_its_lane():
    score, (target,) = replay(lambda station: 1.6 * (100.2 < station < 100.5))
    assert score["departures"] == 1
    assert target == pytest.approx((100.4 - CAR.wheelbase_m / 2, -LANE_M / 2, 0), abs=0.01)


@pytest.mark.parametrize(("back_at", "returns"), [(30, 1), (50, 0)])
def test_a_recovery_is_never_put_back_and_is_scored_from_36_m(back_at, returns):
    score, put_back = replay(lambda station: 3.5 * max(1 - station / back_at, 0), offset_m=3.5)
    assert (score["recoveries"], score["returns"], put_back) == (1, returns, [])
    assert (score["offset_abs_mean_m"] < 1e-6) == bool(returns)


def test_a_slow_drive_does_not_count():
    assert [replay(lambda _: 0, km=0.9, speed=speed)[0]["fast_enough"] for speed in (7.2, 7.6)] == [False, True]


@pytest.mark.parametrize(("reason", "ends"), [(Reason.LOST, True), (Reason.EMERGENCY_STOP, False)])
def test_a_car_that_stands_still_ends_the_run_unless_its_operator_holds_it(reason, ends):
    trial = Trial(ROAD, Scenario(), CAR)
    for _ in range(500):
        trial.update(trial.start_pose, 0.05, reason)
    assert trial.done == ends
    assert not summarise(trial.scorer.tally)["completed"]


@pytest.mark.parametrize(("route", "shape"), [("outer", "left"), ("outer-clockwise", "right")])
def test_turns_are_scored_apart(tmp_path, route, shape):
    (tmp_path / "ring.xodr").write_text(one_road(math.tau * 40, '<arc curvature="0.025"/>', loop=True))
    score = examine(None, Scenario(map="ring.xodr", route=route, laps=2), Profile()).score
    radius = 40 + LANE_M / 2 * (1 if shape == "left" else -1)
    assert score[shape]["km"] == score["km"] == pytest.approx(2 * math.tau * radius / 1000, rel=0.01)
    assert score["speed_share"] == pytest.approx(1, abs=0.02)  # the expert's own speed is the yardstick


@pytest.mark.parametrize(("place", "offset"), [("divider", LANE_M / 2), ("oncoming", LANE_M)])
@pytest.mark.parametrize(("side", "sign"), [("right", 1), ("left", -1)])
def test_a_start_on_the_divider_or_in_the_oncoming_lane(place, offset, side, sign):
    trial = Trial(ROAD, Scenario(side=side, start=Start(place=place, station_m=20)), CAR)
    assert trial.route.locate(*trial.start_pose[:2], 20)[1] == pytest.approx(sign * offset)


def test_kerb_contacts_in_sharp_turns_are_counted_apart():
    world = world_source("town:4")(0)
    trial = Trial(world, Scenario(km=1), CAR)
    for station in np.arange(0, 1000, 0.5):  # with the inner wheels over the kerb of each right turn
        bend = trial.route.curvature(3.0)[trial.route.index(station)]
        trial.update(trial.route.pose(station).moved(-CAR.wheelbase_m / 2, -1.45 * (bend < -0.05)), 0.05)
    score = summarise(trial.scorer.tally)
    assert 0 < score["kerb_contacts_in_sharp_turns"] == score["kerb_contacts"] == score["right"]["kerb_contacts"]


def test_a_road_with_an_end_is_driven_again_until_the_distance_is_done(tmp_path):
    (tmp_path / "short.xodr").write_text(one_road(150.0))
    score = examine(None, Scenario(map="short.xodr", km=0.5), Profile()).score
    assert (score["km"], score["departures"], score["completed"]) == (pytest.approx(0.5, abs=0.005), 0, True)
