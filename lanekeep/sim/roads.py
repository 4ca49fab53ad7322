"""A road network as sampled geometry, in the terms of OpenDRIVE: s runs along a road, and t to its left."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from lanekeep.driving.geometry import Floats

RAMPS = frozenset({"entry", "exit", "onramp", "offramp", "connectingramp", "mwyentry", "mwyexit", "sliplane"})
DRIVABLE = RAMPS | {"driving", "bidirectional", "shared"}
PAVED = DRIVABLE | {"shoulder", "parking", "stop", "biking", "border", "restricted", "bus", "taxi", "hov", "roadworks"}
FOOTWAYS = frozenset({"sidewalk", "walking"})

Ways = tuple[bool, ...]  # in which a car may drive: True is towards higher s


class Mark(NamedTuple):
    start_m: float  # it lasts until the next mark's start
    kind: str
    yellow: bool
    width_m: float


@dataclass
class Lane:
    kind: str
    inner_t: Floats
    outer_t: Floats
    marks: list[Mark]  # on the outer edge
    limit_mps: Floats
    ways: Ways = ()


@dataclass
class Section:
    """A stretch of one road with a fixed set of lanes. Lane 0 is the centre line; left lanes are positive."""

    road: str
    junction: str | None
    left_hand: bool  # by the road's rule; the lanes' own ways may say otherwise
    s: Floats
    xy: Floats
    z: Floats
    heading_rad: Floats
    lanes: dict[int, Lane]

    def at(self, t: Floats | float) -> Floats:
        """The line that runs `t` to the left of the road's reference line."""
        return self.xy + np.stack([-np.sin(self.heading_rad) * t, np.cos(self.heading_rad) * t], axis=1)

    def edge_t(self, sign: int) -> Floats:
        """The outer edge of the last lane on the left (1) or right (-1)."""
        return self.lanes[max(self.lanes, key=lambda lane_id: lane_id * sign)].outer_t

    def resampled(self, s: Floats, lanes: Iterable[int] | None = None) -> "Section":
        """At the rising stations `s`. Its cost is that of the part that they span."""
        low, high = np.searchsorted(self.s, (s[0], s[-1]))
        near = slice(max(low - 1, 0), high + 1) if self.s[0] < self.s[-1] else slice(None)

        def at(values: Floats) -> Floats:
            return np.asarray(np.interp(s, self.s[near], values[near]))

        chosen = {lane_id: self.lanes[lane_id] for lane_id in (self.lanes if lanes is None else lanes)}
        limits = np.searchsorted(self.s[1:], s, side="right")
        return replace(
            self,
            s=s,
            xy=np.stack([at(self.xy[:, 0]), at(self.xy[:, 1])], axis=1),
            z=at(self.z),
            heading_rad=at(self.heading_rad),
            lanes={
                lane_id: replace(
                    lane, inner_t=at(lane.inner_t), outer_t=at(lane.outer_t), limit_mps=lane.limit_mps[limits]
                )
                for lane_id, lane in chosen.items()
            },
        )


class LaneEnd(NamedTuple):
    section: int
    lane: int
    at_end: bool  # at the section's highest s


class Paint(NamedTuple):
    """A crossing (its outline) or a stop line (its two ends)."""

    corners: Floats
    z: float


@dataclass(eq=False)
class RoadMap:
    name: str
    sections: list[Section]
    joints: list[tuple[LaneEnd, LaneEnd]]  # without direction, so that they serve either traffic side
    paint: list[Paint] = field(default_factory=list)
