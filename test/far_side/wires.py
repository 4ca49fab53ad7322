"""What is on the far side of a Pi's header and ribbon, in a file, so that it outlasts every process."""

import ctypes as c
import mmap
import os

PCA9685, ROBOT_HAT = 1, 2


class Wires(c.Structure):
    _fields_ = [
        ("chip", c.c_uint8),
        ("address", c.c_uint8),
        ("bytes", c.c_uint8 * 256),  # a PCA9685's registers
        ("words", c.c_uint16 * 256),  # a Robot HAT's
        ("battery_v", c.c_float),
        ("failing_transfers", c.c_int64),  # this many of the next ones
        ("driver_fault", c.c_bool),  # the next write raises something that is no I2C error
        ("pins", c.c_bool * 28),
        ("pins_driven", c.c_bool * 28),
        ("camera_unplugged", c.c_bool),
        ("frames", c.c_int64),
        ("taken_s", c.c_double * 2),
        ("bgr", c.c_uint8 * 3 * 320 * 240 * 2),  # one is read while the other is drawn
    ]


def wires(path=None):
    file = os.open(path or os.environ["FAR_SIDE"], os.O_RDWR | os.O_CREAT)
    os.ftruncate(file, c.sizeof(Wires))
    mapped = mmap.mmap(file, 0)
    os.close(file)
    return Wires.from_buffer(mapped)
