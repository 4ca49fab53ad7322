"""Follows the vehicle's route from its true pose, and gives the turn hint."""

import math
from typing import Any

from lanekeep.data import topics
from lanekeep.driving.expert import RouteExpert
from lanekeep.driving.geometry import Pose
from lanekeep.driving.records import Progress
from lanekeep_nodes.base import BadMessageError, Join, LanekeepNode
from lanekeep_nodes.messages import route_from
from lanekeep_nodes.parameters import ExpertParameters


class ExpertNode(LanekeepNode[ExpertParameters]):
    def __init__(self) -> None:
        super().__init__("expert", ExpertParameters)
        self._expert: RouteExpert | None = None
        self._publish_command = self.record_publisher(topics.EXPERT)
        self._publish_guidance = self.record_publisher(topics.GUIDANCE)
        join = Join(["pose", "progress"], self._follow)
        add_pose = join.input("pose")
        self.subscribe(topics.ROUTE, self._on_route)
        self.subscribe(
            topics.ODOMETRY, lambda odometry: add_pose(topics.stamp_of(odometry), Pose.from_ros(odometry.pose.pose))
        )
        self.subscribe_record(topics.PROGRESS, Progress, join.input("progress"))

    def ready(self) -> bool:
        return self._expert is not None

    def _on_route(self, message: Any) -> None:
        self._expert = RouteExpert(route_from(message), self.settings.car)

    def _follow(self, stamp_ns: int, pose: Pose, progress: Progress) -> None:
        if not math.isfinite(sum(pose) + progress.station_m):
            raise BadMessageError("the pose is not finite")
        if self._expert:
            command, guidance = self._expert.step(pose, progress)
            self._publish_guidance(stamp_ns, guidance)
            self._publish_command(stamp_ns, command)
            self.counts["frames"] += 1


NODE = ExpertNode
