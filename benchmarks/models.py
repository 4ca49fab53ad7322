"""The checks of docs/models.md: `python benchmarks/models.py DATA [PART...]`.

DATA holds maps/Town*.xodr and picar_deeppicar/. Each command is printed above its result.
"""

import sys
from pathlib import Path

import lost
import metadrive_drive
import numpy as np
import rig

from lanekeep import Pilot
from lanekeep.reports.verdict import cell

DATA = Path(sys.argv[1]).resolve()
GRID = "--start-offset -1.8,-0.9,0,0.9,1.8 --start-heading -15,0,15"
FORMS = {
    "km": ".1f",
    "completed": "",
    "fast_enough": "",
    "departures": "d",
    "kerb_contacts": "d",
    "lost_stops": "d",
    "offset_abs_mean_m": ".3f",
    "offset_mean_m": "+.3f",
    "in_lane": ".2%",
    "autonomy": ".1%",
    "speed_top_mps": ".1f",
    "jerk_rms_mps3": ".1f",
}
RECOVERY = {"returns": "d", "recoveries": "d", "recovery_s": ".1f", "offset_abs_with_recoveries_m": ".3f"}


def evaluate(line):
    score = rig.scored("evaluate", *(DATA / "maps" / w if w.endswith(".xodr") else w for w in line.split()))
    forms = FORMS | (RECOVERY if score["recoveries"] else {})
    turns = ", ".join(f"{side} turns {cell(score[side], 'offset_abs_mean_m', '.3f')}" for side in ("left", "right"))
    figures = ", ".join(f"{key} {cell(score, key, form)}" for key, form in forms.items())
    print(f"lanekeep evaluate {line}\n  {figures}, {turns}")
    if "conditions" in score:
        print(f"  worst condition: {max(each['offset_abs_mean_m'] or 0 for each in score['conditions']):.3f} m")
    sys.stdout.flush()


def circuit(model="road"):
    for route in ("outer", "outer-clockwise"):
        evaluate(f"{model} --map Town07.xodr --route {route} --laps 10")


def mask():
    circuit("road_mask")


def in_float():
    """The same weights without the rounding to 8 bits."""
    from lanekeep.training import export, network, recipe

    info = Pilot.load("road").info
    export.load_weights(weights := network.pilotnet(recipe.Recipe.parse(info.recipe, "")).eval(), "road")
    probes = np.zeros((1, *info.input_shape), np.uint8)
    export.export(weights, info.changed(precision="float32"), probes, Path("float.onnx"))
    circuit("float.onnx")


def towns():
    for town in ("Town01", "Town02", "Town04", "Town06"):
        evaluate(f"road --map {town}.xodr --km 50")


def recovery():
    for side in ("right", "left"):
        town = f"road --map Town02.xodr --side {side} --speed 40km/h"
        evaluate(f"{town} --km 0.3 {GRID}")
        evaluate(f"{town} --km 0.3 {GRID} --disturb soft")
        for place in ("divider", "oncoming"):
            evaluate(f"{town} --km 0.06 --starts 20 --start-in {place}")


def tape():
    for route in ("outer", "outer-clockwise"):
        evaluate(f"picar --map tape --route {route} --laps 20")
    rig.lanekeep("convert", DATA / "picar_deeppicar" / "images", "-o", "deeppicar")
    score = rig.scored("evaluate", "picar", "--dataset", "deeppicar")
    print("On picar_deeppicar:", ", ".join(f"{key} {score[key]:.2f}" for key in ("correlation", "slope", "bias")))


def from_nothing():
    print(f"lanekeep dagger -o new: {rig.lanekeep('dagger', '-o', 'new')[1]:.0f} s")
    for route in ("outer", "outer-clockwise"):
        evaluate(f"new/model.onnx --map Town07.xodr --route {route} --laps 2")


PARTS = {part.__name__: part for part in (circuit, mask, in_float, towns, recovery, tape, from_nothing)}
PARTS |= {"lost": lost.main, "metadrive": metadrive_drive.main}
rig.enter_scratch()
for name in sys.argv[2:] or PARTS:
    PARTS[name]()
