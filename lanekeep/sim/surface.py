"""The road's own polygons: asphalt, paint, kerbs, pavements and verges."""

import math
from collections import defaultdict
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from lanekeep.driving.geometry import Floats
from lanekeep.sim.mesh import Material, Polygons, lifted, polygons
from lanekeep.sim.roads import DRIVABLE, FOOTWAYS, PAVED, Mark, Paint, RoadMap, Section

CHORD_ERROR_M = 0.006
MAX_PIECE_M = 12.0
KERB_M = 0.13
KERB_TOP_M = 0.18
SEAM_M = 0.03  # strips overlap by this much, since roads in real maps do not meet exactly


class _Strips:
    """Collects ribbons, and makes their polygons in one go: a town has thousands of short ones."""

    def __init__(self) -> None:
        self._parts: dict[tuple[Material, float, float], list[Floats]] = defaultdict(list)

    def add(
        self,
        material: Material,
        a: Floats,
        b: Floats,
        z: Floats,
        a_up_m: float = 0.0,
        b_up_m: float = 0.0,
        keep: NDArray[np.bool_] | None = None,
    ) -> None:
        """The ribbon between two lines, which are `a_up_m` and `b_up_m` above the road."""
        rows = np.hstack([a[:-1], a[1:], b[1:], b[:-1], z[1:, None]])
        self._parts[material, a_up_m, b_up_m].append(rows if keep is None else rows[keep])

    def polygons(self) -> Polygons:
        made = []
        for (material, a_up_m, b_up_m), parts in self._parts.items():
            rows = np.concatenate(parts)
            corners = lifted(rows[:, :8].reshape(-1, 4, 2), np.array([a_up_m, a_up_m, b_up_m, b_up_m]))
            made.append(polygons(corners, material, rows[:, 8]))
        return np.concatenate(made)


def road_surface(road_map: RoadMap, rng: np.random.Generator) -> Polygons:
    strips = _Strips()
    dash_m = rng.uniform(1.5, 4.0)
    period_m, verge_m = dash_m * rng.uniform(1.6, 3.5), rng.uniform(0.2, 2.0)
    junctions = defaultdict(list)
    for full in road_map.sections:
        section = full.resampled(_corner_stations(full))
        _lanes(strips, section, verge_m)
        for lane_id, lane in section.lanes.items():
            ends = [mark.start_m for mark in lane.marks[1:]] + [math.inf]
            for mark, end_m in zip(lane.marks, ends, strict=False):
                _mark(strips, section, lane_id, mark, end_m, dash_m, period_m)
        if section.junction is not None:
            junctions[section.junction].append(section)
        else:
            _patches(strips, full, rng)
    for sections in junctions.values():
        _fill_junction(strips, sections)
    for paint in road_map.paint:
        _paint(strips, paint)
    return strips.polygons()


def _corner_stations(section: Section) -> Floats:
    """As few stations as keep the edges within the chord error."""
    step_m = section.s[1] - section.s[0]
    edges = np.stack([section.at(section.edge_t(sign)) for sign in (1, -1)])
    sag_m = np.linalg.norm(np.diff(edges, 2, axis=1), axis=2).max(axis=0, initial=0)
    pieces = np.maximum(np.sqrt(np.append(sag_m, sag_m[-1:].sum()) / (8 * CHORD_ERROR_M)), step_m / MAX_PIECE_M)
    total = np.concatenate([[0], np.cumsum(pieces.clip(1e-9, 1))])
    return np.asarray(np.interp(np.linspace(0, total[-1], math.ceil(total[-1]) + 1), total, section.s))


def _lanes(strips: _Strips, section: Section, verge_m: float) -> None:
    seam = np.zeros_like(section.xy)
    for end, way in ((0, -SEAM_M), (-1, SEAM_M)):
        seam[end] = way * np.cos(section.heading_rad[end]), way * np.sin(section.heading_rad[end])

    def edge(t: Floats) -> Floats:
        return section.at(t) + seam

    def material_of(lane_id: int) -> Material:
        kind = section.lanes[lane_id].kind
        if kind in PAVED:
            return Material.ASPHALT if kind in DRIVABLE else Material.SHOULDER
        return Material.PAVEMENT if kind in (*FOOTWAYS, "curb", "median") else Material.VERGE

    strips.add(Material.VERGE, edge(section.edge_t(1) + verge_m), edge(section.edge_t(-1) - verge_m), section.z)
    for material, group in groupby(sorted(section.lanes.keys() - {0}), key=material_of):
        lanes = [section.lanes[lane_id] for lane_id in group]
        bounds = np.array([t for lane in lanes for t in (lane.inner_t, lane.outer_t)])
        left, right = bounds.max(axis=0), bounds.min(axis=0)
        if material is Material.PAVEMENT:
            stone = np.minimum((left - right) / 2, KERB_TOP_M)
            for foot, top in ((left, left - stone), (right, right + stone)):
                strips.add(Material.KERB, edge(foot), edge(top), section.z, 0.0, KERB_M)
            strips.add(material, edge(left - stone), edge(right + stone), section.z, KERB_M, KERB_M)
        elif material is not Material.VERGE:
            strips.add(material, edge(left), edge(right), section.z)


def _mark(
    strips: _Strips, section: Section, lane_id: int, mark: Mark, end_m: float, dash_m: float, period_m: float
) -> None:
    lines = ["dots"] if mark.kind == "botts dots" else mark.kind.split()
    low_m, high_m = max(mark.start_m, section.s[0]), min(end_m, section.s[-1])
    if high_m <= low_m or not set(lines) <= {"solid", "broken", "dots"}:
        return
    for number, line in enumerate(lines):
        # A pair is named from the inside out, and on the centre lane from left to right.
        shift_t = (number - (len(lines) - 1) / 2) * 2 * mark.width_m * (1 if lane_id > 0 else -1)
        on_m, every_m = {"broken": (dash_m, period_m), "dots": (mark.width_m, 1.2)}.get(line, (math.inf, 0))
        starts = np.arange(low_m // every_m * every_m, high_m, every_m) if every_m else np.array([low_m])
        within = slice(*np.searchsorted(section.s, (low_m, high_m)))
        stations = np.concatenate([section.s[within], [low_m, high_m], starts, starts + on_m])
        stations = np.unique(stations.clip(low_m, high_m))
        part = section.resampled(stations, lanes=(lane_id,))
        t = part.lanes[lane_id].outer_t + shift_t
        left, right = part.at(t + mark.width_m / 2), part.at(t - mark.width_m / 2)
        painted = (stations[1:] + stations[:-1]) / 2 % every_m < on_m if every_m else None
        strips.add(Material.YELLOW if mark.yellow else Material.WHITE, left, right, part.z, keep=painted)


def _patches(strips: _Strips, section: Section, rng: np.random.Generator) -> None:
    """Repairs and tar seams: edges on the road that are not lane lines."""
    paved = [t for lane in section.lanes.values() if lane.kind in DRIVABLE for t in (lane.inner_t, lane.outer_t)]
    if not paved:
        return
    right_t, left_t = np.min(paved, 0), np.max(paved, 0)
    for _ in range(rng.poisson((section.s[-1] - section.s[0]) / 45)):
        start_m = rng.uniform(section.s[0], section.s[-1])
        stations = np.linspace(start_m, min(start_m + rng.uniform(0.5, 9), section.s[-1]), 4)
        across = np.interp(start_m, section.s, right_t), np.interp(start_m, section.s, left_t)
        t = rng.uniform(*across)
        part = section.resampled(stations, lanes=())
        other_t = min(t + rng.choice([0.06, 1.0, 2.5]), float(across[1]))
        strips.add(Material.PATCH, part.at(t), part.at(other_t), part.z)


def _fill_junction(strips: _Strips, sections: list[Section]) -> None:
    """Connectors leave slivers between them, where a real junction has asphalt."""
    lines = [
        (part.at((lane.inner_t + lane.outer_t) / 2), part.z)
        for part in sections
        for lane in part.lanes.values()
        if lane.kind in DRIVABLE
    ]
    if lines:
        points = np.concatenate([line for line, _ in lines])
        centre = (points.min(axis=0) + points.max(axis=0)) / 2
        # Larger ones are motorway ramps, with grass between the lanes.
        if np.ptp(points, axis=0).max() < 45 and np.linalg.norm(points - centre, axis=1).min() < 8:
            for line, z in lines:
                strips.add(Material.ASPHALT, line, np.broadcast_to(centre, line.shape), z)


def _paint(strips: _Strips, paint: Paint) -> None:
    corners = paint.corners
    if len(corners) == 2:
        along = corners[1] - corners[0]
        across = np.array([-along[1], along[0]]) * 0.15 / max(float(np.hypot(*along)), 1e-6)
        strips.add(Material.WHITE, corners + across, corners - across, np.full(2, paint.z))
        return
    if np.hypot(*(corners[1] - corners[0])) < np.hypot(*(corners[2] - corners[1])):
        corners = np.roll(corners, 1, axis=0)
    count = 2 * int(np.hypot(*(corners[1] - corners[0]))) + 2
    near, far = np.linspace(corners[0], corners[1], count), np.linspace(corners[3], corners[2], count)
    strips.add(Material.WHITE, near, far, np.full(count, paint.z), keep=np.arange(count - 1) % 2 == 0)


def on_asphalt(surface: Polygons, x_m: float, y_m: float) -> bool:
    near = np.hypot(surface["anchor"][:, 0] - x_m, surface["anchor"][:, 1] - y_m) <= surface["radius_m"]
    found = surface[near & np.isin(surface["material"], (Material.ASPHALT, Material.SHOULDER))]
    a = found["corners"][:, :4, :2] + (found["anchor"] - (x_m, y_m))[:, None]
    b = np.roll(a, 1, axis=1)
    turns = a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
    return bool(((turns.min(axis=1) >= -1e-4) | (turns.max(axis=1) <= 1e-4)).any(where=np.ptp(turns, 1) > 1e-6))
