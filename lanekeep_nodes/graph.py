"""The graph, as data. The launch files and `lanekeep drive` both start it from here."""

import errno
import json
import os
import socket
import tempfile
from pathlib import Path
from typing import Any

from pydantic import Field

from lanekeep import __version__
from lanekeep.driving.pilot import Pilot, find_model
from lanekeep.driving.profile import Profile, load_profile
from lanekeep.driving.records import Mode
from lanekeep.errors import LanekeepError
from lanekeep.evaluation.scenario import Scenario
from lanekeep.files import check_writable, refuse_existing
from lanekeep.settings import Settings
from lanekeep_nodes import parameters as p

NO_MODEL = "none"
MAX_GRAPHS = 32

# Who shares a process. The guard and the vehicle share none with inference or the disk.
PROCESSES = {
    "vehicle": ("guard", "sim"),
    "driver": ("preprocess", "pilot", "expert", "arbiter"),
    "recorder": ("recorder",),
}


class DriveOptions(Scenario):
    """The options of `lanekeep drive`, and the launch arguments."""

    model: str = Field("road", description=f"An ONNX file, the name of a shipped model, or {NO_MODEL}")
    mode: Mode = Field("autopilot", description="autopilot, expert or dagger")
    record: str = Field("", description="A new folder to record a bag into")
    vehicle: str = Field("", description="Your own profile, with what differs from the shipped one")
    fast: bool = Field(False, description="Lockstep, as fast as the graph can go")
    score: str = Field("", description="A file for the score, as JSON")

    @property
    def scenario(self) -> Scenario:
        return Scenario(**{key: getattr(self, key) for key in Scenario.model_fields})


class Graph:
    """Holds its namespace and its parameter file until it is released."""

    def __init__(self, nodes: dict[str, Settings], use_sim_time: bool) -> None:
        self.nodes = nodes
        self.namespace, self._claim = _claim_namespace()
        tree = {
            f"{self.namespace}/{name}": {"ros__parameters": {"use_sim_time": use_sim_time, **settings.model_dump()}}
            for name, settings in nodes.items()
        }
        self._file = tempfile.NamedTemporaryFile("w", encoding="utf-8", prefix="lanekeep-", suffix=".yaml")  # noqa: SIM115
        json.dump(tree, self._file, ensure_ascii=False, indent=1)  # JSON is YAML whose strings stay strings
        self._file.flush()

    def processes(self) -> dict[str, list[str]]:
        """Each process's arguments for lanekeep_nodes.host."""
        shared = ["--graph", ",".join(self.nodes), "--ros-args", "--params-file", self._file.name]
        shared += ["-r", f"__ns:={self.namespace}"]
        if self.namespace != "/lanekeep":  # two simulators must not share a clock
            shared += ["-r", f"/clock:={self.namespace}/clock"]
        return {process: [*(n for n in names if n in self.nodes), *shared] for process, names in PROCESSES.items()}

    def release(self) -> None:
        self._claim.close()
        self._file.close()


def _claim_namespace() -> tuple[str, socket.socket]:
    """/lanekeep, or the next free one while another graph runs here, whose car must not get our commands."""
    for number in range(1, MAX_GRAPHS + 1):
        name, claim = "/lanekeep" + (f"_{number}" if number > 1 else ""), socket.socket(socket.AF_UNIX)
        try:  # an abstract socket is a lock that ends with its owner, and leaves no file
            claim.bind(f"\0{name} in ROS domain {os.environ.get('ROS_DOMAIN_ID') or 0}")
        except OSError as error:
            claim.close()
            if error.errno != errno.EADDRINUSE:
                raise
        else:
            return name, claim
    raise LanekeepError(f"{MAX_GRAPHS} lanekeep graphs already run in this ROS domain")


def build_graph(vehicle: str, options: DriveOptions) -> Graph:
    """Refuses what can be known to be wrong before a node starts."""
    profile = load_profile(vehicle, Path(options.vehicle) if options.vehicle else None)
    pilot = None if options.model.lower() == NO_MODEL else Pilot.load(options.model)
    if pilot is None and options.mode == "autopilot":
        raise LanekeepError("autopilot mode needs a model; without one, use the mode expert or dagger")
    if options.record:
        refuse_existing(Path(options.record))
        check_writable(Path(options.record))
    if options.score:
        check_writable(Path(options.score))

    sim = p.SimParameters(
        lockstep=options.fast,
        collecting=options.mode == "dagger",
        score_file=options.score,
        scenario=options.scenario,
        car=profile.car,
        camera=profile.rig(pilot.camera if pilot else None).camera,
        sim=profile.sim,
    )
    shared = _shared_nodes(options, profile, pilot, p.CameraTopic(reliable=True), sim.lockstep)
    return Graph({"sim": sim, **shared}, use_sim_time=True)


def _shared_nodes(
    options: DriveOptions, profile: Profile, pilot: Pilot | None, image: p.CameraTopic, lockstep: bool
) -> dict[str, Settings]:
    """All but the vehicle."""
    car = profile.car
    # Bags get shared, so they name files without the folders of this machine.
    names = {"map": Path(options.map).name, "model": Path(options.model).name}
    session: dict[str, Any] = {
        "lanekeep": __version__,
        "options": options.model_dump(exclude={"record", "vehicle", "score"}) | names,
        "profile": profile.model_dump(),
    }
    nodes: dict[str, Settings] = {
        "expert": p.ExpertParameters(car=car),
        "arbiter": p.ArbiterParameters(
            **dict(profile.arbiter),
            mode=options.mode,
            seed=options.seed,
            has_policy=pilot is not None,
            has_expert=True,
            guided=True,
            car=car,
        ),
        "guard": p.GuardParameters(**dict(profile.guard), lockstep=lockstep, car=car),
        "recorder": p.RecorderParameters(bag=options.record, image=image, session=json.dumps(session)),
    }
    if pilot:
        model = str(find_model(options.model))
        nodes["preprocess"] = p.PreprocessParameters(model=model, image=image)
        nodes["pilot"] = p.PilotParameters(model=model, guided=True, car=car)
    return nodes
