question: Should a second round go on from the first model, or start anew?
scoring: {maps: [country, town], km: 1.5, returns: 5}
base:
  rounds: 1
  frames: 4000
  every: 4
  method: default
  training: {steps: 1000, turn_weight: 0, augmentation: {viewpoint: 0, narrow_view: 0}}
variants:
  fine-tuned: {rounds: 2, frames: 2000, training: {steps: 500}}
  anew: {rounds: 2, frames: 2000, training: {steps: 500}, anew: true}
