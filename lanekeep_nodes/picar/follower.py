"""The tape follower as the expert."""

from typing import Any

from lanekeep.data import topics
from lanekeep.driving.follower import TapeFollower
from lanekeep.driving.images import to_rgb
from lanekeep.driving.profile import FollowerSettings
from lanekeep_nodes.bare import this_car
from lanekeep_nodes.base import LanekeepNode
from lanekeep_nodes.messages import rig_from


class FollowerNode(LanekeepNode[FollowerSettings]):
    def __init__(self) -> None:
        super().__init__("follower", FollowerSettings)
        self._follower: TapeFollower | None = None
        self._publish_command = self.record_publisher(topics.EXPERT)
        self._publish_guidance = self.record_publisher(topics.GUIDANCE)
        self.subscribe(topics.RIG, self._on_rig)
        self.subscribe(topics.COMPRESSED, self._on_image, depth=1)

    def completed(self, given: FollowerSettings) -> FollowerSettings:
        return given if given.is_whole else given.over(this_car().follower)

    def ready(self) -> bool:
        return self._follower is not None

    def _on_rig(self, message: Any) -> None:
        rig = rig_from(message)
        self._follower = TapeFollower(self.settings, rig.car, rig.camera)

    def _on_image(self, message: Any) -> None:
        if self._follower:
            command, guidance = self._follower.step(to_rgb(message))
            self._publish_guidance(topics.stamp_of(message), guidance)
            self._publish_command(topics.stamp_of(message), command)
            self.problem = "no tape in view" if command.lost else ""
            self.counts["frames"] += 1


NODE = FollowerNode
