"""The calibration that SunFounder's own programs saved."""

import json
import math
from pathlib import Path
from typing import Any

from lanekeep.driving.hardware import Hardware
from lanekeep.errors import LanekeepError
from lanekeep.files import read_limited
from lanekeep.picar.chips import Pca9685

_APP = "SunFounder_PiCar-V/remote_control/remote_control/driver/config"
_V_SERVOS = {"turning_offset": "steering", "pan_offset": "pan", "tilt_offset": "tilt"}
_X_SERVOS = {"picarx_dir_servo": "steering", "picarx_cam_pan_servo": "pan", "picarx_cam_tilt_servo": "tilt"}
_US_PER_DEG = 2000 / 180


def find_file(hardware: Hardware) -> Path | None:
    places = [Path("config"), Path.home() / _APP, Path("/home/pi") / _APP]
    return next(
        filter(Path.is_file, places if hardware.board == "picar-v" else [Path("/opt/picar-x/picar-x.conf")]), None
    )


def read_file(path: Path, stock: Hardware) -> dict[str, dict[str, Any]]:
    """What it changes in the profile's `picar` section. `stock` is the board as it ships."""
    lines = read_limited(path, 2**16, "calibration file").decode("utf-8-sig", "replace").splitlines()
    pairs = [line.partition("#")[0].partition("=") for line in lines]
    values = {key.strip().lower(): value.strip().lower() for key, _, value in reversed(pairs)}  # the first one counts
    is_v = stock.board == "picar-v"
    servos, us_per_unit = (_V_SERVOS, 1 / Pca9685.TICKS_PER_US) if is_v else (_X_SERVOS, _US_PER_DEG)
    changes: dict[str, dict[str, Any]] = {}
    for key, text in values.items():
        try:
            if key in servos:
                offset = float(text.replace(",", "."))
                if not math.isfinite(offset):
                    raise ValueError
                changes[servos[key]] = {"centre_us": round(1500 + offset * us_per_unit, 1)}
            elif is_v and key in ("forward_a", "forward_b"):  # the direction pin's level for forward
                level = {"0": False, "1": True, "false": False, "true": True}[text]
                changes["left_motor" if key == "forward_a" else "right_motor"] = {"reversed": level}
            elif not is_v and key == "picarx_dir_motor":
                for motor, sign in zip(("left_motor", "right_motor"), json.loads(text), strict=True):
                    changes[motor] = {"reversed": getattr(stock, motor).reversed ^ {1: False, -1: True}[sign]}
        except (ValueError, KeyError, TypeError):
            raise LanekeepError(f"{path}: {key} cannot be {text!r}") from None
    if not changes:
        raise LanekeepError(
            f"{path} has none of the keys of a {stock.board}'s calibration, such as {next(iter(servos))}"
        )
    return changes
