"""A road map with all that stands on it."""

from functools import cached_property

import numpy as np

from lanekeep.sim.mesh import Polygons
from lanekeep.sim.roads import RoadMap
from lanekeep.sim.scenery import scenery
from lanekeep.sim.surface import on_asphalt, road_surface


class World:
    def __init__(self, road_map: RoadMap, seed: int = 0) -> None:
        self.road_map, self._seed = road_map, seed
        self._surface = road_surface(road_map, np.random.default_rng([seed, 0]))

    @cached_property
    def polygons(self) -> Polygons:
        standing = scenery(self.road_map, np.random.default_rng([self._seed, 1]))
        return np.concatenate([self._surface, standing])

    def paved(self, x_m: float, y_m: float) -> bool:
        return on_asphalt(self._surface, x_m, y_m)
