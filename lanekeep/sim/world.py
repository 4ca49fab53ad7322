"""A place to drive in."""

from functools import cached_property
from typing import Protocol

import numpy as np

from lanekeep.driving.geometry import Car
from lanekeep.sim.look import Look, random_look
from lanekeep.sim.mesh import Polygons
from lanekeep.sim.roads import RoadMap
from lanekeep.sim.routing import Course, plan_route
from lanekeep.sim.scenery import scenery
from lanekeep.sim.surface import on_asphalt, road_surface
from lanekeep.sim.traffic import native_side

ROAD_DEPARTURE_M = 1.5


class World(Protocol):
    name: str
    scale: float  # of every distance that scoring uses; 1 on a road

    @property
    def polygons(self) -> Polygons: ...

    def course(self, route: str, side: str, seed: int, length_m: float = 0.0, car: Car | None = None) -> Course: ...

    def look(self, rng: np.random.Generator, pitch_sway_deg: float) -> Look: ...

    def paved(self, x_m: float, y_m: float) -> bool: ...


class RoadWorld:
    """A road map with all that stands on it."""

    def __init__(self, road_map: RoadMap, seed: int = 0) -> None:
        self.road_map, self.name, self.scale, self._seed = road_map, road_map.name, 1.0, seed
        self._surface = road_surface(road_map, np.random.default_rng([seed, 0]))

    @cached_property
    def polygons(self) -> Polygons:
        standing = scenery(self.road_map, np.random.default_rng([self._seed, 1]))
        return np.concatenate([self._surface, standing])

    def course(self, route: str, side: str, seed: int, length_m: float = 0.0, car: Car | None = None) -> Course:
        keep = native_side(self.road_map) if side == "map" else "left" if side == "left" else "right"
        return plan_route(self.road_map, route, keep, seed, length_m, car)

    def look(self, rng: np.random.Generator, pitch_sway_deg: float) -> Look:
        return random_look(rng, pitch_sway_deg)

    def paved(self, x_m: float, y_m: float) -> bool:
        return on_asphalt(self._surface, x_m, y_m)
