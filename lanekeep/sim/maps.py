"""Finds a map by the name that a user gave."""

from collections.abc import Callable
from pathlib import Path

from lanekeep.errors import LanekeepError
from lanekeep.files import read_limited
from lanekeep.sim.generate import STYLES, generate_opendrive
from lanekeep.sim.names import is_tape
from lanekeep.sim.opendrive import MAX_MAP_BYTES, parse_opendrive
from lanekeep.sim.roads import RoadMap
from lanekeep.sim.tape import TapeWorld
from lanekeep.sim.world import RoadWorld, World


def world_source(name: str) -> Callable[[int], World]:
    """From a seed to a world. The seed always decides the scenery, and the layout unless the name fixes it."""
    if is_tape(name):
        number = name.strip().partition(":")[2]
        return lambda seed: TapeWorld(int(number or seed), seed)
    maps = map_source(name)
    return lambda seed: RoadWorld(maps(seed), seed)


def map_source(name: str) -> Callable[[int], RoadMap]:
    """From a seed to a map. `town` follows the seed; `town:7` and an OpenDRIVE file are always the same."""
    style, colon, number = name.strip().lower().partition(":")

    def generated(seed: int) -> RoadMap:
        return parse_opendrive(generate_opendrive(style, seed), f"{style}:{seed}")

    if style in STYLES and not colon:
        return generated
    path = Path(name)
    if style in STYLES and number.isdecimal():
        fixed = generated(int(number))
    elif path.suffix or path.is_file():
        fixed = parse_opendrive(read_limited(path, MAX_MAP_BYTES, "map"), path.name)
    else:
        raise LanekeepError(f"map {name!r} is neither an .xodr file nor one of {', '.join(STYLES)}, tape")
    return lambda _seed: fixed
