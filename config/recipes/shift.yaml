# The April 2026 set-up of Armando Mateus: frames 1 s apart, shifted sideways. He also tried gains of 0.003 and 0.004.
format: 1
preprocessing: {width: 200, height: 66, colour: rgb}
network:
  channels: [24, 36, 48, 64, 64]
  kernels: [5, 5, 5, 3, 3]
  strides: [2, 2, 2, 1, 1]
  dense: [100, 50, 10]
  heads: false
sampling: {spacing_s: 1.0}
augmentation: {mirror: 0, shift: 0.5, shift_px: 50, shift_gain: 0.002, viewpoint: 0, brightness: 0, colour: 0, saturation: 0, contrast: 0, noise: 0, shadow: 0, blur: 0, masking: 0, narrow_view: 0}
loss: mse
optimiser: adamw
schedule: constant
weight_decay: 0
learning_rate: 0.0001
epochs: 20
turn_weight: 0
