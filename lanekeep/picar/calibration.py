"""The dialogue of `lanekeep calibrate`. Each step is saved as it ends, so an interruption loses only that one."""

import math
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lanekeep.driving.geometry import Pixels
from lanekeep.driving.profile import Profile
from lanekeep.errors import LanekeepError
from lanekeep.picar import sheet
from lanekeep.picar.motors import Motors
from lanekeep.picar.saved import for_board, laid_over, read_calibration, write_calibration

STEPS = ("steering", "motors", "dead-band", "circle", "speed", "camera")
TEST_DUTY, CIRCLE_S, STRAIGHT_S = 0.5, 12.0, 3.0
SLOW = 0.3  # of the range above the dead band


class Calibration:
    def __init__(self, profile: Profile, path: Path, motors: Motors | None, ask: Callable[[str], str]) -> None:
        self.profile, self._path, self._motors, self._ask = (
            profile,
            path,
            motors,
            lambda text: ask(text).strip().lower(),
        )
        # A file elsewhere gets the car's saved calibration too, so that it is whole and stays right if that changes.
        saved, own = (for_board(read_calibration(each), profile.picar.board) for each in (None, path))
        self._own = laid_over(saved, own)
        self._backed_up = not path.exists()
        self._place = ""
        self.change(picar={"board": profile.picar.board})

    def change(self, **sections: Any) -> None:
        changes = Profile.parse(sections, "that answer")
        self.profile, self._own = changes.over(self.profile), changes.over(self._own)
        if self._motors:
            self._motors.hardware = self.profile.picar

    def save(self) -> None:
        if not self._backed_up:  # it may have had comments
            shutil.copyfile(self._path, f"{self._path}.before")
            self._backed_up = True
        write_calibration(self._own, self._path)

    def steering(self) -> None:
        motors = self._put("on a stand, with its wheels off the ground")
        motors.steer(0.5)
        if self._choice("Which way do the front wheels point, as the car sees it?", "left", "right") == "right":
            self.change(picar={"steering": {"lock_us": -self.profile.picar.steering.lock_us}})
        motors.steer(0.0)
        while nudge := self._ask("Type l or r, once for each degree, until they point straight; then only Enter"):
            servo, steps = self.profile.picar.steering, nudge.count("l") - nudge.count("r")
            steps = {"left": 1, "right": -1}.get(nudge, steps)
            centre_us = servo.centre_us + math.copysign(10, servo.lock_us) * steps
            self.change(picar={"steering": {"centre_us": min(max(centre_us, 1000), 2000)}})
            motors.steer(0.0)
        for side, sign in (("left", 1), ("right", -1)):
            limit, nudge = 0.7, "0"
            while nudge:
                limit = min(max(round(limit + 0.05 * (nudge.count("+") - nudge.count("-")), 2), 0.2), 1.0)
                self.change(picar={"steering": {f"{side}_limit": limit}})
                motors.steer(sign)
                nudge = self._ask(f"At {limit:.0%} {side}: + goes further, - back if it hums; only Enter keeps it")
        motors.steer(0.0)

    def motors(self) -> None:
        motors = self._put("on a stand, with its wheels off the ground")
        motors.run(TEST_DUTY, 0.0, 1.0)
        turned = self._choice("Which rear wheel turned?", "left", "right", "none")
        if turned == "none":
            raise LanekeepError("no wheel turned: check the battery, the switch and the motors' plugs")
        if turned == "right":
            wired = self.profile.picar
            self.change(picar={"left_motor": dict(wired.right_motor), "right_motor": dict(wired.left_motor)})
        for side, duties in (("left", (TEST_DUTY, 0.0)), ("right", (0.0, TEST_DUTY))):
            motors.run(*duties, 1.0)
            if self._choice(f"Which way would the {side} wheel have moved the car?", "forward", "back") == "back":
                motor = getattr(self.profile.picar, f"{side}_motor")
                self.change(picar={f"{side}_motor": {"reversed": not motor.reversed}})

    def dead_band(self) -> None:
        motors = self._put("on the floor, with 2 m clear ahead and 1 m to each side")
        for percent in range(10, 80, 5):
            motors.run(percent / 100, percent / 100, 0.6)
            if self._choice(f"Did it move, at {percent} % duty?", "yes", "no") == "yes":
                self.change(picar={"min_duty": (percent - 2.5) / 100})
                return
        raise LanekeepError("the car does not move at 75 % duty: charge its battery")

    def circle(self) -> None:
        car, servo = self.profile.car, self.profile.picar.steering
        wheelbase_m = self._length_m("From the front axle to the rear axle", car.wheelbase_m)
        track_m = self._length_m("From the middle of one rear tyre to the other", car.track_m)
        locks = []
        for side, share in (("left", servo.left_limit), ("right", -servo.right_limit)):
            motors = self._put("on the floor, with 2 m clear ahead and 1 m to each side")
            self._ask(f"Enter drives {side} circles for {CIRCLE_S:g} s; Ctrl-C stops")
            motors.steer(share)
            motors.run(self._slow_duty, self._slow_duty, CIRCLE_S)
            motors.steer(0.0)
            across_m = self._length_m("Across the circle that the middle of the rear axle drew", None)
            locks.append(math.degrees(math.atan(2 * wheelbase_m / across_m)) / abs(share))
        measured = {"wheelbase_m": wheelbase_m, "track_m": track_m, "lock_deg": round(sum(locks) / 2, 1)}
        self.change(car=measured, car_known="measured")

    def speed(self) -> None:
        motors = self._put("on the floor, with 2 m clear ahead and 1 m to each side")
        self._ask(f"Mark where the car stands. Enter drives straight for {STRAIGHT_S:g} s; Ctrl-C stops")
        motors.run(self._slow_duty, self._slow_duty, STRAIGHT_S)
        self.change(picar={"top_mps": round(self._length_m("How far did it go", None) / STRAIGHT_S / SLOW, 3)})

    def camera(self, snapshot: Callable[[], Pixels], tell: Callable[[str], None]) -> None:
        square_m = self._length_m("The width of one square of the printed sheet", sheet.SQUARE_MM / 1000)
        while self._ask("Lay the sheet flat before the car, about a hand from the camera. Enter looks; s skips") != "s":
            picture = snapshot()
            try:
                found = sheet.measure(picture, square_m)
            except LanekeepError as error:
                tell(str(error))
                continue
            forward_m = self._length_m("From the rear axle to the lens", self.profile.rig(None).camera.forward_m)
            self.change(camera=found | {"forward_m": forward_m}, camera_known="measured")
            tell(f"The camera is {self.profile.rig(None).camera.describe()}.")
            return

    @property
    def _slow_duty(self) -> float:
        return self.profile.picar.min_duty + SLOW * (1 - self.profile.picar.min_duty)

    def _put(self, place: str) -> Motors:
        if self._motors is None:
            raise LanekeepError(f"the board {self.profile.picar.board!r} has no motors here; use --only camera")
        if place != self._place:
            self._ask(f"Put the car {place}, and press Enter")
            self._place = place
        return self._motors

    def _choice(self, question: str, *choices: str) -> str:
        while True:
            answer = self._ask(f"{question} ({', '.join(choices)})")
            if answer and (meant := [choice for choice in choices if choice.startswith(answer)]):
                return meant[0]

    def _length_m(self, question: str, default_m: float | None) -> float:
        while True:
            answer = self._ask(f"{question}, in cm{f' [{default_m * 100:g}]' if default_m else ''}")
            if default_m and not answer:
                return default_m
            number = answer.rstrip("cm ")
            unit_m = {"": 0.01, "cm": 0.01, "mm": 0.001, "m": 1.0}.get(answer[len(number) :].strip(), math.nan)
            try:
                length_m = round(float(number.replace(",", ".")) * unit_m, 4)
            except ValueError:
                continue
            if 0.01 <= length_m <= 10:
                return length_m
