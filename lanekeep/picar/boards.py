"""Finds the car's board, and the profile that goes with it."""

import errno
from pathlib import Path

from smbus2 import SMBus

from lanekeep.driving.hardware import Board, Hardware
from lanekeep.driving.profile import Profile
from lanekeep.errors import LanekeepError
from lanekeep.picar.chips import CHIPS, Chip, Pca9685, RobotHat
from lanekeep.picar.saved import for_board, laid_over, read_calibration, stock_profile

DEVICE_TREE = Path("/proc/device-tree")
HAT_V5_UUID = "9daeea78-0000-076e-0032-582369ac3e02"
_NOBODY_THERE = (errno.ENXIO, getattr(errno, "EREMOTEIO", errno.ENXIO), errno.EIO)


def load_car_profile(own: Path | None = None, board: Board = "auto") -> Profile:
    """The kit's profile, with the car's saved calibration, and then with what the user's file changes."""
    return car_profile(Profile.load(own, "profile") if own else Profile(), board)


def car_profile(own: Profile, board: Board = "auto") -> Profile:
    """As `load_car_profile`, for changes that come from no file."""
    changes = laid_over(for_board(read_calibration(), board), own)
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
