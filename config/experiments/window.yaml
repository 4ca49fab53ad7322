question: Does the stabilization window help?
scoring: {maps: [country, town], km: 1.5, returns: 5}
base:
  rounds: 1
  frames: 4000
  every: 4
  method: drunk-soft
  training: {steps: 1000, turn_weight: 0, augmentation: {viewpoint: 0, narrow_view: 0}}
variants:
  1.5 s: {}
  0 s: {arbiter: {stabilization_s: 0}}
