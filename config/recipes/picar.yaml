# For tape tracks. A camera that looks steeply down has the bend in its top rows, so nothing is cropped. A real car is never
# quite symmetrical, so less is mirrored. The PiCar-X's lens is about half as wide as the V's.
format: 1
preprocessing:
  crop_top: 0.0
augmentation:
  mirror: 0.2
  viewpoint: 0.3
  shift_px: 20
  shift_gain: 0.005
  masking: 0.4
  narrow_view: 0.25
  narrowest: 0.52
  least_coverage: 0.2
turn_weight: 1.5
epochs: 40
