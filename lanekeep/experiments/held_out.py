"""Keeps the maps that a model learns on apart from those that score it."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from lanekeep.experiments.dagger import Rounds
from lanekeep.sim.generate import STYLES
from lanekeep.sim.names import is_tape

CARLA_TOWNS = ("Town01", "Town02", "Town03", "Town04", "Town05")  # those of every CARLA install


def _kind(name: str) -> str | None:
    """The generator of a map, such as `town` for `town:2`."""
    kind = name.strip().lower().partition(":")[0]
    return kind if kind in STYLES or is_tape(name) else None


def _town(name: str) -> str:
    return Path(name).stem.lower().removesuffix("_opt")


def other_maps(scored: Sequence[str], collect_in: str, scored_in: str) -> tuple[str, ...]:
    """Where to collect when the experiment does not say: on new maps of the kinds that are scored, if there are any."""
    kinds = [kind for name in scored if (kind := _kind(name))]
    if len(kinds) == len(scored) and collect_in in ("sim", scored_in):
        return tuple(kinds)
    if collect_in == "sim":
        return Rounds().maps
    return tuple(town for town in CARLA_TOWNS if _town(town) not in map(_town, scored)) or CARLA_TOWNS


def _identity(name: str) -> set[str]:
    """What two names of one layout have in common. A map that follows the seed has no one layout."""
    if kind := _kind(name):
        number = name.partition(":")[2].strip()
        return {f"{kind}:{int(number)}"} if number.isdecimal() else set()
    return {_town(name), *([hashlib.sha256(Path(name).read_bytes()).hexdigest()] if Path(name).is_file() else [])}


def shared_maps(collected: Sequence[str], scored: Sequence[str]) -> list[str]:
    """The scored maps whose layout is also collected on."""
    seen = {mark for name in collected for mark in _identity(name)}
    return [Path(name).name for name in dict.fromkeys(scored) if _identity(name) & seen]
