"""Which way a car may drive in each lane of an OpenDRIVE map. Exporters say it in four different places."""

import math
from collections import defaultdict, deque
from collections.abc import Iterator
from itertools import product
from xml.etree.ElementTree import Element

from lanekeep.driving.geometry import Pose
from lanekeep.driving.records import Side
from lanekeep.sim.roads import DRIVABLE, RoadMap, Section, Ways

BOTH: Ways = (True, False)
TRAVEL_DIRS: dict[str, Ways] = {"forward": (True,), "backward": (False,), "bidirectional": BOTH}
CARS = {"passengercar", "autonomoustraffic", "simulator"}  # as <access> names them
BESIDE_M = 15.0  # two one-way roads as near as this are the halves of one street


class TrafficRules:
    def __init__(self, root: Element) -> None:
        # RoadRunner writes a travelDir into every lane, and it stays there when a user adds rule="LHT" to a finished
        # map. So it counts only in a map where it says something other than "keep right".
        self._trust_travel_dir = any(
            _travel_dir(lane) not in ((), (tag == "right",))
            for tag in ("left", "right")
            for lane in root.iterfind(f"road/lanes/laneSection/{tag}/lane")
            if lane.get("type", "").lower() in DRIVABLE
        )
        # A left-hand map without `rule`, as SUMO writes it, shows it in the lanes that enter its junctions.
        entered_on_left = {
            pair.get("to", "").startswith("-") == (connection.get("contactPoint") == "end")
            for connection in root.iterfind("junction/connection")
            for pair in connection
        }
        stated = self._trust_travel_dir or root.find(".//lane[@direction='reversed']") is not None
        self._usual_rule = "LHT" if entered_on_left == {True} and not stated else "RHT"

    def left_hand(self, road: Element) -> bool:
        return road.get("rule", self._usual_rule).strip().upper() == "LHT"

    def ways(self, road: Element, lane: Element, lane_id: int) -> Ways:
        kind, direction = lane.get("type", "").lower(), lane.get("direction", "").lower()
        if kind not in DRIVABLE or _closed_to_cars(lane):
            return ()
        if kind == "bidirectional" or direction == "both":
            return BOTH
        if self._trust_travel_dir and (ways := _travel_dir(lane)):
            return ways
        return ((lane_id < 0) ^ self.left_hand(road) ^ (direction == "reversed"),)


def _travel_dir(lane: Element) -> Ways:
    record = lane.find("userData/vectorLane")
    return () if record is None else TRAVEL_DIRS.get(record.get("travelDir", "").lower(), ())


def _closed_to_cars(lane: Element) -> bool:
    allowed: set[str] = set()
    denied: set[str] = set()
    for access in lane.iterfind("access"):
        users = {access.get("restriction", ""), *(restriction.get("type", "") for restriction in access)}
        (allowed if access.get("rule") == "allow" else denied).update({user.lower() for user in users} - {"", "none"})
    return lane.get("roadWorks") == "true" or "passengercar" in denied or bool(allowed and not allowed & CARS)


def native_side(road_map: RoadMap) -> Side:
    """The side that traffic keeps to where it meets other traffic, or else the one that the roads' rule names."""
    sections = road_map.sections
    votes = list(_left_of_oncoming_lanes(sections))
    if not votes and not any(section.left_hand for section in sections):
        votes = list(_left_of_oncoming_roads(sections))
    votes = votes or [section.left_hand for section in sections]
    return "left" if 2 * sum(votes) > len(votes) else "right"


def _left_of_oncoming_lanes(sections: list[Section]) -> Iterator[bool]:
    for section in sections:
        lane_going = {lane.ways: lane_id for lane_id, lane in section.lanes.items()}
        if (True,) in lane_going and (False,) in lane_going:
            yield lane_going[True,] > lane_going[False,]


def _left_of_oncoming_roads(sections: list[Section]) -> Iterator[bool]:
    """SUMO makes each direction of a street a road of its own."""
    seen: dict[tuple[int, int], deque[Pose]] = defaultdict(lambda: deque(maxlen=8))
    for section in sections:
        lane = next((lane for lane in section.lanes.values() if len(lane.ways) == 1), None)
        if lane and section.junction is None:
            middle = len(section.s) // 2
            pose = Pose(section.xy[middle, 0], section.xy[middle, 1], section.heading_rad[middle])
            pose = pose.moved(0, (lane.inner_t[middle] + lane.outer_t[middle]) / 2, 0 if lane.ways[0] else math.pi)
            column, row = int(pose.x_m // BESIDE_M), int(pose.y_m // BESIDE_M)
            for cell in product(range(column - 1, column + 2), range(row - 1, row + 2)):
                for other in seen.get(cell, ()):
                    if math.dist(pose[:2], other[:2]) < BESIDE_M and math.cos(pose.yaw_rad - other.yaw_rad) < -0.9:
                        yield pose.sees(other.x_m, other.y_m)[1] < 0
            seen[column, row].append(pose)
