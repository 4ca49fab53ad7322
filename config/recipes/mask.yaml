# For a segmentation camera: the road in white, with its painted lines left black.
format: 1

preprocessing:
  crop_top: 0.467
  colour: mask_lines
learning_rate: 0.002
batch: 128
