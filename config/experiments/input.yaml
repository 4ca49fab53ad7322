question: Is a road mask a better input than RGB?
scoring: {maps: [country, town], km: 1.5, returns: 5}
base:
  rounds: 1
  frames: 4000
  every: 4
  method: default
  training: {steps: 1000, turn_weight: 0, augmentation: {viewpoint: 0, narrow_view: 0}}
variants:
  rgb: {}
  mask: {training: {preprocessing: {colour: mask}}}
