"""`lanekeep calibrate`, answered by somebody who looks at an emulated car."""

import math
import os
import subprocess
import threading
import time
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from emulated_car import EmulatedCar
from hypothesis import given, settings
from hypothesis import strategies as st
from running import COMMAND, lanekeep

from lanekeep import LanekeepError
from lanekeep.driving.geometry import Camera
from lanekeep.picar import sheet, sunfounder
from lanekeep.picar.boards import load_car_profile, stock_profile
from lanekeep.picar.calibration import Calibration


def calibrate(car, answer, *arguments):
    """`answer` gets each question, and the strongest duties since the one before."""
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    seen, asked = [(0.0, 0.0)], ""

    def watch():
        while process.poll() is None:
            seen.append(car.duties)
            time.sleep(0.02)

    with subprocess.Popen([*COMMAND, "calibrate", *arguments], **pipes, env=car.environment) as process:
        threading.Thread(target=watch, daemon=True).start()
        while shown := os.read(process.stdout.fileno(), 4096).decode():
            if (asked := asked + shown).endswith(": "):
                assert not car.driven, "the motors stand while a question is open"
                duties, seen[:] = max(seen, key=lambda both: abs(both[0]) + abs(both[1])), [(0.0, 0.0)]
                os.write(process.stdin.fileno(), f"{answer(asked.splitlines()[-1], duties)}\n".encode())
                asked = ""
    assert process.returncode == 0
    return load_car_profile(car.folder / "car.yaml")


def test_a_car_that_was_built_the_wrong_way_round_is_found_out():
    """Its servo is mirrored and 30 us off, its motors' plugs are swapped, and one of them runs backwards."""

    def answer(question, duties):
        to_the_left, (right, left) = -car.steering + 30 / 450, (duties[0], -duties[1])
        answers = {
            "front wheels point": "Left" if to_the_left > 0 else "RIGHT",
            "until they point straight": "" if abs(to_the_left) < 0.012 else "r" if to_the_left > 0 else "l",
            "goes further": "+" if abs(to_the_left) < (0.88 if "left" in question else 0.78) else "",
            "Which rear wheel": "l" if left else "r",
            "have moved the car": "forward" if left + right > 0 else "back",
            "Did it move": "y" if min(left, right) > 0.17 else "n",
            "How far did it go": "0,54 m",
        }
        return next((text for words, text in answers.items() if words in question), "")

    with EmulatedCar("picar-v", "car") as car:
        steps = (f"--only={step}" for step in ("steering", "motors", "dead-band", "speed"))
        found = calibrate(car, answer, *steps).picar
    servo = found.steering
    assert (servo.centre_us, servo.lock_us, servo.left_limit, servo.right_limit) == (1470, 450, 0.9, 0.8)
    assert (found.left_motor.channel, found.left_motor.reversed, found.right_motor.reversed) == (5, True, False)
    assert (found.min_duty, found.top_mps) == (0.175, 0.6)
    assert "source: csi" in (car.folder / "car.yaml").read_text()  # what the file had before


def test_the_turning_circle_gives_the_lock():
    class StillMotors:
        def steer(self, share): ...
        def run(self, left, right, seconds): ...

    answers = iter(["14", "twelve", "120 mm", "", "", "60", "", "60cm"])
    dialogue = Calibration(stock_profile("picar-v"), Path("car.yaml"), StillMotors(), lambda _: next(answers))
    dialogue.circle()
    assert dialogue.profile.car.max_curvature == pytest.approx(1 / 0.3, rel=0.005)
    assert (dialogue.profile.car.track_m, dialogue.profile.car_known) == (0.12, "measured")


def photograph(camera, turn_deg):
    """Of the file that `calibrate --sheet` writes, lying on the floor. A pixel of the page is half a millimetre."""
    page = np.full((420, 558, 3), 235, np.uint8)
    for square in ElementTree.fromstring(sheet.sheet_svg()).iterfind("{*}rect[@x]"):
        x, y, side = (round(2 * float(square.get(key))) for key in ("x", "y", "width"))
        page[y : y + side, x : x + side] = 30
    cos, sin = math.cos(math.radians(turn_deg)) / 2000, math.sin(math.radians(turn_deg)) / 2000
    ahead_m = camera.forward_m + max(0.17 / math.tan(math.radians(camera.fov_deg / 2)), 0.12) + 0.06
    on_floor = np.array([[sin, -cos, ahead_m], [-cos, -sin, 0], [0, 0, 1]]) @ [[1, 0, -279], [0, 1, -210], [0, 0, 1]]
    to_pixels = np.array([[3, 0, -0.5], [0, 3, -0.5], [0, 0, 1]]) @ camera.ground_to_pixels() @ on_floor
    large = cv2.warpPerspective(page, to_pixels, (3 * camera.width, 3 * camera.height), borderValue=(90, 110, 130))
    return cv2.resize(large, (camera.width, camera.height), interpolation=cv2.INTER_AREA)


@settings(max_examples=20)
@given(st.floats(54, 100), st.floats(0.09, 0.14), st.floats(18, 30), st.floats(-10, 10))
def test_the_sheet_gives_the_cameras_lens_height_and_tilt(fov_deg, up_m, pitch_deg, turn_deg):
    camera = Camera(width=640, height=480, fov_deg=fov_deg, forward_m=0.1, up_m=up_m, pitch_deg=pitch_deg)
    found = sheet.measure(photograph(camera, turn_deg), 0.03)
    assert (found["fov_deg"], found["pitch_deg"]) == pytest.approx((fov_deg, pitch_deg), abs=1)
    assert found["up_m"] == pytest.approx(up_m, abs=0.003)


def test_the_camera_step_saves_what_it_measured():
    picture = photograph(Camera(width=640, height=480, fov_deg=80, forward_m=0.1, up_m=0.12, pitch_deg=25), 3)
    video = cv2.VideoWriter("sheet.avi", cv2.VideoWriter.fourcc(*"MJPG"), 100, (640, 480))
    video.write(picture)
    video.release()
    lanekeep("calibrate", "--board", "twist", "--camera", "sheet.avi", "--vehicle", "car.yaml", input="\n\n9\n")
    rig = load_car_profile(Path("car.yaml")).rig(None)
    assert (rig.camera_known, rig.camera.forward_m, rig.camera.width) == ("measured", 0.09, 320)
    assert rig.camera.pitch_deg == pytest.approx(25, abs=1)
    with pytest.raises(LanekeepError, match="does not see the whole sheet"):
        sheet.measure(picture[:, :300], 0.03)


def vendor(board, content):
    Path("config").write_bytes(content.encode())
    return sunfounder.read_file(Path("config"), stock_profile(board).picar)


def test_sunfounders_files_are_read_in_their_own_units():
    assert vendor("picar-v", "\ufeff# File based database\r\n\r\nTurning_Offset = -21\r\nforward_A = 1") == {
        "steering": {"centre_us": pytest.approx(1500 - 21 / (60 * 4096) * 1e6, abs=0.1)},
        "left_motor": {"reversed": True},
    }
    assert vendor("hat-v4", "picarx_dir_servo = 4,5\npicarx_dir_motor = [1, -1]\n") == {
        "steering": {"centre_us": 1550},
        "left_motor": {"reversed": False},
        "right_motor": {"reversed": False},
    }
    for board, content, cause in [
        ("picar-v", "forward_B = 2", "cannot be '2'"),
        ("hat-v4", "pan_offset = 3", "none of"),
    ]:
        with pytest.raises(LanekeepError, match=cause):
            vendor(board, content)
