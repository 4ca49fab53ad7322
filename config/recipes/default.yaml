# A recipe needs only the lines that differ from these. docs/configuration.md lists every key.
format: 1

preprocessing:
  crop_top: 0.35
  colour: rgb

augmentation:
  mirror: 0.5

epochs: 30
batch: 64
