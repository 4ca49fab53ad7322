"""The two PWM chips, at register level. Every I2C error reaches the caller as OSError."""

import time
from collections.abc import Sequence
from typing import Protocol

from smbus2 import SMBus

Write = tuple[int, list[int]]  # a register, and the bytes from it on


class Chip(Protocol):
    address: int

    def configure(self, servos: Sequence[int], motors: Sequence[int], motor_hz: float) -> None: ...

    def pulse(self, channel: int, width_us: float) -> Write: ...

    def duty(self, channel: int, share: float) -> Write: ...

    def battery_v(self) -> float | None: ...


class Pca9685:
    ADDRESSES: tuple[int, ...] = (0x40,)
    MODE1, MODE2, CHANNELS, PRESCALE = 0x00, 0x01, 0x06, 0xFE
    RESTART, AUTO_INCREMENT, SLEEP, TOTEM_POLE, FULL_OFF = 0x80, 0x20, 0x10, 0x04, 0x10
    HZ, DIVIDER = 60, 101  # one frequency serves all channels. SunFounder's, so that its offsets in ticks still hold
    TICKS_PER_US = HZ * 4096 / 1e6

    def __init__(self, bus: SMBus, address: int) -> None:
        self._bus, self.address = bus, address

    def configure(self, servos: Sequence[int], motors: Sequence[int], motor_hz: float) -> None:
        read, write = self._bus.read_byte_data, self._bus.write_byte_data
        mode = read(self.address, self.MODE1) & ~self.RESTART
        if (mode, read(self.address, self.PRESCALE)) == (self.AUTO_INCREMENT, self.DIVIDER):
            return  # going through sleep again would twitch the servos
        write(self.address, self.MODE1, self.AUTO_INCREMENT | self.SLEEP)  # the prescaler is locked while it runs
        write(self.address, self.PRESCALE, self.DIVIDER)
        write(self.address, self.MODE2, self.TOTEM_POLE)
        write(self.address, self.MODE1, self.AUTO_INCREMENT)
        time.sleep(0.005)
        write(self.address, self.MODE1, self.AUTO_INCREMENT | self.RESTART)

    def pulse(self, channel: int, width_us: float) -> Write:
        return self._ticks(channel, int(width_us * self.TICKS_PER_US))

    def duty(self, channel: int, share: float) -> Write:
        # A stop is one byte, which works in whatever mode another program has left the chip.
        return self._ticks(channel, int(share * 4095)) if share else (self.CHANNELS + 4 * channel + 3, [self.FULL_OFF])

    def battery_v(self) -> None:
        return None

    def _ticks(self, channel: int, ticks: int) -> Write:
        return self.CHANNELS + 4 * channel, [0, 0, *ticks.to_bytes(2, "little")]


class RobotHat:
    ADDRESSES: tuple[int, ...] = (0x14, 0x15, 0x16)
    PULSES, PRESCALERS, PERIODS, BATTERY = 0x20, 0x40, 0x44, 0x13
    CLOCK_HZ, PERIOD, SERVO_HZ = 72e6, 4095, 50

    def __init__(self, bus: SMBus, address: int) -> None:
        self._bus, self.address = bus, address

    def configure(self, servos: Sequence[int], motors: Sequence[int], motor_hz: float) -> None:
        """Four channels share a timer."""
        rates = {channel // 4: motor_hz for channel in motors} | {channel // 4: self.SERVO_HZ for channel in servos}
        for timer, hz in rates.items():
            divisor = round(self.CLOCK_HZ / (self.PERIOD + 1) / hz)
            self._bus.write_i2c_block_data(self.address, *self._word(self.PERIODS + timer, self.PERIOD))
            self._bus.write_i2c_block_data(self.address, *self._word(self.PRESCALERS + timer, divisor - 1))

    def pulse(self, channel: int, width_us: float) -> Write:
        return self.duty(channel, width_us * self.SERVO_HZ / 1e6)

    def duty(self, channel: int, share: float) -> Write:
        return self._word(self.PULSES + channel, int(share * self.PERIOD))

    def battery_v(self) -> float:
        self._bus.write_i2c_block_data(self.address, *self._word(self.BATTERY, 0))
        high, low = self._bus.read_byte(self.address), self._bus.read_byte(self.address)
        return (256 * high + low) * 3.3 / 4095 * 3  # behind a divider of 3

    @staticmethod
    def _word(register: int, value: int) -> Write:
        return register, list(value.to_bytes(2, "big"))  # SMBus's own words go low byte first


CHIPS: dict[str, type[Pca9685] | type[RobotHat]] = {"picar-v": Pca9685, "hat-v4": RobotHat, "hat-v5": RobotHat}
