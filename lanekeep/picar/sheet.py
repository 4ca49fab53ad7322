"""The printed sheet, and the camera's place and lens from one picture of it lying on the floor."""

import math

import cv2
import numpy as np

from lanekeep.driving.geometry import Pixels
from lanekeep.errors import LanekeepError

COLUMNS, ROWS, SQUARE_MM = 8, 5, 30
PAGE_MM = 279, 210  # fits both A4 and Letter
STRETCH = 3  # a low camera sees the squares about this much wider than high
MAX_ERROR = 0.004  # of the picture's width


def sheet_svg() -> str:
    left, top = (PAGE_MM[0] - COLUMNS * SQUARE_MM) / 2, (PAGE_MM[1] - ROWS * SQUARE_MM) / 2
    squares = "".join(
        f'<rect x="{left + column * SQUARE_MM}" y="{top + row * SQUARE_MM}" width="{SQUARE_MM}" height="{SQUARE_MM}"/>'
        for row in range(ROWS)
        for column in range(row % 2, COLUMNS, 2)
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{PAGE_MM[0]}mm" height="{PAGE_MM[1]}mm" '
        f'viewBox="0 0 {PAGE_MM[0]} {PAGE_MM[1]}"><rect width="100%" height="100%" fill="white"/>{squares}'
        f'<text x="{left}" y="{PAGE_MM[1] - 10}" font-size="4" font-family="sans-serif" fill="grey">'
        f"lanekeep: print in landscape at 100 %, so that a square is {SQUARE_MM} mm wide.</text></svg>\n"
    )


def measure(bgr: Pixels, square_m: float) -> dict[str, float]:
    """The camera's fov_deg, up_m and pitch_deg."""
    height, width, _ = bgr.shape
    inner = COLUMNS - 1, ROWS - 1
    tall = cv2.resize(cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY), None, fx=1, fy=STRETCH, interpolation=cv2.INTER_CUBIC)
    found, corners = cv2.findChessboardCorners(tall, inner)
    if not found:
        raise LanekeepError("the camera does not see the whole sheet; move it nearer or further, and out of any glare")
    corners = cv2.cornerSubPix(tall, corners, (7, 7), (-1, -1), (cv2.TERM_CRITERIA_COUNT, 30, 0))
    corners[..., 1] = (corners[..., 1] + 0.5) / STRETCH - 0.5
    board = np.zeros((math.prod(inner), 3), np.float32)
    board[:, :2] = np.mgrid[: inner[0], : inner[1]].T.reshape(-1, 2) * square_m
    guess = np.array([[0.6 * width, 0, (width - 1) / 2], [0, 0.6 * width, (height - 1) / 2], [0, 0, 1]])
    # One view of a tilted plane gives one focal length and one term of distortion, and no more.
    fixed = cv2.CALIB_FIX_PRINCIPAL_POINT | cv2.CALIB_FIX_ASPECT_RATIO | cv2.CALIB_ZERO_TANGENT_DIST
    flags = fixed | cv2.CALIB_FIX_K2 | cv2.CALIB_FIX_K3 | cv2.CALIB_USE_INTRINSIC_GUESS
    error, lens, _, (turn,), (shift,) = cv2.calibrateCamera(
        [board], [corners], (width, height), guess, np.zeros(5), flags=flags
    )
    if error > MAX_ERROR * width:
        raise LanekeepError("the sheet does not look flat; tape its corners down")
    normal, place = cv2.Rodrigues(turn)[0][:, 2], shift.ravel()
    down = normal * np.sign(normal @ place)  # in the camera's axes
    return {
        "fov_deg": round(math.degrees(2 * math.atan(width / 2 / lens[0, 0])), 1),
        "up_m": round(float(down @ place), 4),
        "pitch_deg": round(math.degrees(math.asin(down[2])), 1),
    }
