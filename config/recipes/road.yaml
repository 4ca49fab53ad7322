# For lanekeep's own road camera, whose horizon is near the middle. These rows need no resizing.
format: 1
preprocessing:
  crop_top: 0.467
augmentation:
  blur: 0.05
  narrow_view: 0.1
learning_rate: 0.002
batch: 128
