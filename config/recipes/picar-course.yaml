# A student group's PiCar network of about 270,000 parameters. Their report gives the kinds of layer and the training.
# The layers' sizes, the dropout rate and the input are ours.
format: 1
preprocessing: {width: 200, height: 66, colour: yuv, crop_top: 0.125}
network:
  channels: [24, 36, 48, 64, 64]
  kernels: [5, 5, 5, 3, 3]
  strides: [2, 2, 2, 1, 1]
  dense: [112, 64, 32, 10]
  activation: elu
  dense_activation: selu
  dropout: 0.2
  heads: false
augmentation: {mirror: 0, viewpoint: 0, brightness: 0, colour: 0, saturation: 0, contrast: 0, noise: 0, shadow: 0, blur: 0, masking: 0, narrow_view: 0}
loss: mse
optimiser: adamw
schedule: constant
weight_decay: 0
learning_rate: 0.001
epochs: 20
turn_weight: 0
