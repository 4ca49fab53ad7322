"""The built-in simulator as a Gymnasium environment: `gymnasium.make("lanekeep.gym:LaneKeep-v0")`."""

import os
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from lanekeep.driving.expert import RouteExpert
from lanekeep.driving.geometry import Camera, Pixels
from lanekeep.driving.profile import load_profile
from lanekeep.driving.records import NAMES, Verdict
from lanekeep.errors import LanekeepError
from lanekeep.evaluation.episode import Episode
from lanekeep.evaluation.metrics import summarise
from lanekeep.evaluation.scenario import Scenario
from lanekeep.evaluation.seeds import learning_seed
from lanekeep.sim.maps import world_source
from lanekeep.sim.names import profile_for
from lanekeep.sim.world import ROAD_DEPARTURE_M

type Action = NDArray[np.float32]


class LaneKeepEnv(gymnasium.Env[Pixels, Action]):
    """One episode is one drive. The observation is the camera's RGB frame.

    The action is the steering, from -1 at full right lock to 1 at full left lock, and the speed, from 0 to 1 of the
    cruise speed. The reward is the progress along the route, which is 1 at cruise speed, times a factor that falls from
    1 on the lane's centre to 0 at a departure. A departure terminates the episode, and the drive's end truncates it.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 20}

    def __init__(
        self,
        map: str | os.PathLike[str] = "country",
        km: float = 0.0,
        route: str = "random",
        side: str = "right",
        camera: Camera | None = None,
        vehicle: str | os.PathLike[str] | None = None,
        render_mode: str | None = None,
    ) -> None:
        """Without `km`, an episode is one lap. `camera` is for a vehicle whose profile names none."""
        self._scenario = Scenario.parse({"map": os.fspath(map), "km": km, "route": route, "side": side}, "")
        self._worlds = world_source(self._scenario.map)
        self._profile = load_profile(profile_for(self._scenario.map), Path(vehicle) if vehicle else None).at_speed(0)
        self.car, self.camera = self._profile.car, self._profile.rig(camera).camera
        self.metadata = self.metadata | {"render_fps": self._profile.sim.rate_hz}
        self.render_mode = render_mode
        self.observation_space = gymnasium.spaces.Box(0, 255, (self.camera.height, self.camera.width, 3), np.uint8)
        self.action_space = gymnasium.spaces.Box(np.array([-1, 0], np.float32), np.ones(2, np.float32))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Pixels, dict[str, Any]]:
        """Starts in the world of `lanekeep evaluate --seed`, or without a seed in a new one that is never scored."""
        super().reset(seed=seed)
        if seed is None:
            seed = learning_seed(int(self.np_random.integers(2**62)), "episode")
        world = self._worlds(seed)
        self._episode = Episode(world, self._scenario.changed(seed=seed), self._profile, self.camera)
        self._expert = RouteExpert(self._episode.trial.route, self.car)
        self._departure_m = ROAD_DEPARTURE_M * world.scale
        return self._observe()

    def step(self, action: Action) -> tuple[Pixels, float, bool, bool, dict[str, Any]]:
        """Applies an action for one frame. The last step's `info` also has the drive's `score`."""
        if np.shape(action) != (2,) or not np.isfinite(action).all():
            raise LanekeepError(f"an action is two finite numbers, steering and speed, not {action!r:.60}")
        steering, speed = np.clip(action, (-1, 0), 1).tolist()
        trial, cruise_mps = self._episode.trial, self.car.cruise_mps
        before_m = trial.covered_m
        self._episode.advance(Verdict(self.car.curvature(steering), speed * cruise_mps), put_back=False)
        progress = (trial.covered_m - before_m) * self._profile.sim.rate_hz / cruise_mps
        centred, departed = 1 - abs(trial.offset_m) / self._departure_m, bool(trial.departed)
        frame, info = self._observe()
        if departed or trial.done:
            info["score"] = summarise(trial.scorer.tally) | ({"ended_by": "a departure"} if departed else {})
        return frame, float(progress * max(centred, 0)), departed, trial.done and not departed, info

    def render(self) -> Any:
        """Gives the last observation, in the render mode "rgb_array"."""
        return self._frame.copy() if self.render_mode else None

    def _observe(self) -> tuple[Pixels, dict[str, Any]]:
        episode = self._episode
        label, guidance = self._expert.step(episode.car.pose, episode.trial.progress)
        shares = self.car.lock_fraction(label.curvature), label.speed_mps / self.car.cruise_mps
        self._frame = episode.render()
        return self._frame, {
            "expert_action": np.clip(shares, (-1, 0), 1).astype(np.float32),
            "turn": NAMES.get(guidance.turn, "straight"),
            "side": NAMES.get(guidance.side, "right"),
            "offset_m": guidance.offset_m,
            "heading_error_rad": guidance.heading_error_rad,
            "speed_mps": episode.car.speed_mps,
        }


gymnasium.register("LaneKeep-v0", entry_point=f"{__name__}:{LaneKeepEnv.__name__}")
