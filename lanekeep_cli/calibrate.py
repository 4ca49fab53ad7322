from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from lanekeep.errors import LanekeepError
from lanekeep_cli import options as o


def calibrate(
    only: Annotated[
        list[str] | None,
        Option(metavar="STEP", help="steering, motors, dead-band, circle, speed or camera. May be repeated."),
    ] = None,
    start_from: Annotated[
        Path | None, Option("--from", metavar="FILE", help="SunFounder's calibration. Default: look for it, at first.")
    ] = None,
    sheet: Annotated[Path | None, Option(metavar="FILE.svg", help="Only write the sheet to print.")] = None,
    vehicle: Annotated[Path | None, Option(metavar="FILE", help="Save here, rather than where `drive` looks.")] = None,
    camera: o.Camera = None,
    board: o.Board = None,
) -> None:
    """On a PiCar: measure its steering, motors and camera, step by step."""
    from lanekeep.files import staged
    from lanekeep.picar.sheet import sheet_svg

    if sheet:
        with staged(sheet) as scratch:
            scratch.write_text(sheet_svg(), encoding="utf-8")
        return

    from lanekeep.driving.hardware import Hardware
    from lanekeep.picar import sunfounder
    from lanekeep.picar.boards import car_profile
    from lanekeep.picar.calibration import STEPS, Calibration
    from lanekeep.picar.chips import CHIPS
    from lanekeep.picar.motors import open_motors
    from lanekeep.picar.saved import calibration_path, for_board, read_calibration, stock_profile
    from lanekeep_nodes.picar.doctor import snapshot

    def ask(question: str) -> str:
        try:
            return input(f"{question}: ")
        except EOFError:
            raise LanekeepError("the input ended; the steps before this one are saved") from None

    steps, path = [step.lower() for step in only or STEPS], vehicle or calibration_path()
    if unknown := set(steps) - set(STEPS):
        raise LanekeepError(f"step {unknown.pop()!r} is not one of {', '.join(STEPS)}")
    wanted = Hardware.parse(o.given(board=board), "").board
    profile = car_profile(for_board(read_calibration(path), wanted), wanted)
    first_time = not (path.exists() or calibration_path().exists())
    size = profile.rig(None).camera
    with open_motors(profile.picar) if profile.picar.board in CHIPS else nullcontext() as motors:
        dialogue = Calibration(profile, path, motors, ask)
        if camera:
            dialogue.change(capture={"source": camera})
        if vendor := start_from or (sunfounder.find_file(profile.picar) if motors and first_time else None):
            dialogue.change(picar=sunfounder.read_file(vendor, stock_profile(profile.picar.board).picar))
            dialogue.save()
            print(f"Read SunFounder's calibration from {vendor}.")
        if motors:
            motors.prepare()
        for step in (step for step in STEPS if step in steps and (only or motors or step == "camera")):
            print(f"\n== {step}")
            if step == "camera":
                print("`lanekeep calibrate --sheet sheet.svg` writes the sheet, on any computer.")
                dialogue.camera(
                    partial(snapshot, dialogue.profile.capture.source, 2 * size.width, 2 * size.height), print
                )
            else:
                getattr(dialogue, step.replace("-", "_"))()
            dialogue.save()
    print(f"\nSaved in {path}.")
