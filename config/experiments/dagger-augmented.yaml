question: Does augmentation add to DAgger?
scoring: {maps: [country, town], km: 1.5, returns: 5}
base:
  rounds: 1
  frames: 4000
  every: 4
  method: drunk-soft
  training: {steps: 1000, turn_weight: 0, augmentation: {viewpoint: 0, narrow_view: 0}}
variants:
  drunk-soft: {}
  drunk-soft + shift: {training: {augmentation: {shift: 0.5, shift_px: 50, shift_gain: 0.004}}}
  default: {method: default}
  default + viewpoint: {method: default, training: {turn_weight: 4, augmentation: {viewpoint: 0.5}}}
