"""MetaDrive as a vehicle. It runs in MetaDrive's own environment, and answers pickled calls on its standard streams.

Its y axis and headings are mirrored against ours, and are turned round here.
"""

import math
import os
import pickle
import sys
import time
from itertools import pairwise

import numpy as np


class Vehicle:
    def __init__(self, camera, step_s):
        from metadrive import MetaDriveEnv

        self.camera, self.env = camera, None
        self.make = lambda **more: MetaDriveEnv(
            {
                "image_observation": True,
                "traffic_density": 0.0,
                "accident_prob": 0.0,
                "random_spawn_lane_index": False,
                "multi_thread_render": False,
                "show_interface": False,
                "window_size": (32, 32),
                "rgb_clip": False,
                "physics_world_step_size": step_s / 5,
                "vehicle_config": {"rgb_camera": (camera["width"], camera["height"]), "show_navi_mark": False},
            }
            | more
        )

    def load(self, blocks, seed, lanes, lane):
        """Returns the centre of a lane from one end of the map to the other, as rows of x, y, width and junction."""
        self.env = self.make(
            start_seed=seed, map_config={"type": "block_sequence", "config": blocks, "lane_num": lanes}
        )
        self.env.reset()
        self.car, engine = self.env.vehicle, self.env.engine
        self._cheapen(engine)
        self._mount()
        graph, nodes, rows = self.env.current_map.road_network.graph, self.car.navigation.checkpoints, []
        for start, end in pairwise(nodes):
            piece = graph[start][end][lane]
            junction = end.lstrip("-0123456789")[:1] in ("X", "T") and start.lstrip("-0123456789")[:1] not in ("X", "T")
            stations = np.linspace(0, piece.length, math.ceil(piece.length / 0.25), endpoint=False)
            rows += [(*np.array(piece.position(s, 0)[:2]) * (1, -1), piece.width, junction) for s in stations]
        return np.array(rows, float).tolist(), self.car.FRONT_WHEELBASE + self.car.REAR_WHEELBASE

    def _cheapen(self, engine):
        """Without a GPU, anisotropic filtering and shadows take seconds a frame."""
        for texture in engine.render.findAllTextures():
            texture.setAnisotropicDegree(1)
        for light in engine.render.findAllMatches("**/+DirectionalLight"):
            light.node().setShadowCaster(False)

    def _mount(self):
        self.sensor, camera = self.car.image_sensors["rgb_camera"], self.camera
        self.sensor.track(self.car)
        self.car.origin.hide(self.sensor.CAM_MASK)
        half = math.tan(math.radians(camera["fov_deg"]) / 2) * camera["height"] / camera["width"]
        self.sensor.get_lens().setFov(camera["fov_deg"], 2 * math.degrees(math.atan(half)))
        self.sensor.get_lens().setNear(0.3)
        for _ in range(20):  # the springs settle
            self.env.step([0, 0])
        self.sensor.get_cam().setPos(
            0, camera["forward_m"] - self.car.REAR_WHEELBASE, camera["up_m"] - self.car.origin.getZ()
        )
        self.sensor.get_cam().setHpr(0, -camera["pitch_deg"], 0)

    def place(self, x_m, y_m, yaw_rad):
        back_m, y_m, yaw_rad = self.car.REAR_WHEELBASE, -y_m, -yaw_rad
        self.car.set_position(
            [x_m + back_m * math.cos(yaw_rad), y_m + back_m * math.sin(yaw_rad)], self.car.origin.getZ()
        )
        self.car.set_heading_theta(yaw_rad)
        self.car.set_velocity([1, 0], 0)

    def step(self, curvature, speed_mps):
        """Returns the RGB frame's bytes, and the pose of the rear axle."""
        car = self.car
        wheel_deg = math.degrees(math.atan(curvature * (car.FRONT_WHEELBASE + car.REAR_WHEELBASE)))
        pedal = (speed_mps - car.speed) * 1.0
        self.env.step(
            [np.clip(wheel_deg / car.max_steering, -1, 1), np.clip(pedal if pedal > 0 else 0.3 * pedal, -1, 1)]
        )
        (x_m, y_m), yaw, back_m = car.position, car.heading_theta, car.REAR_WHEELBASE
        rgb = self.sensor.get_rgb_array()[..., ::-1].tobytes()
        return rgb, (float(x_m - back_m * math.cos(yaw)), -float(y_m - back_m * math.sin(yaw)), -float(yaw))

    def steps_per_s(self, steps):
        started = time.perf_counter()
        for _ in range(steps):
            self.env.step([0.0, 0.2])
        return steps / (time.perf_counter() - started)


def main():
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Panda3D prints
    vehicle = Vehicle(*pickle.load(sys.stdin.buffer))
    while sys.stdin.buffer.peek(1):
        name, arguments = pickle.load(sys.stdin.buffer)
        pickle.dump(getattr(vehicle, name)(*arguments), answers)
        answers.flush()


if __name__ == "__main__":
    main()
