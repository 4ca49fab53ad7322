"""Takes the place of picamera2, with the frames that the emulated car draws."""

import time

import numpy as np
from wires import wires


class Picamera2:
    sensor_modes = [
        {"size": (640, 480), "crop_limits": (1000, 752, 1280, 960)},
        {"size": (1640, 1232), "crop_limits": (0, 0, 3280, 2464)},
    ]

    def __init__(self):
        self._state = wires()
        self._seen = int(self._state.frames)
        if self._state.camera_unplugged:
            raise IndexError("list index out of range")  # which is how the real one says it

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def create_video_configuration(self, main, raw, queue=True):
        assert raw["size"] == (1640, 1232), "the other mode sees only the middle"
        return main

    def configure(self, configuration):
        self._order = {"RGB888": 1, "BGR888": -1}[configuration["format"]]

    def start(self):
        pass

    def capture_arrays(self, names):
        state = self._state
        while state.frames == self._seen:
            if state.camera_unplugged:
                raise RuntimeError("Camera frontend has timed out")
            time.sleep(0.004)
        self._seen = int(state.frames)
        about = {"SensorTimestamp": int(state.taken_s[self._seen % 2] * 1e9)}
        return [np.asarray(state.bgr)[self._seen % 2, ..., :: self._order].copy() for _ in names], about
