"""The guarded command, to a real car. What it goes to is a subclass's business."""

import math
import time
from pathlib import Path
from typing import Any

from lanekeep.data import topics
from lanekeep.driving.records import Fault, Reason, Verdict
from lanekeep.files import write_json
from lanekeep_nodes.base import LanekeepNode
from lanekeep_nodes.parameters import RealCarParameters

TICK_S = 0.02
COMMAND_LASTS_S = 0.25  # it stops the car if the guard itself has gone
UNMEASURED = ("km", "offset_mean_m", "offset_abs_mean_m", "in_lane", "divider_crossings", "kerb_contacts")


class RealCarNode[P: RealCarParameters](LanekeepNode[P]):
    def __init__(self, name: str, kind: type[P]) -> None:
        super().__init__(name, kind)
        self.verdict = Verdict(0.0, 0.0, Reason.DISARMED)
        self._heard_s, self._begun_s, self._moving_s = time.monotonic(), float("inf"), 0.0
        self._stops: dict[str, int] = {}
        self.subscribe_record(topics.APPLIED, Verdict, self._on_verdict, depth=1)
        self.subscribe_record(topics.FAULT, Fault, self._on_fault)
        self.every(TICK_S, self.tick)

    def apply(self, verdict: Verdict) -> None:
        raise NotImplementedError

    def begin(self) -> None:
        self._begun_s = time.monotonic()

    def tick(self) -> None:
        now_s = time.monotonic()
        if self.verdict.speed_mps and now_s - self._heard_s > COMMAND_LASTS_S:
            self._on_verdict(0, Verdict(self.verdict.curvature, 0.0, Reason.MISSING_COMMAND))
        self.finished |= 0 < self.settings.seconds < now_s - self._begun_s

    def close(self, failed: bool) -> None:
        if self.settings.score_file and self.counts["frames"]:
            unknown: dict[str, Any] = dict.fromkeys((*UNMEASURED, "departures", "autonomy", "speed_mean_mps"))
            known = {"completed": self.finished, "moving_s": self._moving_s, "stops": self._stops}
            write_json(Path(self.settings.score_file), unknown | known)

    def _on_verdict(self, _stamp_ns: int, verdict: Verdict) -> None:
        # The guard has seen to both, but whoever starts this node alone may have no guard.
        if not math.isfinite(verdict.curvature + verdict.speed_mps):
            verdict = Verdict(self.verdict.curvature, 0.0, Reason.NON_FINITE_COMMAND)
        top_mps = self.settings.top_speed_mps
        verdict = verdict._replace(speed_mps=min(max(verdict.speed_mps, -top_mps), top_mps))
        self.apply(verdict)
        now_s = time.monotonic()
        self._moving_s += (now_s - self._heard_s) * bool(self.verdict.speed_mps)
        if verdict.reason and not self.verdict.reason:
            self._stops[verdict.reason.text] = self._stops.get(verdict.reason.text, 0) + 1
        self.verdict, self._heard_s = verdict, now_s
        self.counts["frames"] += 1

    def _on_fault(self, _stamp_ns: int, fault: Fault) -> None:
        self.finished |= fault.reason is Reason.SHUTDOWN  # a video has ended
