"""The simulator's camera."""

import math

import numpy as np

from lanekeep.driving.geometry import Camera, Pixels, Pose
from lanekeep.sim import raster
from lanekeep.sim.lens import through
from lanekeep.sim.look import CLASS_RGB, Look, textures
from lanekeep.sim.mesh import Polygons

RANGE_M = 85.0  # large things show from further away
NEIGHBOURHOOD_M = 25.0  # the list of nearby polygons lasts for this distance


class Renderer:
    def __init__(self, world: Polygons, camera: Camera) -> None:
        self._world, self._camera = world, camera
        self._down = 4 if camera.height <= 240 else 2  # large images have fine edges anyway
        self._ids = np.zeros((camera.height * self._down, camera.width * raster.ACROSS), np.uint16)
        self._shaders = np.zeros((raster.MAX_IDS, raster.COLUMNS), np.float32)
        self._centre = (math.inf, math.inf)
        self._nearby, self._keys = world[:0], np.zeros(0)

    def render(self, pose: Pose, look: Look, pitch_rad: float = 0.0, road_z: float = math.nan) -> Pixels:
        """RGB colours or CARLA's palette, as the camera's sensor says. `pitch_rad` tilts it further down."""
        camera = self._camera
        x_m, y_m, yaw_rad = pose.moved(camera.forward_m)
        if math.dist((x_m, y_m), self._centre) > NEIGHBOURHOOD_M:
            self._centre = x_m, y_m
            distance_m = np.hypot(*(self._world["anchor"] - self._centre).T)
            self._nearby = self._world[distance_m <= RANGE_M + 4 * self._world["radius_m"] + NEIGHBOURHOOD_M]
            self._keys = np.empty(len(self._nearby))

        cos, sin = math.cos(yaw_rad), math.sin(yaw_rad)
        eye, view = np.array([x_m, y_m, camera.up_m]), np.array([cos, sin, camera.width / 2 / camera.focal_px])
        view[2] *= 1.1 / max(math.cos(math.radians(camera.pitch_deg)), 0.1)
        raster.cull(self._nearby, eye, view, RANGE_M, road_z, self._keys)
        shown = np.flatnonzero(self._keys < math.inf)
        order = shown[np.argsort(self._keys[shown], kind="stable")]

        to_pixels = camera.projection(pitch_rad + look.pitch_rad) @ [[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]
        to_samples = to_pixels * [[raster.ACROSS], [self._down], [1]]
        rays = np.linalg.inv(to_pixels)
        raster.paint(
            self._ids, self._shaders, self._nearby, order, eye, to_samples, rays, look.materials, look.sun, look.shadow
        )
        if camera.sensor == "segmentation":  # one sample a pixel, as in CARLA: a blend would be no class
            ids = self._ids[self._down // 2 :: self._down, raster.ACROSS // 2 :: raster.ACROSS] & (raster.SHADOW - 1)
            classes = self._shaders[: ids.max() + 1, raster.MATERIAL].astype(np.intp)
            return np.asarray(CLASS_RGB[classes].take(ids, axis=0))
        rgb = np.empty((camera.height, camera.width, 3), np.uint8)
        air = np.array([*look.haze_rgb, 1 / look.haze_m, look.shadow])
        raster.shade(rgb, self._ids.view(np.uint64), self._shaders, textures(), air)
        return through(look.lens, rgb, to_pixels) if look.lens else rgb
