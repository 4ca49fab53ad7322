"""The built-in simulator as a vehicle: one drive, a frame at a time. The sim node and the fast loop both run it."""

import math

import numpy as np

from lanekeep.driving.geometry import Camera, Pixels
from lanekeep.driving.profile import Profile
from lanekeep.driving.records import Verdict
from lanekeep.evaluation.conditions import USUAL, Condition
from lanekeep.evaluation.scenario import Scenario
from lanekeep.evaluation.trial import Trial
from lanekeep.sim.car import SimCar
from lanekeep.sim.render import Renderer
from lanekeep.sim.world import World


class Episode:
    def __init__(
        self,
        world: World,
        scenario: Scenario,
        profile: Profile,
        camera: Camera,
        restart_every_m: float = 0.0,
        condition: Condition = USUAL,
    ) -> None:
        """With `restart_every_m`, the car is restarted off centre now and then, each time in a new light."""
        self._world, self._sim, self._collecting = world, profile.sim, restart_every_m > 0
        self._step_ns = round(1e9 / profile.sim.rate_hz)
        self.stamp_ns = self._step_ns  # to ROS, a time of zero means that there is no clock yet
        self.trial = Trial(world, scenario, profile.car, restart_every_m)
        self.car = SimCar(profile.car, profile.sim, self.trial.start_pose, scenario.start.speed_mps)
        self._renderer = Renderer(world.polygons, condition.mount.of(camera))
        self._pushes, self._lock = condition.pushes, profile.car.curvature(condition.pushes.lock)
        self._push_at_s, self._pushing = condition.pushes.every_s, False
        self._rng = np.random.default_rng([scenario.seed, 2])
        self._look = world.look(self._rng, profile.sim.pitch_sway_deg)

    def render(self) -> Pixels:
        x_m, y_m, _ = pose = self.car.pose
        bumps = 0.3 * math.sin(0.11 * x_m + 0.07 * y_m) + 0.2 * math.sin(0.43 * y_m - 0.37 * x_m)
        pitch_rad = math.radians(self._sim.pitch_sway_deg * (bumps - 0.15 * self.car.accel_mps2))
        rgb = self._renderer.render(pose, self._look, pitch_rad, self.trial.road_z)
        self.trial.logbook.frame(self.trial.driven_s, rgb)
        return rgb

    def advance(self, applied: Verdict, put_back: bool = True) -> None:
        """Drives one step. Without `put_back`, a car that has departed stays where it is, and the drive must end."""
        self.car.step(applied.curvature + (self._push() if self._lock else 0.0), applied.speed_mps)
        self.stamp_ns += self._step_ns
        target = self.trial.update(self.car.pose, self._step_ns / 1e9, applied.reason)
        if target and (put_back or not self.trial.departed):
            self.car.place(target)
            if self._collecting:
                self._look = self._world.look(self._rng, self._sim.pitch_sway_deg)

    def _push(self) -> float:
        """A push waits for the recovery before it, which it would otherwise make a failure."""
        trial, pushes, was_pushing = self.trial, self._pushes, self._pushing
        if was_pushing:
            lasts = trial.driven_s < self._push_at_s - pushes.every_s + pushes.seconds - 1e-6
            self._pushing = lasts and abs(trial.offset_m) < pushes.until_m
        elif trial.driven_s > self._push_at_s - 1e-6 and not trial.recovering and trial.room_to_recover:
            self._pushing, self._lock, self._push_at_s = True, -self._lock, trial.driven_s + pushes.every_s
        if self._pushing:
            trial.pushed(anew=not was_pushing)
        return self._lock * self._pushing
