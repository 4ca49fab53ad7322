import math
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from roads import LANE_M, one_road, world_of

from lanekeep.driving.geometry import Pose
from lanekeep.driving.profile import Profile
from lanekeep.errors import LanekeepError
from lanekeep.evaluation.closed_loop import examine
from lanekeep.evaluation.scenario import Scenario
from lanekeep.sim.generate import STYLES, generate_opendrive
from lanekeep.sim.maps import map_source
from lanekeep.sim.opendrive import parse_opendrive
from lanekeep.sim.routing import plan_route

ROAD = one_road(100.0)


@pytest.mark.parametrize(
    ("length", "shape", "end"),
    [
        (10 * math.pi, '<arc curvature="0.05"/>', (20, 20, math.pi / 2)),
        (10 * math.pi, '<spiral curvStart="-0.05" curvEnd="-0.05"/>', (20, -20, -math.pi / 2)),
        # A clothoid, whose end the Fresnel integrals C(1) and S(1) give.
        (100, f'<spiral curvStart="0" curvEnd="{math.pi / 100}"/>', (77.989, 43.826, math.pi / 2)),
        (50, '<poly3 a="0" b="0.75" c="0" d="0"/>', (40, 30, math.atan(0.75))),
        (59.157, '<paramPoly3 aU="0" bU="40" cU="0" dU="0" aV="0" bV="0" cV="40" dV="0"/>', (40, 40, math.atan(2))),
    ],
)
def test_each_kind_of_geometry_ends_where_it_should(length, shape, end):
    (section,) = parse_opendrive(one_road(length, shape), "test").sections
    assert (*section.xy[-1], section.heading_rad[-1]) == pytest.approx(end, abs=0.01)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not well-formed"),
        (ROAD[:300], "not well-formed"),
        ("<html/>", "not OpenDRIVE"),
        ("<OpenDRIVE/>", "no road with a driving lane"),
        (re.sub("<planView>.*</planView>", "", ROAD), "road 1: it has no <geometry>"),
        (re.sub("<lanes>.*</lanes>", "", ROAD), "road 1: it has no <laneSection>"),
        (re.sub("<width[^>]*>", "", ROAD), "has no <width>"),
        (ROAD.replace('hdg="0"', 'hdg="nan"'), "needs a number for hdg"),
        (ROAD.replace('a="3.5"', 'a="3,5"'), "needs a number for a, not '3,5'"),
        (ROAD.replace("<line/>", "<helix/>"), "must hold a line"),
        (one_road(1e12), "limit of 2000 km"),
    ],
    ids=lambda value: value[:20],
)
def test_a_malformed_map_is_an_error(text, cause):
    with pytest.raises(LanekeepError, match=cause):
        parse_opendrive(text, "test")


@settings(max_examples=150)
@given(st.data())
def test_a_map_with_any_one_value_spoilt_works_or_is_refused(data):
    value = data.draw(st.sampled_from(list(re.finditer('"[^"]*"', ROAD))))
    spoilt = data.draw(st.sampled_from(["", "0", "-1", "-500", "7", "1e-9", "1e7", "1e300", "inf", "x"]))
    try:
        world = world_of(f'{ROAD[: value.start()]}"{spoilt}"{ROAD[value.end() :]}')
        route = plan_route(world.road_map, "random", "right", 0).route
    except LanekeepError as error:
        assert str(error).startswith("map test")
    else:
        assert np.isfinite(route.points["heading_rad"]).all()
        assert np.isfinite(world.polygons["corners"]).all()


@pytest.mark.parametrize(("side", "sign"), [("right", -1), ("left", 1)])
def test_the_route_keeps_to_its_side(side, sign):
    route = plan_route(parse_opendrive(ROAD, "test"), "random", side, 0).route
    start = route.pose(0)
    assert start.sees(50, 0)[1] == pytest.approx(-sign * LANE_M / 2)
    assert route.points["divider_m"] == pytest.approx(-sign * LANE_M / 2)


def test_a_maps_speed_limit_is_read_in_its_unit():
    text = one_road(extra='<type s="0" type="town"><speed max="10" unit="mph"/></type>')
    assert plan_route(parse_opendrive(text, "t"), "random", "right", 0).route.points["limit_mps"] == pytest.approx(
        4.4704
    )


@pytest.mark.parametrize(
    ("name", "length", "radius", "hint"), [("outer", 1243, 5.9, -1), ("outer-clockwise", 1224, 4.5, 1)]
)
def test_town07s_circuit_is_the_one_that_carla_measures(town07, name, length, radius, hint):
    route, lap = plan_route(map_source(town07)(0), name, "right", 0)
    assert lap == pytest.approx(length, abs=1)
    assert 1 / np.abs(route.curvature(2.0)).max() == pytest.approx(radius, abs=0.1)
    assert route.pose(lap)[:2] == pytest.approx(route.pose(0)[:2], abs=0.1)
    turns = route.points["turn"][: route.index(lap)]
    assert list(turns[1:][(np.diff(turns) != 0) & (turns[1:] != 0)]) == [hint, hint]


def test_a_hint_runs_from_15_m_before_a_turn_to_its_end():
    points = plan_route(map_source("town:2")(0), "random", "right", 0, 3000).route.points
    entries, exits = (np.flatnonzero(np.diff(points["junction"]) == step) + 1 for step in (1, -1))
    expected = np.zeros(len(points))
    for entry, leave in zip(entries, exits, strict=False):
        turn = points["heading_rad"][leave] - points["heading_rad"][entry]
        expected[entry - 60 : leave] = np.sign(turn) * (abs(turn) > math.radians(30))
    assert set(expected) == {-1, 0, 1}
    assert np.array_equal(points["turn"][: exits[-1]], expected[: exits[-1]])


@pytest.mark.parametrize("town", ["Town01", "Town02", "Town04", "Town06", "Town07"])
def test_routes_lie_on_the_lanes_that_carlas_own_reader_finds(data, town):
    carla = pytest.importorskip("carla")
    text = (data / "maps" / f"{town}.xodr").read_text()
    theirs = carla.Map(town, text)
    points = plan_route(parse_opendrive(text, town), "random", "right", 0, 3000).route.points
    for point in points[points["junction"] == 0][::40]:
        waypoint = theirs.get_waypoint(carla.Location(point["x"], -point["y"], point["z"]))
        centre = waypoint.transform
        ours = Pose(point["x"], point["y"], point["heading_rad"])
        assert abs(ours.sees(centre.location.x, -centre.location.y)[1]) < 0.01
        assert math.cos(math.radians(centre.rotation.yaw) + point["heading_rad"]) > 0.97


def test_the_seed_decides_a_generated_map():
    assert generate_opendrive("town", 1) == generate_opendrive("town", 1) != generate_opendrive("town", 2)


@settings(max_examples=12)
@given(st.sampled_from(list(STYLES)), st.integers(0, 10**6), st.sampled_from(["right", "left"]))
def test_the_expert_drives_any_generated_map_cleanly(style, seed, side):
    score = examine(None, Scenario(map=style, seed=seed, side=side, km=0.6), Profile()).score
    assert score["completed"]
    assert (score["kerb_contacts"], score["interventions"]) == (0, 0)
    assert score["offset_abs_mean_m"] < 0.06
