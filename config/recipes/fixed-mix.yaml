# His June 2026 set-up: a fixed mix, blind mirroring and label noise. Collect its recoveries with --method drunk-soft.
format: 1
preprocessing: {width: 200, height: 66, colour: rgb}
network:
  channels: [24, 36, 48, 64, 64]
  dense: [100, 50, 10]
  heads: false
sampling:
  frames: 62000
  composition: {straight: 0.45, recovery: 0.25, turns: 0.3}
augmentation:
  {mirror: 0.5, mirror_into: same, label_noise: 0.1,
   viewpoint: 0, brightness: 0, colour: 0, shadow: 0, blur: 0, masking: 0, narrow_view: 0}
loss: mse
schedule: constant
weight_decay: 0
learning_rate: 0.0001
epochs: 30
turn_weight: 0
