"""Any other car as the vehicle, through the Twist topic of its own motor driver."""

from typing import Any

from geometry_msgs.msg import Twist, TwistStamped
from rclpy.duration import Duration

from lanekeep.data.topics import Topic
from lanekeep.driving.hardware import TwistOutput
from lanekeep.driving.records import Verdict
from lanekeep_nodes.bare import this_car
from lanekeep_nodes.base import LanekeepNode
from lanekeep_nodes.messages import header
from lanekeep_nodes.parameters import TwistParameters
from lanekeep_nodes.picar.adapter import RealCarNode


class Twists:
    def __init__(self, node: LanekeepNode[Any], output: TwistOutput) -> None:
        self.topic = Topic(output.topic, f"geometry_msgs/msg/Twist{'Stamped' * output.stamped}")
        self._publisher, self._clock, self._stamped = node.publisher(self.topic), node.get_clock(), output.stamped

    def send(self, speed_mps: float, curvature: float = 0.0) -> None:
        twist = Twist()
        twist.linear.x, twist.angular.z = speed_mps, speed_mps * curvature
        stamp = header(self._clock.now().nanoseconds)
        self._publisher.publish(TwistStamped(header=stamp, twist=twist) if self._stamped else twist)

    def leave_stopped(self) -> None:
        self.send(0.0)
        self._publisher.wait_for_all_acked(Duration(seconds=0.5))


class TwistNode(RealCarNode[TwistParameters]):
    def __init__(self) -> None:
        super().__init__("twist", TwistParameters)
        self._twists = Twists(self, self.settings.twist)

    def completed(self, given: TwistParameters) -> TwistParameters:
        if given.is_whole:
            return given
        profile = this_car()
        return given.over(TwistParameters(twist=profile.twist, top_speed_mps=profile.guard.top_speed_mps))

    def apply(self, verdict: Verdict) -> None:
        self._twists.send(verdict.speed_mps, verdict.curvature)

    def close(self, failed: bool) -> None:
        self._twists.leave_stopped()
        super().close(failed)


NODE = TwistNode
