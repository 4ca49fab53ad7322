"""Colours, textures and light. A look can change between two frames, at no cost."""

import math
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from lanekeep.driving.preprocess import ROAD_LINE_RGB, ROAD_RGB
from lanekeep.sim.lens import Lens, random_lens
from lanekeep.sim.mesh import Material

TEXELS = 256
LEVELS = 9
TEXTURES = ("grain", "blotches", "slabs", "bricks", "windows", "clouds", "planks")

# CARLA's CityScapes palette, as from 0.9.14.
_TERRAIN, _PAVEMENT, _VEGETATION = (152, 251, 152), (244, 35, 232), (107, 142, 35)
_CLASSES = {
    Material.SKY: (70, 130, 180),
    Material.HILL: _TERRAIN,
    Material.TERRAIN: _TERRAIN,
    Material.VERGE: _TERRAIN,
    Material.SHOULDER: ROAD_RGB,
    Material.ASPHALT: ROAD_RGB,
    Material.PATCH: ROAD_RGB,
    Material.WHITE: ROAD_LINE_RGB,
    Material.YELLOW: ROAD_LINE_RGB,
    Material.KERB: _PAVEMENT,
    Material.PAVEMENT: _PAVEMENT,
    Material.WALL: (102, 102, 156),
    Material.BUILDING: (70, 70, 70),
    Material.FENCE: (190, 153, 153),
    Material.POLE: (153, 153, 153),
    Material.TRUNK: _VEGETATION,
    Material.FOLIAGE: _VEGETATION,
}
CLASS_RGB = np.array([_CLASSES[material] for material in Material], np.uint8)


class Look(NamedTuple):
    materials: NDArray[np.float32]  # rows of red, green, blue, texture, its contrast, texels per metre
    sun: NDArray[np.float32]  # unit vector towards it
    shadow: float  # share of the light that is left in the shade
    haze_rgb: NDArray[np.float32]
    haze_m: float  # distance at which half of the colour is haze
    pitch_rad: float  # error in the camera's mounting
    lens: Lens | None = None


def random_look(rng: np.random.Generator, pitch_sway_deg: float = 0.0) -> Look:
    def near(*rgb: float, spread: float = 0.08) -> NDArray[np.float64]:
        return np.array(rgb) * rng.uniform(1 - spread, 1 + spread, 3)

    def one_of(*colours: tuple[int, int, int]) -> NDArray[np.float64]:
        return near(*colours[rng.integers(len(colours))], spread=0.15) * rng.uniform(0.7, 1.2)

    asphalt = near(1, 1, 1, spread=0.05) * rng.uniform(45, 145)
    terrain = one_of((80, 115, 50), (95, 125, 60), (60, 90, 45), (140, 135, 75), (170, 150, 110), (120, 95, 65))
    paint = rng.uniform(0.55, 1.0)  # what wear has left of it
    slabs = near(1, 0.97, 0.92) * rng.uniform(110, 195)
    overcast = rng.random() < 0.3
    sky = near(175, 180, 188, spread=0.03) if overcast else near(105, 150, 220)
    # material: colour, texture, top contrast, metres that the texture spans
    table = {
        Material.SKY: (sky, "clouds", 0.35, 3000),
        Material.HILL: (terrain * 0.7, "blotches", 0.3, 400),
        Material.TERRAIN: (terrain, "blotches", 0.5, 25),
        Material.VERGE: (one_of((130, 115, 90), (115, 112, 105), tuple(terrain)), "grain", 0.5, 8),
        Material.SHOULDER: (asphalt * rng.choice([1.0, rng.uniform(0.8, 1.35)]), "grain", 0.25, 14),
        Material.ASPHALT: (asphalt, "blotches" if rng.random() < 0.5 else "grain", 0.22, 14),
        Material.PATCH: (asphalt * rng.uniform(0.65, 1.2), "grain", 0.2, 10),
        Material.WHITE: (asphalt + paint * (near(240, 240, 236, spread=0.02) - asphalt), "grain", 0.2, 6),
        Material.YELLOW: (asphalt + paint * (near(235, 190, 50) - asphalt), "grain", 0.2, 6),
        Material.KERB: (slabs * rng.uniform(0.6, 1.2), "grain", 0.2, 6),
        Material.PAVEMENT: (slabs, "slabs", 0.3, 8),
        Material.WALL: (one_of((150, 145, 135), (150, 90, 70), (60, 95, 45)), "bricks", 0.4, 6),
        Material.BUILDING: (one_of((190, 175, 155), (170, 120, 100), (170, 170, 175)), "windows", 0.7, 13),
        Material.FENCE: (one_of((120, 90, 60), (215, 215, 210), (140, 145, 150)), "grain", 0.2, 4),
        Material.POLE: (near(110, 112, 115), "grain", 0.1, 4),
        Material.TRUNK: (near(80, 62, 45), "grain", 0.4, 4),
        Material.FOLIAGE: (one_of((55, 100, 40), (70, 110, 45), (50, 80, 45), (140, 115, 40)), "grain", 0.9, 30),
    }
    height_rad, bearing_rad = math.radians(rng.uniform(14, 75)), rng.uniform(0, math.tau)
    warmth = rng.uniform(-0.05, 0.08 + 0.2 * math.cos(height_rad) ** 4)
    light = rng.uniform(0.7, 1.35) * np.array([1 + warmth, 1, 1 - warmth])
    materials = [
        [*colour * light, TEXTURES.index(texture), rng.uniform(0.3, 1) * contrast, TEXELS / span_m]
        for colour, texture, contrast, span_m in (table[material] for material in Material)
    ]
    flat = math.cos(height_rad)
    return Look(
        np.array(materials, np.float32),
        np.array([flat * math.cos(bearing_rad), flat * math.sin(bearing_rad), math.sin(height_rad)], np.float32),
        shadow=rng.uniform(0.85, 1.0) if overcast else rng.uniform(0.35, 0.75),
        haze_rgb=((0.3 * sky + 0.7 * near(205, 208, 212, spread=0.03)) * light).astype(np.float32),
        haze_m=math.exp(rng.uniform(math.log(90), math.log(1500))),
        pitch_rad=math.radians(rng.uniform(-0.5, 0.5) * pitch_sway_deg),
    )


def wilder(look: Look, rng: np.random.Generator) -> Look:
    """Surfaces that no generated place has, so that a model learns to go by the lane's shape. Its paint stays."""
    materials, count = look.materials.copy(), len(look.materials)
    colours = rng.uniform(25, 215, (count, 1)) * rng.uniform(0.65, 1.25, (count, 3))
    lane = [Material.ASPHALT, Material.SHOULDER, Material.PATCH, Material.WHITE, Material.YELLOW]
    free = ~np.isin(np.arange(count), lane) & (np.linalg.norm(colours - materials[Material.WHITE, :3], axis=1) > 75)
    recoloured, retextured = rng.random((2, count)) < 0.4
    materials[recoloured & free, :3] = colours[recoloured & free]
    materials[retextured, 3] = np.where(free, rng.integers(len(TEXTURES), size=count), rng.integers(2, size=count))[
        retextured
    ]
    materials[:, 4:] *= np.exp(rng.uniform((-0.9, -1.0), (0.9, 1.0), (count, 2)))
    materials[:, 4] = materials[:, 4].clip(max=1.0)
    lens = look.lens or (random_lens(rng)._replace(barrel=0.0) if rng.random() < 0.15 else None)
    return look._replace(materials=materials, lens=lens, shadow=look.shadow * rng.uniform(0.6, 1.0))


@cache
def textures() -> NDArray[np.float32]:
    """Tiling brightness patterns around zero: texture x level of detail x TEXELS**2 (a level fills the start)."""
    rng = np.random.default_rng(0)
    frequency = np.hypot(np.fft.fftfreq(TEXELS)[:, None], np.fft.rfftfreq(TEXELS)) + 1 / TEXELS

    def noise(smoothness: float) -> NDArray[np.float64]:
        field = np.fft.irfft2(np.fft.rfft2(rng.normal(size=(TEXELS, TEXELS))) / frequency**smoothness)
        return np.asarray(0.4 * (field - field.mean()) / field.std())

    v, u = np.mgrid[:TEXELS, :TEXELS]
    patterns = [
        noise(0.9),
        noise(1.25),
        0.5 * noise(1.0) - 1.5 * ((u % 32 < 2) | (v % 32 < 2)),
        0.7 * noise(0.8) - 1.0 * ((v % 8 < 1) | ((u + v // 8 * 8) % 16 < 1)),
        0.2 * noise(1.2) - 1.0 * ((u % 64 > 32) & (v % 64 > 22) & (v % 64 < 54)),
        noise(1.6).clip(-0.2) * 1.5,
        # Boards, each with a tone of its own and a grain that runs along it.
        rng.uniform(-0.3, 0.3, (16, 2))[v // 16, (u + v // 16 * 77) % TEXELS // 128]
        + 2.0 * cv2.blur(noise(0.3), (25, 1))
        - 0.6 * (v % 16 < 1),
    ]
    packed = np.zeros((len(TEXTURES), LEVELS, TEXELS**2), np.float32)
    for index, pattern in enumerate(patterns):
        for level in range(LEVELS):
            side = TEXELS >> level
            packed[index, level, : side**2] = cv2.resize(pattern, (side, side), interpolation=cv2.INTER_AREA).ravel()
    return packed
