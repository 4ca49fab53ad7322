"""The guard, as a person's controller reaches it."""

import math
import time
from typing import Any

from std_srvs.srv import Trigger

from lanekeep.data import topics
from lanekeep.driving.records import Fault, Reason
from lanekeep_nodes.base import LanekeepNode


class GuardRemote:
    def __init__(self, node: LanekeepNode[Any]) -> None:
        self._arm, self._stop = (node.create_client(Trigger, f"guard/{name}") for name in ("arm", "emergency_stop"))
        self._publish_fault = node.record_publisher(topics.FAULT)
        self.lost_s = -math.inf

    def arm(self) -> None:
        self._arm.call_async(Trigger.Request())

    def stop(self) -> None:
        self._stop.call_async(Trigger.Request())

    def report_lost(self) -> None:
        self.lost_s = time.monotonic()
        self._publish_fault(0, Fault(Reason.CONTROLLER_LOST))
