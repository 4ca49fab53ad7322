"""What every vehicle's graph has. What can be known to be wrong is refused here, before a node starts."""

import json
from pathlib import Path
from typing import Any

from lanekeep import __version__
from lanekeep.dashboard.access import Address
from lanekeep.data.topics import IMAGE
from lanekeep.driving.pilot import Pilot, find_model
from lanekeep.driving.profile import Method, Profile
from lanekeep.driving.warp import Warp
from lanekeep.errors import LanekeepError
from lanekeep.files import check_writable, refuse_existing
from lanekeep.settings import Settings
from lanekeep_nodes import parameters as p
from lanekeep_nodes.options import NO_MODEL, DriveOptions, RunOptions


def load_pilot(model: str) -> Pilot | None:
    return None if model.lower() == NO_MODEL else Pilot.load(model)


def own_profile(options: RunOptions) -> Path | None:
    return Path(options.vehicle) if options.vehicle else None


class Plan:
    def __init__(self, options: RunOptions, profile: Profile, pilot: Pilot | None, expert: str) -> None:
        if options.method and options.mode != "dagger":
            raise LanekeepError("a method goes with dagger mode")
        if options.method:
            profile = Method.named(options.method, "method").applied_to(profile)
        self.options, self.profile, self.pilot, self._expert = options, profile.at_speed(options.speed), pilot, expert
        self.rig = self.profile.rig(pilot.camera if pilot else None)
        self.human = expert in ("joy", "browser", "manual")
        if pilot:
            Warp(self.rig.camera, pilot.info)
        elif options.mode == "autopilot":
            raise LanekeepError("autopilot mode needs a model; without one, use the mode expert or dagger")
        if options.record:
            refuse_existing(Path(options.record))
            check_writable(Path(options.record))
        if options.score:
            check_writable(Path(options.score))

    def referee(self, options: DriveOptions) -> dict[str, Any]:
        """Off-centre restarts are for the scripted expert: they would throw a person about."""
        if self.human and options.fast:
            raise LanekeepError("a person drives in real time, so that expert does not go with fast")
        self.profile.check_speed(options.start.speed_mps)
        collecting = options.mode == "dagger" and not self.human
        return {
            "fast": options.fast,
            "restart_every_m": self.profile.arbiter.restart_every_m * collecting,
            "score_file": options.score,
            "logbook_file": options.logbook,
            "scenario": options.scenario,
            "car": self.profile.car,
            "camera": self.rig.camera,
        }

    def shared_nodes(self, image: p.CameraTopic, lockstep: bool, has_route: bool = True) -> dict[str, Settings]:
        options, profile, car = self.options, self.profile, self.profile.car
        # Bags get shared, so they name files without the folders of this machine.
        told = options.model_dump(exclude={"record", "vehicle", "score", "logbook", "dashboard", "host"})
        told |= {key: Path(told[key]).name for key in ("map", "town", "model", "camera", "method") if key in told}
        settings = profile.model_dump(exclude={"capture": {"source"}})
        session = json.dumps({"lanekeep": __version__, "options": told, "profile": settings})
        # A camera outside the graph cannot say whether it has found its readers, so they wait for a frame.
        early = has_route and image.topic != IMAGE.name
        nodes: dict[str, Settings] = {
            "arbiter": p.ArbiterParameters(
                **dict(profile.arbiter),
                mode=options.mode,
                seed=options.seed,
                has_policy=self.pilot is not None,
                has_expert=self._expert != "none",
                human=self.human,
                guided=has_route or self._expert == "tape",
                car=car,
            ),
            "guard": p.GuardParameters(**dict(profile.guard), lockstep=lockstep, car=car),
            "recorder": p.RecorderParameters(
                **dict(profile.recorder), bag=options.record, image=image, wait_for_frame=early, session=session
            ),
        }
        if has_route:
            nodes["expert"] = p.ExpertParameters(commands=not self.human)
        if self._expert in ("joy", "browser"):
            gamepad = profile.gamepad.changed(device="" if self._expert == "browser" else None)
            nodes["human"] = p.HumanParameters(**dict(gamepad), car=car)
        if options.dashboard.strip().lower() != "off":
            Address.parse(options.dashboard)
            nodes["dashboard"] = p.DashboardParameters(
                listen=options.dashboard,
                model=str(find_model(self.pilot.name)) if self.pilot else "",
                image=image,
                modes="autopilot " * bool(self.pilot) + "dagger expert" * (self._expert != "none"),
                can_steer=self._expert in ("joy", "browser"),
                real_car=profile.guard.latch_faults,
                stabilization_s=profile.arbiter.stabilization_s,
            )
        elif self._expert == "browser":
            raise LanekeepError("the expert browser needs the dashboard")
        if self.pilot:
            model = str(find_model(self.pilot.name))
            nodes["preprocess"] = p.PreprocessParameters(
                model=model, wait_for_rig=True, wait_for_frame=early, image=image
            )
            nodes["pilot"] = p.PilotParameters(model=model, guided=has_route, car=car)
        return nodes
