question: Does DAgger beat cloning, and which kind?
scoring: {maps: [country, town], km: 1.5, returns: 5}
base:
  rounds: 1
  frames: 4000
  every: 4
  method: cloning
  training: {steps: 1000, turn_weight: 0, augmentation: {viewpoint: 0, narrow_view: 0}}
variants:
  cloning: {}
  weak: {method: weak, rounds: 2, frames: 2000, training: {steps: 500}}
  strong: {method: strong, rounds: 2, frames: 2000, training: {steps: 500}}
  drunk-soft: {method: drunk-soft}
  default: {method: default}
