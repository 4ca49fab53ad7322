question: Do the 1 s margin and balancing help?
scoring: {maps: [country, town], km: 1.5, returns: 5}
base:
  rounds: 1
  frames: 4000
  every: 4
  method: drunk-soft
  training: {steps: 1000, turn_weight: 0, augmentation: {viewpoint: 0, narrow_view: 0}}
variants:
  all frames: {}
  1 s margin: {training: {sampling: {spacing_s: 1}}}
  fixed mix: {training: {sampling: {composition: {straight: 0.45, recovery: 0.25, turns: 0.3}}}}
  dynamic: {training: {sampling: {peak: 4, hard_share: 0.5}}}
