"""Maps as other tools write them: which way their lanes go, which lanes a car can drive, and junk."""

import cmath
import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from roads import LANE_M, one_road, world_of

from lanekeep.driving.geometry import Car
from lanekeep.driving.profile import Profile
from lanekeep.driving.records import CODES
from lanekeep.errors import LanekeepError
from lanekeep.evaluation.closed_loop import examine
from lanekeep.evaluation.scenario import Scenario

RING_M = 50
RING = one_road(math.tau * RING_M, f'<arc curvature="{1 / RING_M}"/>', loop=True)
INNER_LAP_M, OUTER_LAP_M = (math.tau * (RING_M + sign * LANE_M / 2) for sign in (-1, 1))


def with_lanes(text, lanes):
    """`lanes` gives, for a lane's id, its attributes and what it holds."""
    for number, (attributes, inside) in lanes.items():
        text = text.replace(f'<lane id="{number}" type="driving">', f'<lane id="{number}" {attributes}>{inside}')
    return text


def travelling(direction):
    return 'type="driving"', f'<userData code="vectorLane"><vectorLane travelDir="{direction}"/></userData>'


def left_hand(text):
    return text.replace("<road ", '<road rule="LHT" ')


REVERSED, CLOSED = ('type="driving" direction="reversed"', ""), ('type="border"', "")


def street(number, start, heading, pieces, links="", junction=-1, lane=-1, width='a="3"'):
    """A one-way road with its lane on the reference line. A piece is a kink's angle, a length and a curvature."""
    plan, s = "", 0
    for kink, length, curvature in pieces:
        heading += kink
        plan += f'<geometry s="{s}" x="{start.real}" y="{start.imag}" hdg="{heading}" length="{length}">'
        plan += f'<arc curvature="{curvature}"/></geometry>'
        step = (cmath.exp(1j * curvature * length) - 1) / (1j * curvature) if curvature else length
        start, heading, s = start + step * cmath.exp(1j * heading), heading + curvature * length, s + length
    side = "left" if lane > 0 else "right"
    text = (
        f'<road id="{number}" junction="{junction}" length="{s}"><link>{links}</link><planView>{plan}</planView><lanes>'
        f'<laneOffset s="0" a="{-1.5 * lane}"/><laneSection s="0"><{side}><lane id="{lane}" type="driving"><link>'
        f'<successor id="{lane}"/></link><width sOffset="0" {width}/></lane></{side}></laneSection></lanes></road>'
    )
    return text, start, heading


def to_road(number):
    return f'<successor elementType="road" elementId="{number}" contactPoint="start"/>'


def chain(*roads):
    """Roads that follow each other, each given by its pieces."""
    text, start, heading = "", 0j, 0.0
    for number, pieces in enumerate(roads):
        part, start, heading = street(number, start, heading, pieces, to_road(number + 1))
        text += part
    return f"<OpenDRIVE>{text}</OpenDRIVE>"


def two_streets(apart_m, lane=-1):
    """As SUMO writes a street: a road each way, and a turn at each end. The second is `apart_m` to the left."""
    text, start, heading = "", 0j, 0.0
    for number in (1, 2):
        ahead = f'<successor elementType="junction" elementId="{number}"/>'
        road, start, heading = street(number, start, heading, [(0, 90, 0)], ahead, lane=lane)
        bend = [(0, math.pi * abs(apart_m) / 2, 2 / apart_m)]
        turn, start, heading = street(10 + number, start, heading, bend, to_road(3 - number), number, lane)
        text += (
            f'{road}{turn}<junction id="{number}"><connection incomingRoad="{number}" connectingRoad="{10 + number}" '
            f'contactPoint="start"><laneLink from="{lane}" to="{lane}"/></connection></junction>'
        )
    return f"<OpenDRIVE>{text}</OpenDRIVE>"


def route_of(text, name="random"):
    return world_of(text).course(name, "map", 0)


def expert_on(text, folder, **car):
    (folder / "own.xodr").write_text(text)
    score = examine(None, Scenario(map=str(folder / "own.xodr"), km=0.25), Profile(car=Car(**car))).score
    return score["completed"], score["departures"], score["interventions"]


@pytest.mark.parametrize(
    ("text", "side"),
    [
        (RING, "right"),
        (left_hand(RING), "left"),
        (with_lanes(RING, {1: travelling("forward"), -1: travelling("backward")}), "left"),
        (left_hand(with_lanes(RING, {1: travelling("forward"), -1: travelling("backward")})), "left"),
        (left_hand(with_lanes(RING, {1: travelling("backward"), -1: travelling("forward")})), "left"),
        (with_lanes(RING, {1: travelling("undirected"), -1: travelling("undirected")}), "right"),
        (with_lanes(RING, {1: REVERSED, -1: REVERSED}), "left"),
        (left_hand(with_lanes(RING, {1: REVERSED, -1: REVERSED})), "right"),
    ],
    ids=range(8),
)
def test_traffic_keeps_to_the_side_that_the_map_gives(text, side):
    route, lap_m = route_of(text, "outer")
    assert lap_m == pytest.approx(INNER_LAP_M if side == "left" else OUTER_LAP_M, abs=0.1)
    assert set(route.points["side"]) == {CODES[side]}
    assert route.points["divider_m"] == pytest.approx(LANE_M / 2 * (-1 if side == "left" else 1))


@pytest.mark.parametrize("lanes", [{1: REVERSED}, {1: travelling("forward"), -1: travelling("forward")}])
def test_a_one_way_road_with_lanes_on_both_sides_has_no_oncoming_lane(lanes):
    points = route_of(with_lanes(one_road(), lanes)).route.points
    assert points["heading_rad"] == pytest.approx(0)
    assert np.isnan(points["divider_m"]).all()
    assert (points["lane_left"] + points["lane_right"] == 1).all()


@pytest.mark.parametrize("lane", [-1, 1])
def test_a_left_hand_map_without_a_rule_is_known_by_its_shape(lane):
    points = route_of(two_streets(-12, lane)).route.points
    assert set(points["side"]) == {CODES["left"]}
    assert points["heading_rad"][-1] < points["heading_rad"][0] - 6
    assert set(route_of(two_streets(12)).route.points["side"]) == {CODES["right"]}


@pytest.mark.parametrize(
    "lane", [('type="bidirectional"', ""), ('type="driving" direction="both"', ""), travelling("bidirectional")]
)
@pytest.mark.parametrize(("name", "sign"), [("outer", 1), ("outer-clockwise", -1)])
def test_a_single_track_is_driven_both_ways(lane, name, sign):
    route, lap_m = route_of(with_lanes(RING, {-1: lane, 1: CLOSED}), name)
    assert lap_m == pytest.approx(OUTER_LAP_M, abs=0.1)
    assert np.sign(np.median(route.curvature(2.0))) == sign


def test_a_turning_lane_between_others_is_not_driven():
    text = with_lanes(RING, {1: ('type="bidirectional"', "")}).replace(
        'id="2" type="shoulder"', 'id="2" type="driving"'
    )
    text = text.replace('a="0.5"', f'a="{LANE_M}"')
    assert route_of(text, "outer-clockwise").lap_m == pytest.approx(INNER_LAP_M - math.tau * LANE_M, abs=0.1)


@pytest.mark.parametrize("kind", ["slipLane", "shared", "onRamp", "connectingRamp", "Driving"])
def test_each_type_of_lane_for_cars_is_driven(kind):
    text = with_lanes(RING, {-1: (f'type="{kind}"', ""), 1: CLOSED})
    assert route_of(text).lap_m == pytest.approx(OUTER_LAP_M, abs=0.1)


@pytest.mark.parametrize(
    "lane",
    [
        ('type="driving"', '<access sOffset="0" rule="allow" restriction="bus"/>'),
        ('type="driving"', '<access sOffset="0" rule="deny"><restriction type="passengerCar"/></access>'),
        ('type="driving" roadWorks="true"', ""),
    ],
)
def test_a_lane_that_is_closed_to_cars_is_not_driven(lane):
    assert route_of(with_lanes(RING, {-1: lane}), "outer").lap_m == pytest.approx(INNER_LAP_M, abs=0.1)


def test_a_map_without_a_lane_for_cars_names_the_types_that_it_has():
    with pytest.raises(LanekeepError, match="types are biking, shoulder"):
        world_of(RING.replace('"driving"', '"biking"'))


STRAIGHT = (0, 60, 0)


@pytest.mark.parametrize(
    "text",
    [
        two_streets(3.1),
        chain([STRAIGHT, (2.0, 60, 0)]),
        chain([STRAIGHT], [(-2.0, 60, 0)]),
        chain([STRAIGHT], [(math.pi, 60, 0)]),
        chain([STRAIGHT, (0, 2 * math.pi, 0.5), STRAIGHT]),
        chain([STRAIGHT], *[[(0, math.pi / 5, 0.5)]] * 10, [STRAIGHT]),
    ],
    ids=["turnaround", "kink", "kink at a joint", "reversal", "hairpin", "hairpin of short roads"],
)
def test_no_route_goes_where_the_car_cannot_turn(text, tmp_path):
    assert expert_on(text, tmp_path) == (True, 0, 0)


@settings(max_examples=25)
@given(st.floats(-3, 3), st.floats(0.5, 8), st.booleans())
def test_the_expert_drives_what_is_left_of_any_corner(tmp_path_factory, angle, radius_m, jointed):
    bend = (0, abs(angle) * radius_m + 0.01, math.copysign(1 / radius_m, angle))
    text = chain([STRAIGHT], [bend], [STRAIGHT]) if jointed else chain([STRAIGHT, bend, STRAIGHT])
    assert expert_on(text, tmp_path_factory.mktemp("corner")) == (True, 0, 0)


def test_a_turn_is_taken_by_a_car_that_can_make_it(tmp_path):
    assert expert_on(two_streets(8), tmp_path, lock_deg=20) == (True, 0, 0)
    world = world_of(two_streets(12))
    assert world.course("outer", "map", 0).lap_m == pytest.approx(180 + 12 * math.pi, abs=0.1)
    with pytest.raises(LanekeepError, match="no circuit"):
        world.course("outer", "map", 0, car=Car(wheelbase_m=7, lock_deg=30))


def test_a_lane_that_tapers_away_is_driven_for_as_long_as_it_is_wide():
    road = street(1, 0j, 0, [(0, 300, 0)], width='a="3" b="-0.01"')[0]
    assert route_of(f"<OpenDRIVE>{road}</OpenDRIVE>").route.length_m == pytest.approx(100, abs=1)


def test_a_map_without_loops_is_driven_where_it_is_longest():
    stub = street(99, 50j, 0, [(0, 25, 0)])[0]
    text = chain(*[[(0, 20, 0)]] * 10).replace("</OpenDRIVE>", f"{stub}</OpenDRIVE>")
    assert route_of(text).route.length_m == pytest.approx(200, abs=1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (one_road(math.tau, '<arc curvature="1"/>', loop=True), "more tightly than the car can turn"),
        (one_road(0.0, loop=True), "without length|no lane that runs"),
        (one_road(200_000).replace('a="3.5"', 'a="99"'), "square km"),
        (one_road().replace("<left>", "<left>" + '<lane id="1"/>' * 200), "side by side"),
        (one_road(extra="<userData>" * 1000 + "</userData>" * 1000), "nested"),
        ('<!DOCTYPE OpenDRIVE [<!ENTITY a "aaaa">]>' + one_road(), "DOCTYPE"),
        (one_road(extra=f'<userData code="{"x" * 2**23}"/>'), "longer than"),
    ],
    ids=lambda value: value[:12],
)
def test_an_absurd_map_is_refused(text, cause):
    with pytest.raises(LanekeepError, match=f"map test.*({cause})"):
        route_of(text)


def test_what_the_simulator_does_not_use_takes_no_memory():
    text = one_road(extra='<signal id="7" name="stop"/>' * 50_000).encode()
    tracemalloc.start()
    world_of(text)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * len(text)
