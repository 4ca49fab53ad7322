"""The PiCar's hardware. Servo pulses and duties exist only here."""
