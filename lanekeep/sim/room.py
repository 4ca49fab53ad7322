"""What is around a tape track: floor, walls, rugs and furniture, and their colours."""

import math
from typing import Any

import numpy as np

from lanekeep.driving.geometry import Floats
from lanekeep.sim.lens import random_lens
from lanekeep.sim.look import TEXELS, TEXTURES, Look
from lanekeep.sim.mesh import Material, Polygons, lifted, polygons, upright

_FLOORS = (  # colour, texture, top contrast, metres that the texture spans
    ((205, 135, 45), "planks", 0.7, 1.2),
    ((215, 125, 15), "planks", 0.9, 0.7),
    ((190, 160, 115), "planks", 0.5, 1.6),
    ((95, 60, 40), "planks", 0.7, 1.2),
    ((200, 190, 180), "grain", 0.25, 0.8),
    ((95, 95, 105), "grain", 0.6, 0.5),
    ((195, 190, 180), "slabs", 0.35, 2.6),
    ((150, 150, 145), "blotches", 0.35, 2.0),
    ((40, 40, 42), "grain", 0.5, 1.0),
    ((225, 225, 220), "blotches", 0.08, 3.0),
)
_TAPES = (
    *[(60, 110, 200), (110, 145, 210), (50, 85, 110), (75, 90, 90)],  # painter's tape is the usual one
    *[(22, 22, 24), (240, 240, 235), (235, 205, 40), (200, 40, 35), (40, 150, 80), (225, 205, 160)],
)
MIN_TAPE_CONTRAST = 75.0  # distance in RGB; nobody would lay a tape that they can hardly see


def room(track: Floats, rng: np.random.Generator) -> Polygons:
    low, high = track.min(axis=0) - rng.uniform(0.4, 2.0, 2), track.max(axis=0) + rng.uniform(0.4, 2.0, 2)
    corners = np.array([low, (low[0], high[1]), high, (high[0], low[1])])
    feet = np.linspace(corners, np.roll(corners, -1, axis=0), 9, axis=1)
    start, end = feet[:, :-1].reshape(-1, 2), feet[:, 1:].reshape(-1, 2)
    tint = np.where(rng.random((len(start), 1)) < 0.3, rng.uniform(0.15, 1.2, (len(start), 3)), 1.0)

    def boxes(count: int | np.integer, half_m: tuple[float, float], clear_m: float) -> Floats:
        """Outlines of rectangles that keep off the track."""
        angle = rng.uniform(0, math.pi, count)
        along = np.stack([np.cos(angle), np.sin(angle)], axis=1)
        a, b = (way * rng.uniform(*half_m, (count, 1)) for way in (along, along[:, ::-1] * (-1, 1)))
        centre = rng.uniform(low, high, (count, 2))
        free = np.linalg.norm(centre[:, None] - track[::4], axis=2).min(axis=1) > np.hypot(*(a + b).T) + clear_m
        return np.stack([centre - a - b, centre + a - b, centre + a + b, centre - a + b], axis=1)[free]

    made = [
        polygons(upright(start, end, 0.0, 2.4), Material.WALL, tint=tint),
        polygons(upright(start, end, 0.0, rng.uniform(0.03, 0.12)), Material.FENCE),  # the skirting board
        polygons(lifted(boxes(rng.integers(0, 14), (0.1, 0.6), 0.3), 0.0), Material.PATCH),
        polygons(lifted(boxes(rng.integers(0, 60), (0.003, 0.02), -1.0), 0.0), Material.VERGE),  # stains and crumbs
    ]
    for count, half_m, height_m in ((30, (0.06, 0.45), (0.05, 0.9)), (60, (0.01, 0.025), (0.4, 0.75))):
        outline = boxes(rng.integers(4, count), half_m, 0.33)
        height = rng.uniform(*height_m, len(outline))
        tint = rng.uniform(0.1, 1.3, (len(outline), 1)) * rng.uniform(0.5, 1.3, (len(outline), 3))
        for face in range(4):
            sides = upright(outline[:, face], outline[:, (face + 1) % 4], 0.0, height)
            made.append(polygons(sides, Material.BUILDING, anchor=outline.mean(axis=1), tint=tint))
    return np.concatenate(made)


def room_look(rng: np.random.Generator, pitch_sway_deg: float) -> Look:
    def near(rgb: tuple[int, int, int]) -> Floats:
        return np.array(rgb) * rng.uniform(0.88, 1.12, 3) * rng.uniform(0.8, 1.1)

    colour, *pattern = _FLOORS[rng.integers(len(_FLOORS))]
    floor = tape = near(colour)
    while np.linalg.norm(tape - floor) < MIN_TAPE_CONTRAST:
        tape = near(_TAPES[rng.integers(len(_TAPES))])
    plaster = near((215, 210, 195))
    table: dict[Material, Any] = dict.fromkeys(Material, (plaster, "blotches", 0.15, 4.0)) | {
        Material.TERRAIN: (floor, *pattern),
        Material.WHITE: (tape, "grain", 0.12, 0.5),
        Material.PATCH: (rng.uniform(30, 220, 3), "grain", 0.5, 0.8),
        Material.VERGE: (floor * rng.uniform(0.5, 0.9), "grain", 0.3, 0.5),
        Material.FENCE: (near((190, 180, 165)) * rng.uniform(0.3, 1.2), "grain", 0.1, 1.0),
        Material.BUILDING: (near((185, 170, 155)), "windows", 0.6, 1.5),
    }
    warmth = rng.uniform(-0.1, 0.3)
    light = rng.uniform(0.55, 1.25) * np.array([1 + warmth / 2, 1, 1 - warmth])
    materials = [
        [*rgb * light, TEXTURES.index(str(texture)), rng.uniform(0.3, 1) * float(contrast), TEXELS / float(span_m)]
        for rgb, texture, contrast, span_m in table.values()
    ]
    height_rad, bearing_rad = math.radians(rng.uniform(35, 80)), rng.uniform(0, math.tau)
    flat = math.cos(height_rad)
    return Look(
        np.array(materials, np.float32),
        np.array([flat * math.cos(bearing_rad), flat * math.sin(bearing_rad), math.sin(height_rad)], np.float32),
        shadow=rng.uniform(0.55, 1.0),
        haze_rgb=(plaster * light).astype(np.float32),
        haze_m=math.exp(rng.uniform(math.log(6), math.log(80))),  # a floor's sheen, at a grazing angle
        # The tilt is a servo or a bent bracket, and far less certain than a road car's.
        pitch_rad=math.radians(rng.triangular(-8, 0, 8) * pitch_sway_deg),
        lens=random_lens(rng),
    )
