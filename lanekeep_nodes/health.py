"""/diagnostics, which is also how the processes of a graph wait for and watch each other."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue

from lanekeep.data import topics
from lanekeep.errors import LanekeepError
from lanekeep_nodes.base import LanekeepNode

TICK_S = 0.05
REPORT_EVERY = 10  # ticks, once the graph runs
START_S = 180.0  # a first start compiles the renderer


class Health:
    """Silence is counted in this process's own ticks, so a machine that stalls as a whole accuses nobody."""

    def __init__(self, nodes: Sequence[LanekeepNode[Any]], graph: Sequence[str], patience_s: float) -> None:
        self._nodes, self._first, self._patience_s = nodes, nodes[0], patience_s
        self._graph = set(graph) | {node.get_name() for node in nodes}
        self._prefix = self._first.get_namespace().rstrip("/") + "/"
        self._heard: dict[str, dict[str, str]] = {}
        self._silent_ticks = dict.fromkeys(sorted(self._graph), 0)
        self._before: dict[str, dict[str, Any]] = {}
        self._ticks, self._begun = 0, False
        self._publisher = self._first.publisher(topics.DIAGNOSTICS)
        self._first.subscribe(topics.DIAGNOSTICS, self._hear)
        self._first.every(TICK_S, self._tick)

    def _hear(self, message: DiagnosticArray) -> None:
        for status in message.status:
            if (name := status.name.removeprefix(self._prefix)) in self._graph:
                self._heard[name] = {pair.key: pair.value for pair in status.values}
                self._silent_ticks[name] = 0

    def _tick(self) -> None:
        self._ticks += 1
        for name in self._silent_ticks:
            self._silent_ticks[name] += 1
        if silent := [
            name
            for name, ticks in self._silent_ticks.items()
            if ticks * TICK_S > (self._patience_s if name in self._heard else START_S)
        ]:
            raise LanekeepError(f"no sign of life from {', '.join(silent)}: frozen or killed; the car is stopped")
        if not self._begun or self._ticks % REPORT_EVERY == 0:
            message = DiagnosticArray(status=[self._status(node) for node in self._nodes])
            message.header.stamp = self._first.get_clock().now().to_msg()
            self._publisher.publish(message)
        if not self._begun and all(self._heard.get(name, {}).get("ready") == "True" for name in self._graph):
            self._begun = True
            for node in self._nodes:
                node.begin()

    def _connected(self, node: LanekeepNode[Any]) -> bool:
        """A message sent before its publisher has found a subscriber is lost, and lockstep would lose a frame."""
        listeners = Counter(topic for heard in self._heard.values() for topic in heard.get("subscribes", "").split())
        return self._graph <= self._heard.keys() and all(
            publisher.get_subscription_count() >= listeners[publisher.topic_name] for publisher in node.publishers
        )

    def _status(self, node: LanekeepNode[Any]) -> DiagnosticStatus:
        values = {
            **node.figures(),
            "ready": self._begun or (node.ready() and self._connected(node)),
            "subscribes": " ".join(sorted({subscription.topic_name for subscription in node.subscriptions})),
        }
        if self._begun:
            frames = self._before.get(node.get_name(), {}).get("frames", 0)
            values["rate_hz"] = (values.get("frames", 0) - frames) / (REPORT_EVERY * TICK_S)
        self._before[node.get_name()] = values
        return DiagnosticStatus(
            level=DiagnosticStatus.WARN if node.problem else DiagnosticStatus.OK,
            name=self._prefix + node.get_name(),
            message=node.problem or ("running" if self._begun else "starting"),
            hardware_id=self._prefix.strip("/"),
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
