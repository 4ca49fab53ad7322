"""Things that stand beside the road: trees, bushes, poles, walls, fences, buildings and hills."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from lanekeep.driving.geometry import Floats
from lanekeep.sim.mesh import MAX_CORNERS, Material, Polygons, lifted, polygons, upright
from lanekeep.sim.roads import FOOTWAYS, RoadMap

SPOT_M = 4.0
ZONE_M = 45.0  # the kind of scenery changes about this often


class _Roadside:
    """Spots along both edges of every road, and a test for room beside them."""

    def __init__(self, road_map: RoadMap) -> None:
        spots, taken = [], []
        for full in road_map.sections:
            length_m = full.s[-1] - full.s[0]
            section = full.resampled(np.linspace(full.s[0], full.s[-1], math.ceil(length_m / 0.6) + 1))
            left, right = (section.at(section.edge_t(sign)) for sign in (1, -1))
            across = math.ceil(np.hypot(*(left - right).T).max() / 0.6) + 1
            for start in range(0, len(left), 1000):  # all of a long road at once would fill the memory
                rows = slice(start, start + 1000)
                taken.append(np.unique(self._cells(np.linspace(left[rows], right[rows], across))))
            if section.junction is None:
                every = slice(None, None, round(SPOT_M / 0.6))
                town = np.full(len(section.s), any(lane.kind in FOOTWAYS for lane in section.lanes.values()))
                for edge, turn in ((left, math.pi / 2), (right, -math.pi / 2)):
                    spots.append(np.column_stack([edge, section.heading_rad + turn, section.z, town])[every])
        self._taken = np.unique(np.concatenate(taken))
        table = np.concatenate(spots)
        self.xy, self.z, self.town = table[:, :2], table[:, 3], table[:, 4] > 0
        self.outward = np.stack([np.cos(table[:, 2]), np.sin(table[:, 2])], axis=1)
        self.along = self.outward[:, ::-1] * (1, -1)

    @staticmethod
    def _cells(xy: Floats) -> NDArray[np.int64]:
        whole = np.floor(xy).astype(np.int64)
        return np.asarray(whole[..., 0] * 2**32 + whole[..., 1])

    def free(self, outlines: Floats) -> NDArray[np.bool_]:
        """For n x k x 2 points: which of the n have none on a road."""
        cells = self._cells(outlines)
        nearest = self._taken[np.searchsorted(self._taken, cells).clip(max=len(self._taken) - 1)]
        return np.asarray((nearest != cells).all(axis=1))


def scenery(road_map: RoadMap, rng: np.random.Generator) -> Polygons:
    side = _Roadside(road_map)
    count = len(side.xy)
    zone = np.cumsum(rng.random(count) < SPOT_M / ZONE_M)
    wooded, built, walled, style = rng.random((4, zone[-1] + 1))[:, zone]
    lushness = rng.uniform(0.25, 1.0)

    def chance(probability: Floats | float) -> NDArray[np.intp]:
        return np.flatnonzero(rng.random(count) < probability)

    houses = np.where(side.town, 0.33 * (built < 0.8), 0.12 * (built < 0.2))
    made = [
        *_plants(side, chance(lushness * wooded * 0.8), (1.8, 7.0), rng),
        *_plants(side, chance(lushness * wooded * 0.7), (7.0, 30.0), rng),
        *_poles(side, chance(0.07), rng),
        *_walls(side, np.flatnonzero(walled < 0.25), style, rng),
        *_buildings(side, chance(houses), rng),
        _hills(side, rng),
    ]
    return np.concatenate(made)


def _ring(count: int) -> Floats:
    angles = np.arange(count) * math.tau / count
    return np.stack([np.cos(angles), np.sin(angles)], axis=1)


def _post(half_width_m: Floats, height_m: Floats) -> Floats:
    right = np.stack([half_width_m, 0 * half_width_m], axis=1)
    return upright(-right, right, 0.0, height_m)


def _plants(
    side: _Roadside, spots: NDArray[np.intp], away_m: tuple[float, float], rng: np.random.Generator
) -> Iterator[Polygons]:
    xy = side.xy[spots] + side.outward[spots] * rng.uniform(*away_m, (len(spots), 1))
    xy += rng.normal(0, 0.8, xy.shape)
    room = side.free(xy[:, None] + 1.3 * _ring(8))
    xy, z = xy[room], side.z[spots[room]]
    kind = rng.random(len(xy))
    bush, fir = kind < 0.3, kind > 0.78
    radius_m = np.where(bush, rng.uniform(0.5, 1.1, len(xy)), rng.uniform(1.4, 3.2, len(xy)))
    centre_m = np.where(bush, 0.6 * radius_m, radius_m + rng.uniform(2.2, 4.5, len(xy)))
    tint = rng.uniform(0.7, 1.3, (len(xy), 1)) * rng.uniform(0.85, 1.15, (len(xy), 3))

    tree = ~bush
    yield polygons(_post(0.09 * radius_m[tree], centre_m[tree]), Material.TRUNK, z[tree], xy[tree], sprite=True)
    for layer, (shift, rise, size) in enumerate([(-0.4, -0.2, 0.75), (0.4, -0.1, 0.75), (0.0, 0.35, 0.8)]):
        blob = _ring(MAX_CORNERS) * size * rng.uniform(0.88, 1.12, (len(xy), MAX_CORNERS, 1)) + (shift, rise)
        cone = np.array([(-0.7, 0), (0.7, 0), (0, 1.5)]) * (1 - 0.2 * layer) + (0, 0.75 * layer - 1.2)
        for chosen, shape in ((~fir, blob[~fir]), (fir, cone)):
            flat = shape * radius_m[chosen, None, None]
            across = np.stack([flat[..., 0], 0 * flat[..., 0]], axis=-1)
            corners = lifted(across, (flat[..., 1] + centre_m[chosen, None]).clip(min=0))
            shade = tint[chosen] * (0.8 + 0.17 * layer)
            yield polygons(corners, Material.FOLIAGE, z[chosen], xy[chosen], shade, sprite=True)


def _poles(side: _Roadside, spots: NDArray[np.intp], rng: np.random.Generator) -> Iterator[Polygons]:
    spots = spots[side.free((side.xy + 1.5 * side.outward)[spots, None])]
    xy, z = (side.xy + 1.5 * side.outward)[spots], side.z[spots]
    signed = rng.random(len(xy)) < 0.5
    height_m = np.where(signed, 2.4, rng.uniform(5, 9, len(xy)))
    yield polygons(_post(0.012 * height_m + 0.02, height_m), Material.POLE, z, xy, sprite=True)
    disc = _ring(MAX_CORNERS) * 0.38
    corners = np.tile(lifted(disc * (1, 0), disc[:, 1] + 2.4), (int(signed.sum()), 1, 1))
    colours = rng.choice([(1.9, 0.2, 0.2), (2.0, 2.0, 2.0), (2.0, 1.6, 0.2), (0.2, 0.5, 1.6)], signed.sum())
    yield polygons(corners, Material.POLE, z[signed], xy[signed], colours, sprite=True)


def _walls(side: _Roadside, spots: NDArray[np.intp], style: Floats, rng: np.random.Generator) -> Iterator[Polygons]:
    spots = spots[spots < len(side.xy) - 1]
    line = side.xy + side.outward * rng.uniform(1.2, 2.5)
    joined = np.hypot(*(line[spots + 1] - line[spots]).T) < 2 * SPOT_M
    spots = spots[joined & side.free(np.linspace(line[spots], line[spots + 1], 6, axis=1))]
    solid, fence = spots[style[spots] < 0.5], spots[style[spots] >= 0.5]
    tint = 0.7 + 0.6 * (style[solid, None] * (37, 37.1, 37.3) % 1)
    corners = upright(line[solid], line[solid + 1], 0.0, 0.6 + 3.5 * style[solid])
    yield polygons(corners, Material.WALL, side.z[solid], tint=tint)
    start, end = line[fence], line[fence + 1]
    for reach, low_m, high_m in ((0.04, 0.0, 1.1), (1.0, 0.4, 0.55), (1.0, 0.85, 1.0)):
        corners = upright(start, start + reach * (end - start), low_m, high_m)
        yield polygons(corners, Material.FENCE, side.z[fence], (start + end) / 2)


def _buildings(side: _Roadside, spots: NDArray[np.intp], rng: np.random.Generator) -> Iterator[Polygons]:
    def uniform(low: float, high: float) -> Floats:
        return rng.uniform(low, high, (len(spots), 1))

    town, outward, along = side.town[spots, None], side.outward[spots], side.along[spots]
    front = side.xy[spots] + outward * np.where(town, uniform(1.3, 5), uniform(5, 20))
    half, depth = along * uniform(4, 8), outward * uniform(7, 14)
    height_m = np.where(town, uniform(4, 16), uniform(3, 7))[:, 0]
    tint = uniform(0.5, 1.3) * rng.uniform(0.8, 1.2, (len(spots), 3))
    outline = np.stack([front - half, front + half, front + half + depth, front - half + depth], axis=1)
    following = np.roll(outline, -1, axis=1)
    room = side.free(np.concatenate(list(np.linspace(outline, following, 8)), axis=1))
    # One to a plot: overlapping boxes would swap places as the car passes.
    plots = np.unique(np.floor(outline.mean(axis=1) / 14)[room], axis=0, return_index=True)[1]
    kept = np.flatnonzero(room)[plots]
    for wall in range(4):
        corners = upright(outline[kept, wall], following[kept, wall], 0.0, height_m[kept])
        yield polygons(corners, Material.BUILDING, side.z[spots[kept]], outline[kept].mean(axis=1), tint[kept])


def _hills(side: _Roadside, rng: np.random.Generator) -> Polygons:
    low, high, count = side.xy.min(axis=0), side.xy.max(axis=0), 18
    radius_m = rng.uniform(200, 400, (count, 1))
    xy = (low + high) / 2 + _ring(count) * (np.hypot(*(high - low)) / 2 + radius_m + 50)
    across = np.cos(np.linspace(0, math.pi, MAX_CORNERS)) * radius_m
    up = (1 - (across / radius_m) ** 2) * radius_m * rng.uniform(0, 0.2) * rng.uniform(0.2, 1, (count, 1))
    corners = lifted(np.stack([across, 0 * across], axis=-1), up)
    return polygons(corners, Material.HILL, anchor=xy, tint=rng.uniform(0.8, 1.2, (count, 1)), sprite=True)
