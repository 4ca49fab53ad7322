"""Takes the place of smbus2: a PCA9685 or a Robot HAT answers, register by register, as its data sheet says."""

import errno
import os

from wires import PCA9685, wires

MODE1, PRESCALE, SLEEP, AUTO_INCREMENT, RESTART = 0x00, 0xFE, 0x10, 0x20, 0x80


class SMBus:
    def __init__(self, bus):
        self.fd = os.open(os.environ["FAR_SIDE"] if bus == 1 else f"/dev/i2c-{bus}-absent", os.O_RDWR)
        self._state, self._answer = wires(), []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self.fd)

    def _address(self, address):
        if self._state.failing_transfers > 0:
            self._state.failing_transfers -= 1
            raise OSError(errno.EREMOTEIO, "Remote I/O error")
        if address != self._state.address:
            raise OSError(errno.EREMOTEIO, "Remote I/O error")

    def read_byte(self, address):
        self._address(address)
        return self._answer.pop(0) if self._answer else 0

    def read_byte_data(self, address, register):
        self._address(address)
        return int(self._state.bytes[register])

    def write_byte_data(self, address, register, value):
        self.write_i2c_block_data(address, register, [value])

    def write_i2c_block_data(self, address, register, data):
        self._address(address)
        state = self._state
        if state.driver_fault:
            state.driver_fault = 0
            raise ZeroDivisionError("a fault in the driver")
        if state.chip == PCA9685:
            first, registers = register, bytearray(state.bytes)
            for value in bytes(data):
                if register != PRESCALE or registers[MODE1] & SLEEP:
                    registers[register] = value & ~RESTART if register == MODE1 else value
                register += bool(registers[MODE1] & AUTO_INCREMENT)
            state.bytes[first : first + len(data)] = registers[first : first + len(data)]  # at the transfer's end
        elif register == 0x13:
            self._answer = list(round(float(state.battery_v) / 3 / 3.3 * 4095).to_bytes(2, "big"))
        else:
            high, low = bytes(data)
            state.words[register] = 256 * high + low
