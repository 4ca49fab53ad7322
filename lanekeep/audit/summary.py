"""A dataset's figures and findings, as plain values."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lanekeep.audit.checks import CHECKS, Fault, Unchecked
from lanekeep.audit.evidence import Evidence, Flags
from lanekeep.data.labelling import MANOEUVRES
from lanekeep.driving.records import NAMES, Phase

BINS = 41  # from full left lock to full right, so that one is centred on zero


def summarise(e: Evidence) -> dict[str, Any]:
    info, labels = e.data.info, e.labels
    results = [result for check in CHECKS for result in check(e)]
    by_source: dict[str, Flags] = {}
    for number, source in enumerate(info.sources):  # many short drives on one map read better as one
        name = source.name.partition(":")[0] if source.kind == "simulator" else source.name
        by_source[name] = by_source.get(name, False) | (labels["source"] == number)
    groups = {
        "source": by_source,
        "phase": _parts(labels["phase"], {float(phase): phase.name.lower() for phase in Phase}),
        "steering": {"left": e.left, "straight": ~e.left & ~e.right, "right": e.right},
        "turn hint": _parts(labels["turn"], NAMES),
        "traffic side": _parts(labels["side"], NAMES),
        "manoeuvre": _parts(labels["manoeuvre"], dict(enumerate(MANOEUVRES))),
        "camera": _parts(labels["view"], NAMES | {0.0: "centre"}),
    }
    in_turn = (np.abs(labels["turn"]) == 1) | (np.isnan(labels["turn"]) & (e.left | e.right))

    def histograms(chosen: Flags) -> dict[str, list[int]]:
        counts = (np.histogram(-e.steering[c].clip(-1, 1), BINS, (-1, 1))[0] for c in (chosen, chosen & ~in_turn))
        return dict(zip(("all", "without_turns"), (count.tolist() for count in counts), strict=True))

    return {
        "kind": "dataset",
        "frames": len(e.numbers),
        "excluded": len(e.data) - len(e.numbers),
        "left_share": float(e.left.mean()),
        "right_share": float(e.right.mean()),
        "findings": [result._asdict() for result in results if isinstance(result, Fault)],
        "unchecked": [result._asdict() for result in results if isinstance(result, Unchecked)],
        "rig": info.rig.model_dump(),
        "sources": [source.model_dump() for source in info.sources],
        "composition": {
            group: {name: int(chosen.sum()) for name, chosen in parts.items()} for group, parts in groups.items()
        },
        "histograms": {
            "all": {"all": histograms(np.ones(len(labels), bool))},
            **{by: {name: histograms(chosen) for name, chosen in groups[by].items()} for by in ("source", "phase")},
        },
    }


def _parts(codes: NDArray[np.float32], names: dict[Any, str]) -> dict[str, Flags]:
    parts = {name: codes == code for code, name in names.items()} | {"unknown": np.isnan(codes)}
    return {name: chosen for name, chosen in parts.items() if chosen.any()}
