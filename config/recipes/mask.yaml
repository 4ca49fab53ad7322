# For a segmentation camera: the road in white, with its painted lines left black.
format: 1

preprocessing:
  colour: mask_lines
