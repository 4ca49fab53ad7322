# For many generated tape tracks, as the shipped PiCar model learns. The simulated car is symmetrical.
format: 1
preprocessing:
  crop_top: 0.0
augmentation:
  viewpoint: 0.3
  saturation: 0.7
  contrast: 0.45
  masking: 0.1
  narrow_view: 0.4
  narrowest: 0.52
  widest: 0.7  # around the PiCar-X's lens, which is the hardest to drive by
  least_coverage: 0.2
turn_weight: 1.5
batch: 128
