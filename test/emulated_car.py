"""A PiCar on a tape track, moved by nothing but its chip's PWM outputs and its direction pins.

The wiring is written out here from the kits' documents, and none is taken from config/boards/, so that a mistake
there shows. The processes under test reach it through the modules in far_side/.
"""

import math
import os
import struct
import threading
import time
from pathlib import Path

import cv2
import numpy as np
from far_side.wires import PCA9685, ROBOT_HAT, wires

from lanekeep.driving.geometry import Camera, Car
from lanekeep.driving.profile import SimSettings
from lanekeep.evaluation.metrics import summarise
from lanekeep.evaluation.scenario import Scenario
from lanekeep.evaluation.trial import Trial
from lanekeep.sim.car import SimCar
from lanekeep.sim.maps import world_source
from lanekeep.sim.render import Renderer

BOARDS = ("picar-v", "hat-v4", "hat-v5")
TRACK, SEED = "tape:41", 1
RATE_HZ, DEAD_BAND, TOP_MPS = 20, 0.22, 0.75
ARM, STOP = 7, 1  # buttons


class Pad:
    """A gamepad as Linux's joystick device shows it, where right and down are positive."""

    def __init__(self, path):
        os.mkfifo(path)
        self._file = os.open(path, os.O_RDWR | os.O_NONBLOCK)
        self._send(0, 0x82, 0)

    def _send(self, value, kind, number):
        os.write(self._file, struct.pack("IhBB", 0, value, kind, number))

    def stick(self, right):
        self._send(round(right * 32767), 2, 0)

    def press(self, button):
        for value in (1, 0):
            self._send(value, 1, button)
            time.sleep(0.08)

    def unplug(self):
        if self._file is not None:
            os.close(self._file)
        self._file = None


class EmulatedCar:
    def __init__(self, board, folder, route="outer", laps=1000):
        self.board, self.folder, is_v = board, Path(folder).resolve(), board == "picar-v"
        self.folder.mkdir(exist_ok=True)
        self.state = state = wires(self.folder / "wires")
        state.chip, state.address, state.battery_v = (PCA9685, 0x40, 0) if is_v else (ROBOT_HAT, 0x15, 7.9)
        self.pictures = np.asarray(state.bgr)
        state.bytes[0x00], state.bytes[0xFE] = 0x11, 0x1E  # asleep, at 200 Hz
        state.bytes[0x09:0x46:4] = [0x10] * 16
        self.pad, self.camera_does = Pad(self.folder / "js0"), "work"  # or "hang", or "repeat"

        wheelbase_m, track_m, fov_deg, forward_m = (0.135, 0.1, 95, 0.15) if is_v else (0.095, 0.12, 53.5, 0.12)
        self._body = Car(wheelbase_m=wheelbase_m, track_m=track_m, lock_deg=30, cruise_mps=0.3, accel_mps2=1.5)
        self._camera = Camera(width=320, height=240, fov_deg=fov_deg, forward_m=forward_m, up_m=0.11, pitch_deg=0)
        world = world_source(TRACK)(SEED)
        self.trial = Trial(world, Scenario(map=TRACK, route=route, laps=laps), self._body)
        self._car = SimCar(self._body, SimSettings(delay_s=0, steering_lag_s=0.08), self.trial.start_pose)
        self._renderer, self._look = Renderer(world.polygons, self._camera), world.look(np.random.default_rng(SEED), 0)
        self._noise = np.random.default_rng(0).integers(0, 4, (256, 320, 3), np.uint8)
        self._ended, self._thread = threading.Event(), threading.Thread(target=self._run, daemon=True)

        # Only a Pi's device tree tells a v5 from a v4, so that one is named, as `calibrate` would save it.
        own = f"capture: {{source: csi}}\ngamepad: {{device: '{self.folder / 'js0'}'}}\n"
        (self.folder / "car.yaml").write_text(own + "picar: {board: hat-v5}\n" * (board == "hat-v5"))
        self.environment = os.environ | {
            "PYTHONPATH": f"{Path(__file__).with_name('far_side')}{os.pathsep}{os.environ.get('PYTHONPATH', '')}",
            "FAR_SIDE": str(self.folder / "wires"),
            "GPIOZERO_PIN_FACTORY": "mock",
            "GPIOZERO_MOCK_PIN_CLASS": "wired",
            "LANEKEEP_CALIBRATION": str(self.folder / "car.yaml"),
        }

    def __enter__(self):
        self._draw()
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._ended.set()
        self._thread.join()
        self.pad.unplug()

    def output(self, channel):
        """The duty of a PWM pin, and the width of its pulse in microseconds."""
        if self.state.chip == PCA9685:
            registers = bytes(self.state.bytes)
            on, off = struct.unpack_from("<HH", registers, 6 + 4 * channel)
            duty = 0.0 if off & 0x1000 or registers[0] & 0x10 else 1.0 if on & 0x1000 else (off - on) % 4096 / 4096
            return duty, duty * 4096 * (registers[0xFE] + 1) / 25
        pulse, (divisor, period) = self.state.words[0x20 + channel], self.state.words[0x40 + channel // 4 :: 4][:2]
        return (min(pulse / period, 1.0), pulse * (divisor + 1) / 72) if period else (0.0, 0.0)

    @property
    def duties(self):
        """Of the left and right motor; forward is positive."""
        pins = self.state.pins
        if self.board == "picar-v":
            return self.output(4)[0] * (1 - 2 * pins[17]), self.output(5)[0] * (1 - 2 * pins[27])
        if self.board == "hat-v4":
            return self.output(13)[0] * (1 - 2 * pins[23]), self.output(12)[0] * (2 * pins[24] - 1)
        return self.output(12)[0] - self.output(13)[0], self.output(15)[0] - self.output(14)[0]

    @property
    def driven(self):
        return any(self.duties)

    @property
    def steering(self):
        """Of full lock; left is positive."""
        width_us = self.output(0 if self.board == "picar-v" else 2)[1] or 1500
        return (1500 - width_us) / (450 if self.board == "picar-v" else 333.3)

    @property
    def tilt_deg(self):
        width_us = self.output(2 if self.board == "picar-v" else 1)[1] or 1500
        return (1500 - width_us) / 10 if self.board == "picar-v" else (width_us - 1500) / 11.11

    @property
    def score(self):
        return summarise(self.trial.scorer.tally)

    def _run(self):
        due_s = time.monotonic()
        while not self._ended.wait(max(due_s - time.monotonic(), 0)):
            due_s = max(due_s, time.monotonic() - 0.05) + 1 / RATE_HZ
            wheels = [math.copysign(max(abs(duty) - DEAD_BAND, 0), duty) / (1 - DEAD_BAND) for duty in self.duties]
            self._car.step(self._body.curvature(min(max(self.steering, -1), 1)), sum(wheels) / 2 * TOP_MPS)
            judged = self._car.speed_mps and not self.trial.done
            if judged and (target := self.trial.update(self._car.pose, 1 / RATE_HZ)):
                self._car.place(target)
            if self.camera_does != "hang" and not self.state.camera_unplugged:
                self._draw()

    def _draw(self):
        state, number = self.state, int(self.state.frames) + 1
        state.taken_s[number % 2] = time.monotonic()
        if self.camera_does == "repeat":
            self.pictures[number % 2] = self.pictures[1 - number % 2]
        else:
            rgb = self._renderer.render(self._car.pose, self._look, math.radians(self.tilt_deg))
            self.pictures[number % 2] = cv2.add(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), self._noise[number % 16 :][:240])
        state.frames = number
