"""A closed lane between two lines of tape on the floor of a room, at the scale of a PiCar."""

import math
from functools import cached_property

import numpy as np

from lanekeep.driving.geometry import Car, Floats
from lanekeep.driving.route import POINT, Route
from lanekeep.sim.look import Look
from lanekeep.sim.mesh import Material, Polygons, lifted, polygons
from lanekeep.sim.room import room, room_look
from lanekeep.sim.routing import RUN_OUT_M, Course
from lanekeep.sim.world import ROAD_DEPARTURE_M

STEP_M = 0.02
MIN_RADIUS_M = 0.42  # a PiCar-V turns in about 0.25 m, and needs some of that for corrections


def _outline(rng: np.random.Generator, lane_m: float) -> Floats:
    """A polygon whose corners are rounded, as evenly spaced points that run anticlockwise."""
    least_turning = rng.uniform(0.8, 1.7) * math.tau  # over a full circle, it has to bend both ways
    while True:
        count = rng.integers(4, 11)
        angles = (np.arange(count) + rng.uniform(-0.3, 0.3, count)) * math.tau / count
        radii = rng.uniform(1.6, 3.2) * np.where(rng.random(count) < 0.3, rng.uniform(0.35, 0.6, count), 1.0)
        corners = np.stack([np.cos(angles), np.sin(angles) * rng.uniform(0.65, 1)], axis=1) * radii[:, None]
        sides = np.roll(corners, -1, axis=0) - corners
        lengths, headings = np.hypot(*sides.T), np.arctan2(sides[:, 1], sides[:, 0])
        turns = (headings - np.roll(headings, 1) + math.pi) % math.tau - math.pi
        half_tangents = np.abs(np.tan(turns / 2)) + 1e-9
        room_m = np.minimum(lengths, np.roll(lengths, 1)) / 2 / half_tangents
        if room_m.min() < MIN_RADIUS_M or np.abs(turns).sum() < least_turning:
            continue
        bends_m = MIN_RADIUS_M + (np.minimum(room_m, 2.0) - MIN_RADIUS_M) * rng.random(count) ** 2
        arcs = []
        for corner, before, turn, radius_m in zip(corners, np.roll(headings, 1), turns, bends_m, strict=True):
            start = corner - radius_m * abs(math.tan(turn / 2)) * np.array([math.cos(before), math.sin(before)])
            swept = before + np.linspace(0, turn, 60)
            arc = np.stack([np.sin(swept) - math.sin(before), math.cos(before) - np.cos(swept)], axis=1)
            arcs.append(start + math.copysign(radius_m, turn) * arc)
        rough = np.concatenate([*arcs, arcs[0][:1]])
        along = np.concatenate([[0], np.cumsum(np.hypot(*np.diff(rough, axis=0).T))])
        stations = np.linspace(0, along[-1], round(along[-1] / STEP_M), endpoint=False)
        line = np.stack([np.interp(stations, along, rough[:, axis]) for axis in range(2)], axis=1)
        apart_m = np.abs(stations[::5, None] - stations[::5])
        distant = np.minimum(apart_m, along[-1] - apart_m) > 1.3
        if np.linalg.norm(line[::5, None] - line[::5], axis=2)[distant].min() > 1.6 * lane_m:
            return np.roll(line, -60 - len(line) // (3 * count), axis=0)


class TapeWorld:
    def __init__(self, layout: int, seed: int) -> None:
        self.name, self._seed = f"tape:{layout}", seed
        rng = np.random.default_rng([layout, 3])
        self.lane_m, self._tape_m = rng.uniform(0.22, 0.4), rng.choice([0.015, 0.019, 0.024, 0.036, 0.048])
        self.centre = _outline(rng, self.lane_m)
        self.scale = self.lane_m / 2 / ROAD_DEPARTURE_M

    def course(self, route: str, side: str, seed: int, length_m: float = 0.0, car: Car | None = None) -> Course:
        """One lane has no side, and without junctions there is no hint."""
        clockwise = seed % 2 if route == "random" else route == "outer-clockwise"
        line = self.centre[::-1] if clockwise else self.centre
        step_m = float(np.hypot(*(line - np.roll(line, 1, axis=0)).T).mean())
        lap_m = step_m * len(line)
        points = np.zeros(math.ceil((max(length_m, lap_m) + 2 * RUN_OUT_M * self.scale) / step_m), POINT)
        points["x"], points["y"] = np.resize(line, (len(points), 2)).T
        points["station_m"] = np.arange(len(points)) * step_m
        points["heading_rad"] = np.unwrap(np.arctan2(np.gradient(points["y"]), np.gradient(points["x"])))
        points["width_m"], points["limit_mps"] = self.lane_m, math.inf
        points["divider_m"] = points["turn"] = points["side"] = math.nan
        return Course(Route(points), lap_m)

    def look(self, rng: np.random.Generator, pitch_sway_deg: float) -> Look:
        return room_look(rng, pitch_sway_deg)

    def paved(self, x_m: float, y_m: float) -> bool:
        return True  # a floor has no kerb

    @cached_property
    def polygons(self) -> Polygons:
        rng = np.random.default_rng([self._seed, 4])
        along = np.roll(self.centre, -1, axis=0) - np.roll(self.centre, 1, axis=0)
        left = along[:, ::-1] * (-1, 1) / np.hypot(*along.T)[:, None]
        piece_m, gaps = float(rng.choice([0.06, 0.15, 0.28])), float(rng.choice([0.0, 0.0, 0.06]))
        lines = [self.centre + sign * left * (self.lane_m + self._tape_m) / 2 for sign in (1, -1)]
        return np.concatenate([*(self._strips(line, piece_m, gaps, rng) for line in lines), room(self.centre, rng)])

    def _strips(self, line: Floats, piece_m: float, gaps: float, rng: np.random.Generator) -> Polygons:
        """Tape does not bend, so people lay a curve in straight pieces, and never quite where they meant to."""
        joints = np.cumsum(np.maximum(rng.uniform(0.6, 1.2, len(line)) * piece_m / STEP_M, 1)).astype(int)
        start = line[np.append(0, joints[joints < len(line) - 1])]
        start = start + rng.normal(0, 0.012 * piece_m, start.shape)
        end = np.roll(start, -1, axis=0)
        along = (end - start) / np.hypot(*(end - start).T)[:, None] * self._tape_m / 2
        across, start, end = along[:, ::-1] * (-1, 1), start - along / 2, end + along / 2
        corners = np.stack([start - across, end - across, end + across, start + across], axis=1)
        return polygons(lifted(corners[rng.random(len(corners)) >= gaps], 0.0), Material.WHITE)
