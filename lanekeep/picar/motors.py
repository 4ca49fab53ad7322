"""The servos and motors of a PiCar. They cannot be had without their watchdog."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from smbus2 import SMBus

from lanekeep.driving.hardware import MAX_PULSE_US, MIN_PULSE_US, Hardware
from lanekeep.errors import LanekeepError, one_line
from lanekeep.picar.boards import find_chip, open_bus
from lanekeep.picar.chips import Chip, Write
from lanekeep.picar.watchdog import BEAT_S, Watchdog, send_all


def _stop_writes(chip: Chip, hardware: Hardware) -> list[Write]:
    return [chip.duty(channel, 0.0) for channel in hardware.motor_channels]


def zero_motors(hardware: Hardware) -> None:
    """Whoever may be driving them."""
    with open_bus(hardware.bus) as bus:
        chip = find_chip(bus, hardware)
        send_all(bus, chip.address, _stop_writes(chip, hardware))


class Motors:
    def __init__(self, hardware: Hardware, bus: SMBus, chip: Chip, pins: dict[int, Any], watchdog: Watchdog) -> None:
        self.hardware, self.chip, self.watchdog = hardware, chip, watchdog
        self._bus, self._pins = bus, pins

    def prepare(self) -> None:
        """Also after a fault, when the chip may have lost power."""
        hardware = self.hardware
        aimed = [servo for servo in (hardware.pan, hardware.tilt) if servo.channel >= 0]
        self.stop()
        servos = [hardware.steering.channel, *(servo.channel for servo in aimed)]
        self.chip.configure(servos, hardware.motor_channels, hardware.motor_hz)
        for servo in aimed:
            self._pulse(servo.channel, servo.pulse_us)

    def steer(self, lock_fraction: float) -> None:
        self._pulse(self.hardware.steering.channel, self.hardware.steering.pulse_us(lock_fraction))

    def drive(self, left: float, right: float) -> None:
        for motor, duty in ((self.hardware.left_motor, left), (self.hardware.right_motor, right)):
            back = (duty < 0) != motor.reversed
            on, off = motor.channel, motor.back_channel
            if off >= 0:
                on, off = (off, on) if back else (on, off)
                self._send(self.chip.duty(off, 0.0))
            if duty and motor.pin >= 0 and self._pins[motor.pin].value != back:
                self._send(self.chip.duty(on, 0.0))
                self._pins[motor.pin].value = back
            self._send(self.chip.duty(on, abs(duty)))

    def stop(self) -> None:
        send_all(self._bus, self.chip.address, _stop_writes(self.chip, self.hardware))

    def run(self, left: float, right: float, seconds: float) -> None:
        """Drives for this long, and stops."""
        self.watchdog.beat()  # it has tripped while nobody drove
        time.sleep(2 * BEAT_S)
        self.watchdog.beat()
        end_s = time.monotonic() + seconds
        try:
            self.drive(left, right)
            while time.monotonic() < end_s:
                time.sleep(BEAT_S)
                if not self.watchdog.beat():
                    raise LanekeepError("the watchdog stopped the motors, since this program stalled")
        finally:
            self.stop()

    def _pulse(self, channel: int, width_us: float) -> None:
        self._send(self.chip.pulse(channel, min(max(width_us, MIN_PULSE_US), MAX_PULSE_US)))

    def _send(self, write: Write) -> None:
        self._bus.write_i2c_block_data(self.chip.address, *write)


@contextmanager
def open_motors(hardware: Hardware) -> Iterator[Motors]:
    """They are stopped at the start and at the end."""
    from gpiozero import DigitalOutputDevice, GPIOZeroError

    with ExitStack() as stack:
        bus = stack.enter_context(open_bus(hardware.bus))
        try:
            fcntl.flock(bus.fd or 0, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise LanekeepError("another lanekeep has the motors; is its service running?") from None
        used = {hardware.left_motor.pin, hardware.right_motor.pin, hardware.reset_pin} - {-1}
        try:
            pins = {pin: stack.enter_context(DigitalOutputDevice(pin)) for pin in used}
        except GPIOZeroError as error:
            raise LanekeepError(f"the GPIO pins cannot be used: {one_line(error)} Is lgpio installed?") from None
        if hardware.reset_pin >= 0:  # low since it was opened
            time.sleep(0.01)
            pins[hardware.reset_pin].on()
            time.sleep(0.21)
        chip = find_chip(bus, hardware)
        watchdog = Watchdog(hardware.bus, chip.address, _stop_writes(chip, hardware))
        stack.callback(watchdog.close)
        motors = Motors(hardware, bus, chip, pins, watchdog)
        stack.callback(motors.stop)
        motors.prepare()
        motors.steer(0.0)
        yield motors
