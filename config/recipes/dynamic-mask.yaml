# The set-up of Carlos Velasquez: a road mask, 20 % recoveries, no peaks, and hard frames picked while training.
# Collect its recoveries with --method actions. The sizes of `peak` and `hard_share` are ours.
format: 1
preprocessing: {width: 200, height: 66, colour: mask, crop: road}
network:
  channels: [24, 36, 48, 64, 64]
  kernels: [5, 5, 5, 3, 3]
  strides: [2, 2, 2, 1, 1]
  dense: [100, 50, 10]
  heads: false
sampling:
  peak: 4
  composition: {nominal: 0.8, recovery: 0.2}
  hard_share: 0.5
augmentation: {mirror: 0, viewpoint: 0, brightness: 0, colour: 0, saturation: 0, contrast: 0, noise: 0, shadow: 0, blur: 0, masking: 0, narrow_view: 0}
loss: mse
optimiser: adamw
schedule: constant
weight_decay: 0
learning_rate: 0.0001
turn_weight: 0
