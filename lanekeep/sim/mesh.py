"""The world as flat, convex polygons, each of one material."""

from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lanekeep.driving.geometry import Floats

MAX_CORNERS = 8


class Material(IntEnum):
    """In drawing order. Everything from WALL on stands on the ground and is sorted by distance."""

    SKY = 0
    TERRAIN = 1
    VERGE = 2
    SHOULDER = 3
    ASPHALT = 4
    PATCH = 5
    WHITE = 6
    YELLOW = 7
    KERB = 8
    PAVEMENT = 9
    WALL = 10
    BUILDING = 11
    FENCE = 12
    POLE = 13
    TRUNK = 14
    FOLIAGE = 15
    HILL = 16


POLYGON = np.dtype(
    [
        ("corners", "f4", (MAX_CORNERS, 3)),  # from the anchor; a sprite's x runs across the view
        ("anchor", "f8", (2,)),  # shared by the polygons of one thing, which keep their order
        ("radius_m", "f4"),
        ("road_z", "f4"),  # the world is drawn flat; this only hides the other level of a flyover
        ("tint", "f4", (3,)),
        ("count", "u1"),
        ("material", "u1"),
        ("sprite", "?"),  # turns to face the viewer
    ],
    align=True,
)
Polygons = NDArray[Any]


def polygons(
    corners: Floats,
    material: Material,
    road_z: ArrayLike = np.nan,
    anchor: Floats | None = None,
    tint: ArrayLike = 1.0,
    sprite: bool = False,
) -> Polygons:
    """From n x k x 3 corners, which are on the map unless they are a sprite's."""
    made = np.zeros(len(corners), POLYGON)
    made["anchor"] = corners[..., :2].mean(axis=1) if anchor is None else anchor
    local = corners if sprite else corners - np.pad(made["anchor"], ((0, 0), (0, 1)))[:, None]
    made["corners"][:, : corners.shape[1]] = local
    made["radius_m"] = np.hypot(local[..., 0], local[..., 1]).max(axis=1, initial=0)
    made["road_z"], made["tint"], made["sprite"] = road_z, tint, sprite
    made["count"], made["material"] = corners.shape[1], material
    return made


def lifted(xy: Floats, z: ArrayLike) -> Floats:
    return np.concatenate([xy, np.broadcast_to(np.asarray(z)[..., None], (*xy.shape[:-1], 1))], axis=-1)


def upright(start: Floats, end: Floats, low_m: ArrayLike, high_m: ArrayLike) -> Floats:
    """Corners of vertical rectangles. Their front is to the right of start to end."""
    return np.stack([lifted(start, low_m), lifted(end, low_m), lifted(end, high_m), lifted(start, high_m)], 1)
