"""Joins the drivers' commands by stamp, and passes on one."""

from functools import partial
from typing import Any, get_args

from std_msgs.msg import String

from lanekeep.data import topics
from lanekeep.driving.arbiter import Arbiter
from lanekeep.driving.records import Command, Guidance, Mode, Phase
from lanekeep.errors import LanekeepError
from lanekeep_nodes.bare import CarFittedNode
from lanekeep_nodes.base import Join
from lanekeep_nodes.parameters import ArbiterParameters

UNGUIDED = Guidance()


class ArbiterNode(CarFittedNode[ArbiterParameters]):
    SECTION = "arbiter"

    def __init__(self) -> None:
        super().__init__("arbiter", ArbiterParameters)
        settings = self.settings
        self._arbiter, self._phase = self._new_arbiter(settings.mode), Phase.IDLE
        self._publish = self.record_publisher(topics.DECISION)
        self._mode = self.publisher(topics.MODE)
        self._set_mode(settings.mode)
        for mode in get_args(Mode):
            self.trigger(mode, partial(self._set_mode, mode))

        inputs: list[tuple[str, topics.Topic, Any]] = [
            *[("policy", topics.POLICY, Command)] * settings.has_policy,
            *[("expert", topics.EXPERT, Command)] * settings.has_expert,
            *[("guidance", topics.GUIDANCE, Guidance)] * settings.guided,
        ]
        join = Join([name for name, _, _ in inputs], self._decide)
        for name, topic, kind in inputs:
            if not self.hear_directly(topic, join.input(name)):
                self.subscribe_record(topic, kind, join.input(name))

    def refit(self) -> None:
        self._arbiter = self._new_arbiter(self._arbiter.mode)

    def figures(self) -> dict[str, Any]:
        arbiter = self._arbiter
        return {**self.counts, "mode": arbiter.mode, "phase": self._phase.name.lower(), "takeovers": arbiter.takeovers}

    def _new_arbiter(self, mode: Mode) -> Arbiter:
        return Arbiter(self.settings, self.settings.car, mode, self.settings.seed, self.settings.human)

    def _set_mode(self, mode: Mode) -> str:
        if not (self.settings.has_policy if mode == "autopilot" else self.settings.has_expert):
            raise LanekeepError(f"{mode} mode needs {'a model' if mode == 'autopilot' else 'an expert'}")
        self._arbiter.mode = mode
        self._mode.publish(String(data=mode))
        return f"the mode is {mode}"

    def _decide(
        self, stamp_ns: int, policy: Command | None = None, expert: Command | None = None, guidance: Guidance = UNGUIDED
    ) -> None:
        decision = self._arbiter.step(stamp_ns / 1e9, policy, expert, guidance)
        self._publish(stamp_ns, decision)
        self._phase = decision.phase
        self.counts["frames"] += 1


NODE = ArbiterNode
