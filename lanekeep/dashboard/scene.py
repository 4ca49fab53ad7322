"""The newest of all that the graph says, and what a page shows of it. Pictures are made only when one asks."""

import math
import threading
from collections.abc import Callable
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from lanekeep.dashboard.saliency import Saliency
from lanekeep.driving.geometry import Pixels
from lanekeep.driving.images import data_url
from lanekeep.driving.pilot import Pilot, find_model
from lanekeep.driving.profile import Rig
from lanekeep.driving.records import NAMES, Moment, Phase, Recording
from lanekeep.driving.route import Route
from lanekeep.driving.warp import Warp
from lanekeep.errors import LanekeepError
from lanekeep.reports.overlay import DRIVERS, paths

MAX_ROUTE_POINTS = 4000
_TO_RGB = {"bgr": cv2.COLOR_BGR2RGB, "yuv": cv2.COLOR_YUV2RGB}


def _number(value: float | None, digits: int = 3) -> float | None:
    return round(value, digits) if value is not None and math.isfinite(value) else None


class Scene:
    def __init__(self, model: str, stabilization_s: float, facts: dict[str, Any]) -> None:
        self._model, self._stabilization_s = model, stabilization_s
        self._facts, self._version = facts, 0
        self._rig = Rig()
        self._warp: Warp | None = None
        self.moment, self.recording = Moment(0), Recording(False, 0, 0)
        self.words: dict[str, Any] = {"mode": "", "reason": "", "hint": "auto", "bag": "", "latency_ms": None}
        self.frame: Callable[[], Pixels] | None = None  # decodes the newest
        self._drawn: tuple[object, dict[str, str]] = None, {}
        self._lock = threading.Lock()

    def use_rig(self, rig: Rig) -> None:
        self._rig, self._warp = rig, None
        self._tell(track_m=rig.car.track_m)

    def use_route(self, route: Route) -> None:
        points = route.points[:: max(round(self._rig.car.wheelbase_m / 2 / route.step_m), 1)]
        points = points[:: len(points) // MAX_ROUTE_POINTS + 1]
        self._tell(route=np.c_[points["x"], points["y"]].round(2).tolist(), lane_m=float(np.median(points["width_m"])))

    def view(self, saliency: bool, known: int) -> dict[str, Any]:
        moment, car, version = self.moment, self._rig.car, self._version
        decision, commands = (
            moment.decision,
            {"policy": moment.policy, "expert": moment.expert, "applied": moment.applied},
        )
        since_s = min(decision.since_intervention_s, decision.since_disturbance_s) if decision else math.inf
        return {
            "version": version,
            **({"facts": self._facts} if known != version else {}),
            **self.words,
            **self._pictures(saliency),
            "time_s": moment.stamp_ns / 1e9,
            "driver": DRIVERS[decision.phase if decision else Phase.IDLE],
            "phase": decision.phase.name.lower() if decision else "idle",
            "stabilizing_s": _number(max(self._stabilization_s - since_s, 0.0), 2),
            "steering": {name: _number(car.lock_fraction(c.curvature) if c else None) for name, c in commands.items()},
            "paths": {name: path.round(3).tolist() for name, path in paths(self._rig.camera, car, moment).items()},
            "speed_mps": _number(
                moment.speed_mps if math.isfinite(moment.speed_mps) else getattr(moment.applied, "speed_mps", None)
            ),
            "offset_m": _number(moment.guidance.offset_m),
            "turn": NAMES.get(moment.guidance.turn),
            "pose": [_number(value) for value in moment.pose],
            "recording": self.recording._asdict(),
        }

    def _tell(self, **facts: Any) -> None:
        self._facts = self._facts | facts
        self._version += 1

    @cached_property
    def _pilot(self) -> Pilot:
        return Pilot.load(self._model)

    @cached_property
    def _saliency(self) -> Saliency | None:
        try:
            return Saliency(find_model(self._model).read_bytes(), self._pilot.info)
        except LanekeepError:
            return None

    def _pictures(self, saliency: bool) -> dict[str, str]:
        """Each frame's are made once, however many look."""
        with self._lock:
            frame, (drawn_for, pictures) = self.frame, self._drawn
            if frame is None or (frame is drawn_for and ("saliency" in pictures or not saliency)):
                return pictures
            try:
                self._drawn = frame, self._draw(frame(), saliency)
            except LanekeepError:  # the node that drives on it says what is wrong with the frame
                self._drawn = frame, pictures
            return self._drawn[1]

    def _draw(self, rgb: Pixels, saliency: bool) -> dict[str, str]:
        pictures = {"camera": data_url(rgb)}
        if not self._model:
            return pictures
        info = self._pilot.info
        warp = self._warp = self._warp or Warp(self._rig.camera, info)
        prepared = warp.prepared(rgb)
        shown: Any = prepared if prepared.shape[2] == 3 else np.repeat(prepared, 3, axis=2)
        shown = cv2.cvtColor(shown, code) if (code := _TO_RGB.get(info.preprocessing.colour)) else shown
        pictures["input"] = data_url(shown)
        if saliency and self._saliency:
            heat = cv2.applyColorMap(self._saliency(prepared), cv2.COLORMAP_INFERNO)[..., ::-1]
            pictures["saliency"] = data_url(np.asarray(cv2.addWeighted(shown, 0.4, heat, 0.85, 0)))
        return pictures
