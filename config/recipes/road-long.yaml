# The recipe `road` for hundreds of thousands of frames, as the shipped road model learns.
format: 1
preprocessing:
  crop_top: 0.467
augmentation:
  blur: 0.05
  narrow_view: 0.1
learning_rate: 0.0025
batch: 256
validation_share: 0.02
