question: Does blind mirroring cost the car its side of the road?
scoring: {maps: [country, town], km: 1.5, returns: 5}
base:
  rounds: 1
  frames: 4000
  every: 4
  method: default
  training: {steps: 1000, turn_weight: 0, augmentation: {viewpoint: 0, narrow_view: 0}}
variants:
  sided: {}
  blind: {training: {augmentation: {mirror_into: same}}}
