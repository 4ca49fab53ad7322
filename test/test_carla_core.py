"""CARLA's signs and units, without ROS."""

import json
import math
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lanekeep import LanekeepError
from lanekeep.carla.control import Chassis, Cruise, Steering
from lanekeep.carla.spawning import bridge_camera, objects_file
from lanekeep.driving.geometry import Camera, Car
from lanekeep.driving.profile import CarlaSettings, Mount

LOCK = math.radians(70)
CHASSIS = Chassis.from_wheels([(1.6, 0.8, LOCK), (1.6, -0.8, LOCK), (-1.4, 0.8, 0), (-1.4, -0.8, 0)])

# Of the real carla_msgs 1.3.0.
TYPE_HASHES = {
    "CarlaEgoVehicleControl": "4f251fa2a554e8ed996f77eb1d5b65515af1369eceb04d5122cb5761f7801be3",
    "CarlaEgoVehicleStatus": "3565cc74470f5c37eb316a36426effd811ac1baf835df3fc2bb7a88574bb3e07",
    "CarlaEgoVehicleInfo": "b8dc3866014924ce7fe57e0cff05a5448ec18f27156656b3b1b69f4da558e956",
    "CarlaCollisionEvent": "d77acb472c5effb98998bfb2e176ae3ffac0a84ce33a79f90e999544e3fcfeff",
    "CarlaLaneInvasionEvent": "ec4d0e28a97c4a7952a100d47a801996d0463ad7fe0e08a96049de4b19656508",
    "CarlaWorldInfo": "b7093c2a34078b682bef09c0e60c76b06542f8ab4ea69756f9505ca06655e9ab",
    "CarlaWeatherParameters": "85e1bba9e8fc0f7bf769d09771c4b2b75ff9702cd486df24e153c74232e26216",
    "CarlaStatus": "a3f7fb6fc4b673840e0c092c3c9e52a8120885ba603e0125a23f58ac279c0c13",
}


@pytest.mark.parametrize("name", TYPE_HASHES)
def test_the_tests_messages_are_the_real_ones_on_the_wire(name):
    package = Path(pytest.importorskip("carla_msgs.msg._carla_status").__file__)
    described = [prefix / "share" / "carla_msgs" / "msg" / f"{name}.json" for prefix in package.parents]
    if not (file := next(filter(Path.exists, described), None)):
        pytest.skip("this ROS release has no type hashes")
    assert json.loads(file.read_text())["type_hashes"][0]["hash_string"] == f"RIHS01_{TYPE_HASHES[name]}"


@given(st.floats(-0.25, 0.25), st.floats(0, 15))
def test_a_left_bend_is_a_negative_steer_and_converts_back(curvature, speed_mps):
    steering = Steering(CHASSIS)
    steer = steering.steer(curvature, speed_mps)
    assert steer * curvature <= 0
    assert steering.curvature(steer, speed_mps) == pytest.approx(curvature, abs=1e-9)


def test_steer_is_a_share_of_the_inner_wheels_lock():
    inner_rad = math.atan(3.0 / (20 - 0.8))
    assert Steering(CHASSIS).steer(1 / 20, 0) == pytest.approx(-inner_rad / LOCK)


@pytest.mark.parametrize(("at_rest", "per_mps"), [(1.0, -0.04), (0.31, 0.0)])
def test_the_steering_gain_is_learnt_from_the_yaw_rate(at_rest, per_mps):
    steering, wheel_rad = Steering(CHASSIS), 0.0
    for step in range(1200):
        speed_mps = 6 + 3 * math.sin(step / 90)
        steer = steering.steer(0.03 * math.sin(step / 25), speed_mps)
        wheel_rad += (-steer * LOCK * (at_rest + per_mps * speed_mps) - wheel_rad) * 0.5
        steering.learn(steer, speed_mps, speed_mps * CHASSIS.curvature(wheel_rad), 0.05)
    for speed_mps in (4, 8):
        assert steering.gain(speed_mps) == pytest.approx(at_rest + per_mps * speed_mps, rel=0.04)


@pytest.mark.parametrize("grade", [-0.09, 0.0, 0.09])
@pytest.mark.parametrize("power_mps2", [3.0, 7.0])
def test_speed_is_held_on_a_grade(grade, power_mps2):
    cruise, speed_mps, drive, speeds = Cruise(Car()), 0.0, 0.0, []
    for _ in range(400):
        throttle, brake = cruise.pedals(8.0, speed_mps, math.atan(grade), 0.05)
        drive += (throttle * power_mps2 - drive) * 0.2
        speed_mps += (drive - 9 * brake - 0.1 * speed_mps - 9.81 * grade) * 0.05
        speeds.append(speed_mps)
    assert max(speeds) < 8.8
    assert speeds[-100:] == pytest.approx([8.0] * 100, abs=0.1)


def test_the_spawned_camera_is_the_models_measured_from_mid_body():
    camera = Camera(forward_m=2.6, up_m=2.4, pitch_deg=10)
    lens = objects_file(camera, 3.0, "hero", CarlaSettings())["objects"][0]["sensors"][-1]
    assert lens["spawn_point"] == pytest.approx({"x": 1.1, "y": 0, "z": 2.4, "roll": 0, "pitch": 10, "yaw": 0})
    assert all(isinstance(value, float) for value in lens["spawn_point"].values())  # the spawner does not cast
    assert bridge_camera(160, 120, camera.focal_px, camera, None, 3.0, -1.5) == camera


def test_a_camera_whose_place_is_unknown_is_refused_until_it_is_given():
    with pytest.raises(LanekeepError, match=r"carla\.mount"):
        bridge_camera(800, 600, 300, Camera(), None, 3.0, -1.4)
    found = bridge_camera(800, 600, 300, Camera(), Mount(x_m=1.0, z_m=1.7), 3.0, -1.4)
    assert (found.forward_m, found.up_m, round(found.fov_deg)) == (2.4, 1.7, 106)
