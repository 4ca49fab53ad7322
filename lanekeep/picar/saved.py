"""The calibration that a car has saved. It belongs to the car, so any other profile is laid over it."""

import os
import sys
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from lanekeep.driving.hardware import Board
from lanekeep.driving.profile import Profile, load_profile
from lanekeep.files import shipped, staged
from lanekeep.picar.chips import CHIPS

# What `calibrate` finds out, as pydantic selects fields.
_MEASURED: dict[str, Any] = {
    **dict.fromkeys(("car_known", "camera_known", "camera", "picar"), True),
    "car": {"wheelbase_m", "track_m", "lock_deg"},
    "capture": {"source"},
}


def calibration_path() -> Path:
    """A deployed version has its own, so that a roll-back also takes back the calibration."""
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    return Path(os.environ.get("LANEKEEP_CALIBRATION") or folder / "lanekeep" / "picar.yaml")


def read_calibration(path: Path | None = None) -> Profile:
    """Only what the file gives, which is nothing on a car that was never calibrated."""
    path = path or calibration_path()
    return Profile.load(path, "calibration") if path.exists() else Profile()


def write_calibration(calibration: Profile, path: Path) -> None:
    """Only the values that were given, so that the rest go on following the kit's."""
    yaml = YAML(typ="safe")
    yaml.default_flow_style = False
    with staged(path) as scratch:
        yaml.dump({"format": 1, **calibration.model_dump(exclude_unset=True)}, scratch)


def stock_profile(board: Board) -> Profile:
    profile = load_profile("picar")
    if board in CHIPS:
        profile = Profile.load(shipped(f"config/boards/{board}.yaml"), "profile").over(profile)
    return profile.changed(picar=profile.picar.changed(board=board))


def for_board(calibration: Profile, board: Board) -> Profile:
    """What of it holds on this board. Another chip is another kit, and the two HATs wire their motors differently."""
    its_own = calibration.picar.board
    if board == its_own or not {board, its_own} <= CHIPS.keys():
        return calibration
    lost: dict[str, Any] = {"picar": {"left_motor", "right_motor"}} if CHIPS[board] is CHIPS[its_own] else _MEASURED
    return Profile.parse(calibration.model_dump(exclude_unset=True, exclude=lost), "")


def laid_over(calibration: Profile, own: Profile) -> Profile:
    """A user's profile over the calibration.

    People start a profile from a copy of a shipped one, whose estimates must not undo what was measured. So a value
    that is the kit's own yields, unless the file names its board, as each that `calibrate` writes does.
    """
    given = own.model_dump(exclude_unset=True)
    if own.picar.board == "auto":
        measured = calibration.model_dump(exclude_unset=True, include=_MEASURED)
        for stock in (stock_profile("auto"), stock_profile(calibration.picar.board)):
            given = _without_estimates(given, stock.model_dump(), measured)
    return Profile.parse(given, "").over(for_board(calibration, own.picar.board))


def _without_estimates(given: dict[str, Any], stock: dict[str, Any], measured: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _without_estimates(value, stock[key], measured.get(key) or {}) if isinstance(value, dict) else value
        for key, value in given.items()
        if isinstance(value, dict) or key not in measured or value != stock[key]
    }


if __name__ == "__main__":  # on the car, a deploy lays the profile that it brought over the calibration
    sent = Profile.load(Path(sys.argv[1]), "profile")
    write_calibration(laid_over(read_calibration(), sent), calibration_path())
