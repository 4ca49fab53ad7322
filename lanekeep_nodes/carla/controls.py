"""The one way that a control reaches the bridge, for the adapter and its watchdog."""

from typing import Any

from rclpy.duration import Duration
from std_msgs.msg import Bool

from lanekeep.carla.control import BRAKE, Control
from lanekeep_nodes.base import LanekeepNode, message_type
from lanekeep_nodes.carla.bridge import Ego
from lanekeep_nodes.messages import header


class Controls:
    def __init__(self, node: LanekeepNode[Any], ego: Ego) -> None:
        self.overridden = False
        self._name, self._kind = node.get_name(), message_type(ego.control)
        self._controls, self._override = node.publisher(ego.control), node.publisher(ego.override)
        node.subscribe(ego.override, self._on_override)

    def send(self, stamp_ns: int, control: Control) -> None:
        self._controls.publish(self._kind(header=header(max(stamp_ns, 0), self._name), **control._asdict()))

    def clear_override(self) -> None:
        """While it is set, the bridge drops every control but the manual ones, and so drops a stop too."""
        if self.overridden:
            self._override.publish(Bool(data=False))

    def leave_braked(self, stamp_ns: int) -> None:
        """CARLA keeps its last control for ever."""
        self.clear_override()
        self._override.wait_for_all_acked(Duration(seconds=0.5))
        for _ in range(3 if self.overridden else 1):  # the bridge may handle the two topics in either order
            self.send(stamp_ns, BRAKE)
            self._controls.wait_for_all_acked(Duration(seconds=0.5))

    def _on_override(self, message: Any) -> None:
        self.overridden = message.data
