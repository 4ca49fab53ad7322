"""A vehicle has a top speed, which only its profile changes."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from running import refusal

from lanekeep import LanekeepError
from lanekeep.driving.geometry import Car
from lanekeep.driving.guard import Guard
from lanekeep.driving.profile import load_profile
from lanekeep.driving.records import Command
from lanekeep_nodes.vehicles import VEHICLES


def planned(kind, **options):
    """The parameters of each node, from the options of `drive` or the arguments of a launch file."""
    options_type, build = VEHICLES[kind]
    return build(options_type.parse(options | ({"board": "none"} if kind == "picar" else {}), "")).parameters


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("picar", {"speed": 30}),
        ("picar", {"speed": "2km/h"}),
        ("sim", {"speed": 30}),
        ("sim", {"speed": "30km/h", "map": "tape"}),
        ("sim", {"start": {"speed_mps": 60}}),
        ("carla", {"speed": "200 km/h"}),
    ],
)
def test_a_speed_above_the_top_speed_is_refused(kind, options):
    with pytest.raises(LanekeepError, match="above this vehicle's top speed"):
        planned(kind, **options)


def test_evaluate_refuses_it_too():
    assert "top speed of 28 m/s" in refusal("evaluate", "road", "--km", 0.01, "--speed", 50)


@pytest.mark.parametrize(
    ("kind", "speed", "speed_mps"), [("picar", 0.35, 0.35), ("sim", "50km/h", 50 / 3.6), ("sim", "100.8km/h", 28)]
)
def test_a_speed_up_to_the_top_speed_is_driven(kind, speed, speed_mps):
    assert planned(kind, speed=speed)["guard"]["car"]["cruise_mps"] == pytest.approx(speed_mps)


def test_a_profile_that_only_cruises_faster_has_that_top_speed():
    Path("fast.yaml").write_text("car: {cruise_mps: 35}")
    assert planned("sim", vehicle="fast.yaml")["guard"]["car"]["cruise_mps"] == 35
    with pytest.raises(LanekeepError, match="top speed of 35 m/s"):
        planned("sim", vehicle="fast.yaml", speed=36)


def test_a_profiles_own_top_speed_holds_its_cruise_speed():
    Path("slow.yaml").write_text("guard: {top_speed_mps: 3}")
    assert planned("sim", vehicle="slow.yaml")["guard"]["car"]["cruise_mps"] == 3
    Path("slow.yaml").write_text("guard: {top_speed_mps: 3}\ncar: {cruise_mps: 4}")
    with pytest.raises(LanekeepError, match="top speed of 3 m/s"):
        planned("sim", vehicle="slow.yaml")


@given(st.floats(0.1, 70), st.floats(-100, 100))
def test_the_guard_holds_the_top_speed_whatever_car_it_is_given(cruise_mps, wanted_mps):
    settings = load_profile("picar").guard.changed(start_armed=True, reverse_mps=cruise_mps)
    _, verdict = Guard(settings, Car(cruise_mps=cruise_mps), False).command(1, Command(0.0, wanted_mps), 1, 0.0)
    assert abs(verdict.speed_mps) == min(abs(wanted_mps), cruise_mps, 0.5)
