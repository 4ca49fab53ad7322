# For tape tracks. Rooms differ more in colour than roads do, and the PiCar-X's lens is about half as wide as the V's.
format: 1

augmentation:
  colour: 0.2
  narrow_view: 0.25
  narrowest: 0.52
  least_coverage: 0.2
