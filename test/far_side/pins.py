"""A pin for gpiozero's mock factory, whose level the emulated car can see."""

from gpiozero.pins.mock import MockPin
from wires import wires


class WiredPin(MockPin):
    def _set_function(self, value):
        super()._set_function(value)
        wires().pins_driven[int(self.info.name[4:])] |= value == "output"

    def _set_state(self, value):
        super()._set_state(value)
        state, number = wires(), int(self.info.name[4:])
        state.pins[number] = bool(value)
        if number == 5 and not value:  # the Robot HAT's reset line
            state.words[:] = [0] * 256
