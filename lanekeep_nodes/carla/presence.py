"""Ends a drive whose bridge or server has gone, or has never come."""

import time
from typing import Any

from lanekeep.errors import LanekeepError
from lanekeep_nodes.base import LanekeepNode
from lanekeep_nodes.carla import bridge

JOIN_PATIENCE_S = 10.0  # a bridge that already runs has nothing to load
DRIVING_SHARE = 1 / 3  # of the timeout, which is long enough to load a town; the rest is for shutting down


class Presence:
    """A paused bridge and a dead server both leave the topics in place, and silent. Only a pause is announced."""

    def __init__(self, node: LanekeepNode[Any], ego: bridge.Ego, timeout_s: float, joining: bool) -> None:
        self._node, self._ego, self._timeout_s, self._joining = node, ego, timeout_s, joining
        self._ticked_s = self._framed_s = time.monotonic()
        self._paused = self._driven = False
        node.subscribe(bridge.STATUS, self._on_status)

    def frame(self) -> None:
        """A tick has brought the drive its frame and its pose."""
        self._ticked_s = self._framed_s = time.monotonic()
        self._driven = True

    def check(self) -> str:
        """Says what the drive is waiting for, if anything, and raises when that has lasted too long."""
        now_s = time.monotonic()
        if self._paused and bridge.is_running(self._node):
            self._ticked_s = self._framed_s = now_s
        without_tick_s, without_frame_s = now_s - self._ticked_s, now_s - self._framed_s
        limit_s = self._timeout_s * (DRIVING_SHARE if self._driven else 1)
        loaded = self._joining and (self._driven or bridge.is_running(self._node))
        overdue = without_frame_s > (min(limit_s, JOIN_PATIENCE_S) if loaded else limit_s)
        if overdue and (fault := next(bridge.faults(self._node, self._ego), None)):
            raise LanekeepError(str(fault))
        if without_tick_s > limit_s:
            maybe = "" if self._driven else ", unless the bridge is paused"
            raise LanekeepError(f"the CARLA server has not ticked for {limit_s:.0f} s: it has crashed or hangs{maybe}")
        if self._driven and without_frame_s > self._timeout_s:
            raise LanekeepError(f"the CARLA server ticks, but has given no frame for {self._timeout_s:.0f} s")
        return "the bridge is paused" if self._paused else "waiting for the bridge" * (without_frame_s > 2)

    def _on_status(self, status: Any) -> None:
        self._ticked_s = time.monotonic()
        self._paused = status.synchronous_mode and not status.synchronous_mode_running
