"""The part of a vehicle node that knows the route: it publishes each frame's facts, and the score."""

import json
from pathlib import Path
from typing import Any

from std_msgs.msg import String

from lanekeep.data import topics
from lanekeep.driving.geometry import Pose
from lanekeep.driving.profile import Rig
from lanekeep.driving.records import Progress, Recording
from lanekeep.driving.route import Route
from lanekeep.evaluation.metrics import headline
from lanekeep.files import write_json
from lanekeep_nodes.base import LanekeepNode
from lanekeep_nodes.messages import camera_info_message, odometry_message, route_message, time_message
from lanekeep_nodes.parameters import RefereeParameters

# In lockstep nothing else would keep the vehicle from outrunning the recorder's queues.
MAX_UNRECORDED_NS = 5 * 10**9


class RefereeNode[P: RefereeParameters](LanekeepNode[P]):
    def __init__(self, name: str, kind: type[P]) -> None:
        super().__init__(name, kind)
        self._recorded_ns = 0
        self._rig, self._route, self._score = map(self.publisher, (topics.RIG, topics.ROUTE, topics.SCORE))
        self._camera_info, self._odometry_out = self.publisher(topics.CAMERA_INFO), self.publisher(topics.ODOMETRY)
        self._publish_progress = self.record_publisher(topics.PROGRESS)
        self.subscribe_record(topics.RECORDING, Recording, self._on_recording)
        self.every(1.0, self._publish_score)

    def score(self) -> dict[str, Any] | None:
        raise NotImplementedError

    def logbooks(self) -> list[dict[str, Any]]:
        raise NotImplementedError

    def announce(self, rig: Rig, route: Route) -> None:
        self._info = camera_info_message(0, rig.camera)
        self._rig.publish(String(data=rig.model_dump_json()))
        self.publish_route(route, 0)

    def publish_route(self, route: Route, number: int) -> None:
        self._route.publish(route_message(route, number))

    def publish_frame(self, stamp_ns: int) -> None:
        """Tells the graph that this frame needs a command."""
        self._info.header.stamp = time_message(stamp_ns)
        self._camera_info.publish(self._info)
        self.counts["frames"] += 1

    def publish_facts(
        self, stamp_ns: int, pose: Pose, speed_mps: float, yaw_rate_rps: float, progress: Progress
    ) -> None:
        self._odometry_out.publish(odometry_message(stamp_ns, pose, speed_mps, yaw_rate_rps))
        self._publish_progress(stamp_ns, progress)

    def recorder_lags(self, stamp_ns: int) -> bool:
        return 0 < self._recorded_ns < stamp_ns - MAX_UNRECORDED_NS

    def close(self, failed: bool) -> None:
        if self.counts["frames"] and (score := self._publish_score()):
            if failed and not score["completed"]:
                score["ended_by"] = "a fault"
            if self.settings.score_file:
                write_json(Path(self.settings.score_file), score)
            if self.settings.logbook_file:
                write_json(Path(self.settings.logbook_file), self.logbooks())
            self.get_logger().info(headline(score))

    def _on_recording(self, stamp_ns: int, status: Recording) -> None:
        self._recorded_ns = stamp_ns if status.active else 0

    def _publish_score(self) -> dict[str, Any] | None:
        if score := self.score():
            self._score.publish(String(data=json.dumps(score)))
        return score
