import math

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from roads import LANE_M, one_road, world_of

from lanekeep.driving.expert import RouteExpert
from lanekeep.driving.geometry import Camera, Car, Pose
from lanekeep.driving.profile import Rig, SimSettings
from lanekeep.driving.records import Progress
from lanekeep.sim.car import SimCar
from lanekeep.sim.routing import plan_route

CAR = Car()
metres = st.floats(-100, 100)
locks = st.floats(5, 79.9)
poses = st.builds(Pose, metres, metres, st.floats(-7, 7))
CIRCLE = plan_route(
    world_of(one_road(math.tau * 30, f'<arc curvature="{1 / 30}"/>', loop=True)).road_map, "outer", "right", 0
)
STRAIGHT = plan_route(world_of(one_road()).road_map, "random", "right", 0).route


@given(poses, metres, metres)
def test_a_pose_sees_a_point_where_it_moved_it(pose, ahead, left):
    assert pose.sees(*pose.moved(ahead, left)[:2]) == pytest.approx((ahead, left), abs=1e-9)


def test_left_is_positive_on_the_map_and_low_columns_in_the_image():
    assert Pose(0, 0, math.pi / 2).moved(0, 1)[:2] == pytest.approx((-1, 0))
    camera = Camera(fov_deg=90, forward_m=1, up_m=2, pitch_deg=0)
    x, y, w = camera.ground_to_pixels() @ (5, 2, 1)
    assert (x / w, y / w) == pytest.approx((80 - 40, 60 + 40))
    _, y, w = camera.changed(pitch_deg=45).ground_to_pixels() @ (3, 0, 1)
    assert y / w == pytest.approx(60)


@given(st.floats(-1, 1))
def test_a_fraction_of_lock_survives_its_curvature(fraction):
    assert CAR.lock_fraction(CAR.curvature(fraction)) == pytest.approx(fraction, abs=1e-12)


@given(locks, st.floats(1, 20), st.sampled_from([-1, 1]))
@example(63, 1.5, 1)
def test_steering_beyond_full_lock_turns_the_same_way_and_no_less(lock_deg, beyond, sign):
    car = Car(lock_deg=lock_deg)
    one, (many,) = car.curvature(sign * beyond), car.curvatures(np.array([sign * beyond]))
    assert one == pytest.approx(many)
    assert car.max_curvature <= sign * one < 6 / car.wheelbase_m


@given(locks, locks, st.floats(0.001, 5), st.sampled_from([-1, 1]))
@example(20, 63, 0.2, 1)
def test_a_label_keeps_its_side_on_another_car(our_lock_deg, their_lock_deg, curvature, sign):
    ours, theirs = (Rig(car=Car(lock_deg=lock), car_known="nominal") for lock in (our_lock_deg, their_lock_deg))
    assert sign * ours.curvatures_on(theirs, np.array([sign * curvature]))[0] > 0


def test_steering_that_is_unknown_stays_unknown():
    assert math.isnan(CAR.curvature(math.nan))
    assert np.isnan(CAR.curvatures(np.array([math.nan]))).all()


@given(st.floats(10, 150), st.floats(-3, 3), st.floats(-5, 5))
def test_a_point_beside_a_route_is_located_there(station, offset, guess_error):
    x, y, _ = CIRCLE.route.pose(station).moved(0, offset)
    assert CIRCLE.route.locate(x, y, station + guess_error) == pytest.approx((station, offset), abs=0.02)


@given(st.floats(0.01, 5), st.sampled_from([-1, 1]))
def test_the_expert_steers_back_to_the_centre(offset, sign):
    pose = Pose(50, -LANE_M / 2 + sign * offset, 0)
    command, guidance = RouteExpert(STRAIGHT, CAR).step(pose, Progress(50, 0))
    assert guidance.offset_m == pytest.approx(sign * offset)
    assert command.curvature * sign < 0


def test_the_expert_follows_a_bend_and_slows_for_it():
    car, radius = Car(cruise_mps=20), 30 + LANE_M / 2
    command, _ = RouteExpert(CIRCLE.route, car).step(CIRCLE.route.pose(50), Progress(50, 0))
    assert command.curvature == pytest.approx(1 / radius, rel=0.01)
    assert command.speed_mps == pytest.approx(math.sqrt(car.lateral_mps2 * radius), rel=0.01)


@given(st.floats(-0.25, 0.25))
def test_the_car_settles_on_the_curvature_that_it_is_given(curvature):
    car = SimCar(CAR, SimSettings(), Pose(0, 0, 0), 5.0)
    for _ in range(60):
        car.step(curvature, 5.0)
    before = car.pose
    car.step(curvature, 5.0)
    assert (car.pose.yaw_rad - before.yaw_rad) / (5.0 * 0.05) == pytest.approx(curvature, abs=1e-6)


def test_the_steering_is_late_lags_and_has_a_top_rate():
    def angles(curvature):
        car = SimCar(CAR, SimSettings(delay_s=0.1, steering_lag_s=0.2, steering_rate_dps=60), Pose(0, 0, 0))
        return np.array([car.step(curvature, 0) or car.wheel_rad for _ in range(6)])

    small = angles(0.01)
    assert list(small[:2]) == [0, 0]
    assert small[5] == pytest.approx(math.atan(0.01 * CAR.wheelbase_m) * (1 - math.exp(-1)))
    assert np.diff(angles(1.0))[2:] == pytest.approx(math.radians(60) * 0.05)


def test_a_stop_ends_at_exactly_zero():
    car = SimCar(CAR, SimSettings(), Pose(0, 0, 0), 8.0)
    for _ in range(25):
        car.step(0.0, 0.0)
    assert car.speed_mps == 0
    assert car.pose.x_m == pytest.approx(8 * 0.05 + 8**2 / (2 * CAR.brake_mps2), abs=0.1)
