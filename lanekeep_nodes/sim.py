"""The built-in simulator as a vehicle, in real time or in lockstep."""

from typing import Any

from rosgraph_msgs.msg import Clock

from lanekeep.data import topics
from lanekeep.driving.profile import Profile
from lanekeep.driving.records import Reason, Verdict
from lanekeep.evaluation.episode import Episode
from lanekeep.evaluation.metrics import summarise
from lanekeep.sim.maps import world_source
from lanekeep_nodes.messages import image_message, time_message
from lanekeep_nodes.parameters import SimParameters
from lanekeep_nodes.referee import RefereeNode

COMMAND_LASTS_NS = 500_000_000  # in real time; it stops the car if the guard itself has gone


class SimNode(RefereeNode[SimParameters]):
    def __init__(self) -> None:
        super().__init__("sim", SimParameters)
        settings, scenario = self.settings, self.settings.scenario
        profile = Profile(car=settings.car, camera=settings.camera, sim=settings.sim)
        world = world_source(scenario.map)(scenario.seed)
        self._episode = Episode(world, scenario, profile, settings.camera, settings.restart_every_m)
        self._episode.render()  # compiles or loads the renderer, which must not count as a frozen node
        self._applied, self._applied_ns = Verdict(0.0, 0.0, Reason.MISSING_COMMAND), 0
        self._clock_publisher, self._images = self.publisher(topics.CLOCK), self.publisher(topics.IMAGE)
        self.subscribe_record(topics.APPLIED, Verdict, self._on_command)
        self.announce(profile.rig(None), self._episode.trial.route)

    def score(self) -> dict[str, Any]:
        return summarise(self._episode.trial.scorer.tally)

    def logbooks(self) -> list[dict[str, Any]]:
        return [self._episode.trial.logbook.entry()]

    def begin(self) -> None:
        self._publish_all()
        if self.settings.fast:
            self.every(0.01, self._step_if_answered)  # goes on after a wait for the recorder
        else:
            self.every(1 / self.settings.sim.rate_hz, self._step)

    def _on_command(self, stamp_ns: int, applied: Verdict) -> None:
        self._applied, self._applied_ns = applied, stamp_ns
        if self.settings.fast:
            self._step_if_answered()

    def _step_if_answered(self) -> None:
        if self._applied_ns == self._episode.stamp_ns and not self.recorder_lags(self._applied_ns):
            self._step()

    def _step(self) -> None:
        if self.finished:
            return
        if self._episode.stamp_ns - self._applied_ns > COMMAND_LASTS_NS:
            self._applied = Verdict(self._applied.curvature, 0.0, self._applied.reason or Reason.MISSING_COMMAND)
        self._episode.advance(self._applied)
        self.finished = self._episode.trial.done
        if not self.finished:
            self._publish_all()

    def _publish_all(self) -> None:
        stamp_ns, car = self._episode.stamp_ns, self._episode.car
        self._clock_publisher.publish(Clock(clock=time_message(stamp_ns)))
        # The facts go first, so that the expert works while the frame is being drawn.
        self.publish_frame(stamp_ns)
        self.publish_facts(
            stamp_ns, car.pose, car.speed_mps, car.speed_mps * car.curvature, self._episode.trial.progress
        )
        self._images.publish(image_message(stamp_ns, self._episode.render(), "rgb8"))


NODE = SimNode
