"""Follows the vehicle's route from its true pose, and gives the turn hint."""

import math
from typing import Any

from lanekeep.data import topics
from lanekeep.driving.expert import RouteExpert
from lanekeep.driving.geometry import Car, Pose
from lanekeep.driving.records import Progress
from lanekeep.driving.route import Route
from lanekeep_nodes.base import BadMessageError, Join, LanekeepNode
from lanekeep_nodes.messages import rig_from, route_from
from lanekeep_nodes.parameters import ExpertParameters


class ExpertNode(LanekeepNode[ExpertParameters]):
    def __init__(self) -> None:
        super().__init__("expert", ExpertParameters)
        self._car: Car | None = None
        self._route: Route | None = None
        self._route_number = -1
        self._expert: RouteExpert | None = None
        self._early: tuple[int, Pose, Progress] | None = None  # a frame that came before its route
        self._publish_command = self.record_publisher(topics.EXPERT) if self.settings.commands else None
        self._publish_guidance = self.record_publisher(topics.GUIDANCE)
        join = Join(["pose", "progress"], self._follow)
        add_pose = join.input("pose")
        self.subscribe(topics.RIG, self._on_rig)
        self.subscribe(topics.ROUTE, self._on_route)
        self.subscribe(
            topics.ODOMETRY, lambda message: add_pose(topics.stamp_of(message), Pose.from_ros(message.pose.pose))
        )
        self.subscribe_record(topics.PROGRESS, Progress, join.input("progress"))

    def ready(self) -> bool:
        return self._expert is not None

    def _on_rig(self, message: Any) -> None:
        self._car = rig_from(message).car
        self._renew()

    def _on_route(self, message: Any) -> None:
        self._route, self._route_number = route_from(message)
        self._renew()

    def _renew(self) -> None:
        if self._route and self._car:
            self._expert = RouteExpert(self._route, self._car)
            if self._early:
                self._follow(*self._early)

    def _follow(self, stamp_ns: int, pose: Pose, progress: Progress) -> None:
        if not math.isfinite(sum(pose) + progress.station_m):
            raise BadMessageError("the pose is not finite")
        if self._expert is None or progress.route != self._route_number:
            self._early = stamp_ns, pose, progress
            return
        self._early = None
        command, guidance = self._expert.step(pose, progress)
        self._publish_guidance(stamp_ns, guidance)
        if self._publish_command:
            self._publish_command(stamp_ns, command)
        self.counts["frames"] += 1


NODE = ExpertNode
