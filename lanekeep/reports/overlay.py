"""What the dashboard and videos draw on a frame."""

import math
from typing import Any

import cv2
import numpy as np

from lanekeep.driving.geometry import Camera, Car, Floats, Pixels
from lanekeep.driving.records import NAMES, Command, Moment, Phase

AHEAD_WHEELBASES = 5.0
WIDTH = 640
COLOURS = {"expert": (255, 196, 61), "policy": (61, 220, 151)}
DRIVERS = {
    Phase.IDLE: "nobody drives",
    Phase.POLICY: "the model drives",
    Phase.EXPERT: "the expert drives",
    Phase.TAKEOVER: "the expert has taken over",
    Phase.DISTURBANCE: "a disturbance",
}


def path_in_view(camera: Camera, car: Car, curvature: float) -> Floats:
    """The arc that a command steers, as shares of the frame's width and height. It is empty for no command."""
    if not math.isfinite(curvature):
        return np.zeros((0, 2))
    run_m = np.linspace(0, min(AHEAD_WHEELBASES * car.wheelbase_m, 1.4 / max(abs(curvature), 1e-9)), 24)
    arc = run_m * np.sinc(curvature * run_m / math.tau) * np.exp(0.5j * curvature * run_m)
    seen = camera.ground_to_pixels() @ [arc.real, arc.imag, np.ones(len(arc))]
    seen = seen[:, seen[2] > 0.1 * camera.up_m]
    return (seen[:2] / seen[2]).T / (camera.width, camera.height)


def paths(camera: Camera, car: Car, moment: Moment) -> dict[str, Floats]:
    commands: dict[str, Command | None] = {"expert": moment.expert, "policy": moment.policy}
    return {name: path_in_view(camera, car, command.curvature) for name, command in commands.items() if command}


def status(moment: Moment) -> str:
    if moment.applied and moment.applied.reason:
        return f"stopped: {moment.applied.reason.text}"
    return DRIVERS[moment.decision.phase] if moment.decision else ""


def overlaid(rgb: Pixels, camera: Camera, car: Car, moment: Moment) -> Pixels:
    height = 2 * round(WIDTH * camera.height / camera.width / 2)
    image: Any = cv2.resize(rgb, (WIDTH, height), interpolation=cv2.INTER_CUBIC)
    for name, path in paths(camera, car, moment).items():
        line = np.rint(path * (WIDTH, height) * 16).astype(np.int32)
        cv2.polylines(image, [line], False, COLOURS[name], 9 if name == "expert" else 4, cv2.LINE_AA, 4)
    guidance, stabilizing = moment.guidance, moment.decision and moment.decision.stabilizing
    facts = [
        f"{moment.speed_mps:.2g} m/s" * math.isfinite(moment.speed_mps),
        f"offset {guidance.offset_m:+.2f} m" * math.isfinite(guidance.offset_m),
        f"hint {NAMES.get(guidance.turn)}" * (abs(guidance.turn) > 0),
        "stabilizing" * bool(stabilizing),
    ]
    image[:30] //= 3
    words = [("   ".join(filter(None, [status(moment), *facts])), 10, (255, 255, 255))]
    words += [("model", WIDTH - 120, COLOURS["policy"]), ("expert", WIDTH - 62, COLOURS["expert"])]
    for text, x, colour in words:
        cv2.putText(image, text, (x, 20), cv2.FONT_HERSHEY_SIMPLEX, 0.48, colour, 1, cv2.LINE_AA)
    return image
