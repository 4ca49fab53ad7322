"""The part of a vehicle node that knows the route: it publishes each frame's facts, and the score."""

import json
from pathlib import Path
from typing import TypeVar

from std_msgs.msg import String

from lanekeep.data import topics
from lanekeep.driving.geometry import Pose
from lanekeep.driving.profile import Rig
from lanekeep.driving.records import Recording
from lanekeep.evaluation.metrics import headline, summarise
from lanekeep.evaluation.trial import Trial
from lanekeep.files import staged
from lanekeep_nodes.base import LanekeepNode
from lanekeep_nodes.messages import camera_info_message, odometry_message, route_message, time_message
from lanekeep_nodes.parameters import RefereeParameters

P = TypeVar("P", bound=RefereeParameters)

# In lockstep nothing else would keep the vehicle from outrunning the recorder's queues.
MAX_UNRECORDED_NS = 5 * 10**9


class RefereeNode(LanekeepNode[P]):
    def __init__(self, name: str, kind: type[P]) -> None:
        super().__init__(name, kind)
        self.trial: Trial | None = None
        self._recorded_ns: int | None = None
        self._rig, self._route, self._score = map(self.publisher, (topics.RIG, topics.ROUTE, topics.SCORE))
        self._camera_info, self._odometry = self.publisher(topics.CAMERA_INFO), self.publisher(topics.ODOMETRY)
        self._publish_progress = self.record_publisher(topics.PROGRESS)
        self.subscribe_record(topics.RECORDING, Recording, self._on_recording)
        self.every(1.0, self._publish_score)

    def announce(self, rig: Rig, trial: Trial) -> None:
        self.trial, self._info = trial, camera_info_message(0, rig.camera)
        self._rig.publish(String(data=rig.model_dump_json()))
        self._route.publish(route_message(trial.route))

    def publish_facts(self, stamp_ns: int, pose: Pose, speed_mps: float, yaw_rate_rps: float) -> None:
        assert self.trial, "announce comes first"
        self._info.header.stamp = time_message(stamp_ns)
        self._camera_info.publish(self._info)
        self._odometry.publish(odometry_message(stamp_ns, pose, speed_mps, yaw_rate_rps))
        self._publish_progress(stamp_ns, self.trial.progress)
        self.counts["frames"] += 1

    def recorder_lags(self, stamp_ns: int) -> bool:
        return bool(self._recorded_ns) and stamp_ns - (self._recorded_ns or 0) > MAX_UNRECORDED_NS

    def close(self, failed: bool) -> None:
        if self.trial and self.counts["frames"]:
            score = self._publish_score()
            if self.settings.score_file:
                with staged(Path(self.settings.score_file)) as scratch:
                    scratch.write_text(json.dumps(score, indent=2) + "\n", encoding="utf-8")
            self.get_logger().info(headline(score))

    def _on_recording(self, stamp_ns: int, status: Recording) -> None:
        self._recorded_ns = stamp_ns if status.active else None

    def _publish_score(self) -> dict[str, object]:
        score = summarise(self.trial.scorer.tally) if self.trial else {}
        self._score.publish(String(data=json.dumps(score)))
        return score
