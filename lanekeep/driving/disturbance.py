"""Pushes on the steering that take the car off centre, so that the way back gets recorded."""

import math
import random
from typing import Literal, NamedTuple

Kind = Literal["weave", "drunk", "actions"]
# Each is a share of the peak, for equal parts of its time: a swerve, a lane change, a jerk, and holding straight on.
ACTIONS = ((1.0,), (1.0, -1.0), (1.0, 0.0, 0.0), (0.0,))


class Disturbance(NamedTuple):
    kind: Kind
    start_s: float
    end_s: float
    lock_fraction: float
    period_s: float = math.inf
    action: tuple[float, ...] = (1.0,)

    @property
    def replaces_steering(self) -> bool:
        return self.kind == "actions"

    def at(self, time_s: float) -> float:
        if self.kind == "weave":
            return self.lock_fraction * math.sin(math.tau * (time_s - self.start_s) / self.period_s)
        part = int(len(self.action) * (time_s - self.start_s) / (self.end_s - self.start_s))
        return self.lock_fraction * self.action[min(part, len(self.action) - 1)]


def plan(kind: Kind, start_s: float, longest_s: float, peak: float, rng: random.Random) -> Disturbance:
    """A weave swings to both sides, so the car is seen coming back as well as leaving.

    The others show the way back only after they end, where the stabilization window cuts its start.
    """
    if kind == "weave":
        end_s, period_s = start_s + rng.uniform(0.5, 1.0) * longest_s, rng.uniform(0.2, 0.8) * longest_s
        return Disturbance(kind, start_s, end_s, rng.choice((-1, 1)) * rng.uniform(0.25, 1.0) * peak, period_s)
    action = rng.choice(ACTIONS) if kind == "actions" else (1.0,)
    return Disturbance(kind, start_s, start_s + longest_s, rng.choice((-1, 1)) * peak, action=action)
