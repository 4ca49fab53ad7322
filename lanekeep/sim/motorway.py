"""A seeded one-way ring that forks and merges again. Either branch may be the ramp, on either side."""

import cmath
import math
import random
from xml.etree.ElementTree import Element

from lanekeep.sim.xodr import Strip, add, add_lanes, add_limit, add_object, add_piece, join

Path = list[tuple[float, float]]  # length and curvature of each piece, along the ring's inner edge


def _half_ring(height_m: float, lead_m: float, back_m: float, first_m: float, second_m: float) -> Path:
    """Out, across and back, with these two radii at its corners."""
    quarter = math.pi / 2
    across = height_m - first_m - second_m
    return [(lead_m, 0), (quarter * first_m, 1 / first_m), (across, 0), (quarter * second_m, 1 / second_m), (back_m, 0)]


def _part(path: Path, low_m: float, high_m: float) -> Path:
    pieces, at_m = [], 0.0
    for length_m, curvature in path:
        pieces.append((max(min(at_m + length_m, high_m) - max(at_m, low_m), 0.0), curvature))
        at_m += length_m
    return pieces


def motorway(root: Element, rng: random.Random) -> None:
    lane_m, line_m, count = rng.uniform(3.2, 3.9), rng.uniform(0.1, 0.25), rng.choice((2, 3, 3, 4, 4, 5, 6))
    hand, shoulders = rng.choice((1, -1)), [rng.choice((0.4, 0.9, 2.5, 3.5)) * rng.uniform(0.6, 1) for _ in range(2)]
    yellow = rng.random() < 0.4
    # Lanes count from the inside of the ring. A lane that both branches have forks; the others are added and dropped.
    turning = rng.choice((1, 1, 1, 1, 2, count - 1, count))
    onward = rng.choice((0, 1, 1)) if turning == 1 else rng.choice((turning - 1, min(turning, count - 1)))
    fork_m, merge_m = (rng.uniform(14, 45) if turning <= 2 else rng.uniform(35, 90) for _ in range(2))
    corners = [rng.uniform(25, 90) for _ in range(4)]
    height_m = max(fork_m + merge_m, corners[0] + corners[1], corners[2] + corners[3]) + rng.uniform(5, 50)
    merge_x = fork_m - merge_m
    far_x = fork_m + count * lane_m + max(corners[:2]) + rng.uniform(40, 80)
    near_x = min(merge_x, 0) - max(corners[2:]) - rng.uniform(5, 70)

    reached = 0j, 1 + 0j  # where the last road ended, and which way it pointed

    def lay(path: Path, place: tuple[complex, complex], lanes: range, junction: Element | None) -> Element:
        nonlocal reached
        road = add(root, "road", id=len(root), junction=-1 if junction is None else junction.get("id"))
        here, way = place
        for length_m, bend in path:
            add_piece(road, here, way, length_m, curvature := hand * bend)
            turn = cmath.rect(1, curvature * length_m)
            here, way = here + way * ((turn - 1) / (1j * curvature) if bend else length_m), way * turn
        reached = here, way
        add_limit(road, 110)
        # In a junction, an edge that lies on the other branch is painted in any way, or not at all.
        inner, outer = "solid", "solid"
        if junction is not None and any(length_m and bend for length_m, bend in path):
            outer = rng.choice(("solid", "broken", "none", "none"))
        elif junction is not None:
            inner = rng.choice(("solid", "broken", "broken", "none"))
        left, right = (inner, outer)[::hand]
        # Two lanes between white lines and narrow shoulders would be a road with oncoming traffic.
        colour = "yellow" if (yellow or (len(lanes) == 2 and shoulders[0] < 1)) and left == "solid" else "white"
        marks = [*["broken"] * (len(lanes) - 1), right]
        for outermost in (0, -2) if len(lanes) > 2 else ():  # a lane that is added or dropped is often lined off
            marks[outermost] = rng.choice(("broken", "broken", "solid"))
        if junction is not None and len(lanes) <= 2 and rng.random() < 0.2:
            left, marks = "none", ["none"] * len(lanes)
        strips = [Strip("driving", lane_m, mark) for mark in marks]
        strips.append(Strip("shoulder", shoulders[1]))
        offset_m = lane_m * (-lanes.start if hand > 0 else lanes.stop)
        add_lanes(road, [Strip("shoulder", shoulders[0])], Strip("none", 0, left, colour), strips, line_m, offset_m)
        return road

    def lane_id(lanes: range, lane: int) -> int:
        return -(lane - lanes.start + 1) if hand > 0 else lane - lanes.stop

    every = range(count)
    back = _half_ring(height_m, merge_x - near_x - corners[2], -near_x - corners[3], *corners[2:])
    trunk = lay(back, (complex(merge_x, hand * height_m), -1 + 0j), every, None)
    if rng.random() < 0.3:
        add_object(trunk, 1.0, [(0, 0), (-hand * count * lane_m, 0)], name="StopLine")
    fork, merge = Element("junction", id="1000"), Element("junction", id="1001")
    # A route takes an exit only if it has a hint of its own, so the fork is long enough for one.
    swept = rng.uniform(0.62, 1.5), rng.uniform(0.3, 1.5)
    inside = _half_ring(height_m, 0, 0, fork_m, merge_m)
    outside = _half_ring(height_m, far_x - corners[0], far_x - corners[1] - merge_x, *corners[:2])
    for path, lanes, reach in ((inside, range(turning), float), (outside, range(onward, count), math.sin)):
        length_m = sum(length for length, _ in path)
        first_m, last_m = fork_m * reach(swept[0]), length_m - merge_m * reach(swept[1])
        leaving = lay(_part(path, 0, first_m), (0j, 1 + 0j), lanes, fork)
        branch = lay(_part(path, first_m, last_m), reached, lanes, None)
        joining = lay(_part(path, last_m, length_m), reached, lanes, merge)
        same = {lane_id(lanes, lane): lane_id(lanes, lane) for lane in lanes}
        to_trunk = {lane_id(lanes, lane): lane_id(every, lane) for lane in lanes}
        join(leaving, False, trunk, True, to_trunk, fork)
        join(leaving, True, branch, False, same, fork)
        join(joining, False, branch, True, same, merge)
        join(joining, True, trunk, False, to_trunk, merge)
    root.extend((fork, merge))
