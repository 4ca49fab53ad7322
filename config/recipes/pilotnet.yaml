# PilotNet as published in 2016: 252,219 parameters, YUV, and one output.
format: 1
preprocessing: {width: 200, height: 66, colour: yuv}
network:
  channels: [24, 36, 48, 64, 64]
  kernels: [5, 5, 5, 3, 3]
  strides: [2, 2, 2, 1, 1]
  dense: [100, 50, 10]
  heads: false
augmentation: {mirror: 0, viewpoint: 0.5, brightness: 0, colour: 0, saturation: 0, contrast: 0, noise: 0, shadow: 0, blur: 0, masking: 0, narrow_view: 0}
loss: mse
optimiser: adamw
schedule: constant
weight_decay: 0
learning_rate: 0.0001
turn_weight: 0
