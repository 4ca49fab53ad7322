from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lanekeep.errors import LanekeepError


def deploy(
    target: Annotated[str, Argument(metavar="USER@HOST", help="The car, as ssh knows it.")],
    model: Annotated[str | None, Option("--model", metavar="MODEL", help="The car's model. Default: picar.")] = None,
    vehicle: Annotated[
        Path | None, Option(metavar="FILE", help="A calibration or profile, to lay over the car's own.")
    ] = None,
    service: Annotated[bool, Option("--service", help="Also start it at boot, stopped until it is armed.")] = False,
    roll_back: Annotated[bool, Option("--roll-back", help="Only go back to the version before.")] = False,
    bags: Annotated[Path | None, Option(metavar="FOLDER", help="Only fetch the bags in the car's ~/bags.")] = None,
    ros_setup: Annotated[str, Option(metavar="FILE", help="ROS's setup.bash on the car, if not in /opt/ros.")] = "",
    ssh: Annotated[list[str] | None, Option(metavar="KEY=VALUE", help="An option for ssh, such as Port=2222.")] = None,
) -> None:
    """Send lanekeep and a model to a car over ssh, or bring its bags back."""
    from lanekeep.driving.pilot import Pilot, find_model
    from lanekeep.driving.profile import Profile
    from lanekeep.picar.deploy import Car, bundle

    car = Car(target, ssh or ())
    if roll_back + bool(bags) + bool(model or vehicle or service) > 1:
        raise LanekeepError("--roll-back and --bags each go alone")
    if roll_back:
        car.roll_back()
    elif bags:
        name = None
        for name, fate in car.fetch_bags(bags):
            print(f"{name} {fate}", flush=True)
        if name is None:
            print("The car has no bag in ~/bags.")
    else:
        Pilot.load(model or "picar")
        if vehicle:
            Profile.load(vehicle, "profile")
        car.install(bundle(find_model(model or "picar"), vehicle), service, ros_setup)
