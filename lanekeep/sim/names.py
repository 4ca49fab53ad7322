"""What a map's name implies, without loading the simulator."""

import re

from lanekeep.driving.geometry import Car


def is_tape(map_name: str) -> bool:
    return bool(re.fullmatch(r"tape(:\d{1,15})?", map_name.strip().lower()))


def profile_for(map_name: str) -> str:
    """The shipped profile whose car fits this map."""
    return "tape" if is_tape(map_name) else "sim"


def map_for(car: Car | None) -> str:
    """The default map for a model of this car."""
    return "tape" if car and car.is_small else "country"
