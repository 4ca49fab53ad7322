"""Limits the arbiter's command, or replaces it with a stop. Only this node commands a vehicle."""

import statistics
import time
from collections import deque
from functools import partial
from typing import Any

from std_msgs.msg import String

from lanekeep.data import topics
from lanekeep.driving.guard import Guard, Stamped
from lanekeep.driving.records import Command, Fault, Reason
from lanekeep.errors import LanekeepError
from lanekeep_nodes.bare import CarFittedNode
from lanekeep_nodes.messages import raw_stamp_ns
from lanekeep_nodes.parameters import GuardParameters

TICK_S = 0.02


class GuardNode(CarFittedNode[GuardParameters]):
    SECTION = "guard"

    def __init__(self) -> None:
        super().__init__("guard", GuardParameters)
        self._guard = Guard(self.settings, self.settings.car, self.settings.lockstep)
        self._publish = self.record_publisher(topics.APPLIED)
        self._reasons = self.publisher(topics.REASON)
        self._frame, self._latencies_s = (-1, 0.0), deque[float](maxlen=9)
        self._reason: Reason | None = None
        self._tell(self._guard.last.reason)
        self.subscribe(topics.CAMERA_INFO, self._on_frame, raw=True)
        self.subscribe_record(topics.DECISION, Command, self._on_command)
        self.subscribe_record(topics.FAULT, Fault, self._on_fault)
        self.every(TICK_S, lambda: self._send(self._guard.tick(time.monotonic())))
        self.trigger("emergency_stop", partial(self._latch, Reason.EMERGENCY_STOP))
        self.trigger("controller_lost", partial(self._latch, Reason.CONTROLLER_LOST))
        self.trigger("arm", self._arm)

    def refit(self) -> None:
        self._guard.refit(self.settings, self.settings.car)

    def figures(self) -> dict[str, Any]:
        latency = {"latency_ms": round(1000 * statistics.median(self._latencies_s), 2)} if self._latencies_s else {}
        return {**self.counts, **latency}

    def close(self, failed: bool) -> None:
        self._send(self._guard.shut_down(Reason.NODE_FAILED if failed else Reason.SHUTDOWN))

    def _on_frame(self, info: bytes) -> None:
        self._frame = raw_stamp_ns(info), time.monotonic()
        self._send(self._guard.frame(*self._frame))

    def _on_command(self, stamp_ns: int, command: Command) -> None:
        # In lockstep the frames are the clock: /clock itself may be a message ahead of them, or behind.
        now_ns = 0 if self.settings.lockstep else self.get_clock().now().nanoseconds
        answer = self._guard.command(stamp_ns, command, now_ns, time.monotonic())
        self._send(answer)
        if stamp_ns == self._frame[0]:
            self._latencies_s.append(time.monotonic() - self._frame[1])
        self.counts["frames" if answer else "late commands"] += 1

    def _on_fault(self, _stamp_ns: int, fault: Fault) -> None:
        self._send(self._guard.fault(fault.reason, time.monotonic()))

    def _latch(self, reason: Reason) -> str:
        self._send(self._guard.latch(reason))
        self._tell(reason)
        return "stopped until armed"

    def _arm(self) -> str:
        try:
            self._guard.arm(time.monotonic())
        except LanekeepError as error:  # a button or a key has nowhere else to show it
            self.get_logger().warning(str(error))
            raise
        return "armed"

    def _send(self, answer: Stamped | None) -> None:
        if answer:
            self._publish(*answer)
            self.counts["stops"] += bool(answer[1].reason)
            self._tell(answer[1].reason)

    def _tell(self, reason: Reason) -> None:
        if reason is self._reason:
            return
        self.problem = f"stopped: {reason.text}" if reason else ""
        if self._reason is Reason.NONE and reason not in (Reason.SHUTDOWN, Reason.NODE_FAILED):
            self.get_logger().warning(self.problem, throttle_duration_sec=2.0)
        self._reason = reason
        self._reasons.publish(String(data=reason.text))


NODE = GuardNode
