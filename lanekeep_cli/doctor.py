import platform
import sys
from collections.abc import Callable, Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from lanekeep.errors import Finding, LanekeepError, one_line
from lanekeep_cli import options as o

if TYPE_CHECKING:
    from lanekeep.driving.pilot import Pilot

MAX_LATENCY_S = 0.04  # most of the time between two frames


class _Report:
    faults = 0

    def findings(self, part: str, findings: Iterable[Finding], otherwise: str) -> bool:
        lines = [f"FAULT {part}: {finding.problem}\n      fix: {finding.fix}" for finding in findings]
        self.faults += len(lines)
        print("\n".join(lines) or f"ok    {part}: {otherwise}", flush=True)
        return not lines

    def check(self, part: str, check: Callable[[], str]) -> None:
        try:
            self.findings(part, [], check())
        except (LanekeepError, OSError) as error:
            self.faults += 1
            print(f"FAULT {part}: {one_line(error)}", flush=True)


def doctor(
    name: Annotated[
        o.VehicleName | None,
        Argument(metavar="[VEHICLE]", case_sensitive=False, help="Default: the one that this machine seems to have."),
    ] = None,
    model: o.Model = None,
    vehicle: o.Vehicle = None,
    town: Annotated[str, Option("--town", "--map", metavar="TOWN", help="CARLA: the town to look for.")] = "Town07",
    host: o.Host = None,
    port: o.Port = None,
    role: o.Role = None,
    camera: o.Camera = None,
    hardware: Annotated[bool, Option(help="PiCar: also try the board and the camera.")] = True,
) -> None:
    """Say what stands between this machine and a drive, and how to mend it."""
    from lanekeep.driving.pilot import Pilot
    from lanekeep_nodes.supervisor import missing_ros

    on_car = platform.machine() == "aarch64" and sys.platform == "linux"
    kind = name.value if name else "picar" if on_car else "carla" if find_spec("carla_msgs") else "sim"
    if not name:
        print(f"Examining for `drive {kind}`. Name sim, carla or picar to choose.")
    pilot, report = Pilot.load(model or ("picar" if kind == "picar" else "road")), _Report()
    latency = f"{pilot.name} answers in {(latency_s := pilot.latency_s()) * 1000:.1f} ms"
    slow = [Finding(latency, "close other programs, cool the processor, or train a smaller network")]
    report.findings("model", slow * (latency_s > MAX_LATENCY_S), latency)
    if report.findings("ROS", missing_ros(), f"rclpy is there, on Python {platform.python_version()}"):
        if kind == "carla":
            _carla(report, pilot, vehicle, town, o.given(host=host, port=port, role=role))
        elif kind == "picar":
            _picar(report, pilot, vehicle, camera, hardware)
    if report.faults:
        raise LanekeepError(f"{report.faults} fault{'s' * (report.faults > 1)} found")


def _carla(report: _Report, pilot: "Pilot", vehicle: Path | None, town: str, given: dict[str, object]) -> None:
    from lanekeep.driving.profile import load_profile
    from lanekeep_nodes.carla import bridge, doctor
    from lanekeep_nodes.options import CarlaOptions

    options = CarlaOptions.parse(given, "")
    ego = bridge.Ego(options.role, load_profile("carla", vehicle).carla.camera_id(pilot.camera))
    report.findings("CARLA", doctor.examine(ego, options.host, options.port, town), f"the bridge has {ego.role}, whole")


def _picar(report: _Report, pilot: "Pilot", vehicle: Path | None, camera: str | None, hardware: bool) -> None:
    from importlib import import_module

    from lanekeep.picar.boards import load_car_profile
    from lanekeep_nodes.picar import doctor

    profile = load_car_profile(vehicle, "none")

    def nodes_load() -> str:
        try:
            for module in ("picar.motors", "picar.camera", "recorder", "guard"):
                import_module(f"lanekeep_nodes.{module}")
        except ImportError as error:
            raise LanekeepError(f"{error}: install the ROS packages that docs/picar.md lists") from None
        return "the car's nodes load"

    def board() -> str:
        nonlocal profile
        profile = load_car_profile(vehicle)
        return doctor.board(profile)

    report.check("nodes", nodes_load)
    if hardware:
        report.check("I2C", board)
        report.check("camera", lambda: doctor.camera(profile.changed(capture=profile.capture.changed(source=camera))))
    report.check("view", lambda: doctor.view(profile, pilot))
