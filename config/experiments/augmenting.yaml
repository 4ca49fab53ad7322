question: Which augmentation cures a cloned model?
scoring: {maps: [country, town], km: 1.5, returns: 5}
base:
  rounds: 1
  frames: 4000
  every: 4
  method: cloning
  training: {steps: 1000, turn_weight: 0, augmentation: {viewpoint: 0, narrow_view: 0}}
variants:
  cloning: {}
  shift 0.002: {training: {augmentation: {shift: 0.5, shift_px: 50, shift_gain: 0.002}}}
  shift 0.003: {training: {augmentation: {shift: 0.5, shift_px: 50, shift_gain: 0.003}}}
  shift 0.004: {training: {augmentation: {shift: 0.5, shift_px: 50, shift_gain: 0.004}}}
  viewpoint: {training: {augmentation: {viewpoint: 0.5}}}
