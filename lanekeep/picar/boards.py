"""Finds the car's board, and the profile that goes with it."""

import errno
import os
from pathlib import Path

from smbus2 import SMBus

from lanekeep.driving.hardware import Board, Hardware
from lanekeep.driving.profile import Profile, load_profile
from lanekeep.errors import LanekeepError
from lanekeep.files import shipped
from lanekeep.picar.chips import Chip, Pca9685, RobotHat

DEVICE_TREE = Path("/proc/device-tree")
HAT_V5_UUID = "9daeea78-0000-076e-0032-582369ac3e02"
CHIPS: dict[str, type[Pca9685] | type[RobotHat]] = {"picar-v": Pca9685, "hat-v4": RobotHat, "hat-v5": RobotHat}
_NOBODY_THERE = (errno.ENXIO, getattr(errno, "EREMOTEIO", errno.ENXIO), errno.EIO)


def calibration_path() -> Path:
    """A deployed version has its own, so that a roll-back also takes back the calibration."""
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    return Path(os.environ.get("LANEKEEP_CALIBRATION") or folder / "lanekeep" / "picar.yaml")


def stock_profile(board: Board) -> Profile:
    profile = load_profile("picar")
    if board in CHIPS:
        profile = Profile.load(shipped(f"config/boards/{board}.yaml"), "profile").over(profile)
    return profile.changed(picar=profile.picar.changed(board=board))


def load_car_profile(own: Path | None = None, board: Board = "auto", optional: bool = False) -> Profile:
    """The kit's, with what the user's file changes. Without `own`, that is what `calibrate` saved, if anything."""
    path = own or calibration_path()
    changes = Profile.load(path, "profile") if path.exists() or (own and not optional) else Profile()
    # The kit decides the camera too, so it counts even where its motors are left alone.
    kit = changes.picar.board if board not in CHIPS else board
    if board == "auto":
        board = kit = kit if kit != "auto" else detect(changes.picar.bus)
    profile = stock_profile(kit).customised(changes)
    if board in CHIPS:
        profile.picar.check()
    return profile.changed(picar=profile.picar.changed(board=board))


def open_bus(number: int) -> SMBus:
    try:
        return SMBus(number)
    except FileNotFoundError:
        raise LanekeepError(
            f"there is no /dev/i2c-{number}: on the car, put dtparam=i2c_arm=on in /boot/firmware/config.txt and reboot"
        ) from None
    except PermissionError:
        raise LanekeepError(f"/dev/i2c-{number} is not yours to use: join its group, and log in again") from None


def _answering(bus: SMBus, addresses: tuple[int, ...]) -> int | None:
    for address in addresses:
        try:
            bus.read_byte(address)
        except OSError as error:
            if error.errno not in _NOBODY_THERE:
                raise
        else:
            return address
    return None


def detect(bus_number: int) -> Board:
    with open_bus(bus_number) as bus:
        if _answering(bus, RobotHat.ADDRESSES):
            uuids = [file.read_text().strip("\0\n") for file in DEVICE_TREE.glob("*hat*/uuid")]
            return "hat-v5" if HAT_V5_UUID in uuids else "hat-v4"
        if _answering(bus, Pca9685.ADDRESSES):
            return "picar-v"
    raise LanekeepError(f"no PiCar board answers on /dev/i2c-{bus_number}: is it seated, and switched on?")


def find_chip(bus: SMBus, hardware: Hardware) -> Chip:
    if hardware.board not in CHIPS:
        raise LanekeepError(f"the board is {hardware.board!r}, and this needs one of {', '.join(CHIPS)}")
    kind = CHIPS[hardware.board]
    addresses = (hardware.address,) if hardware.address else kind.ADDRESSES
    if address := _answering(bus, addresses):
        return kind(bus, address)
    raise LanekeepError(
        f"no {hardware.board} answers at {' or '.join(map(hex, addresses))} on /dev/i2c-{hardware.bus}: "
        "is it seated, and switched on?"
    )
