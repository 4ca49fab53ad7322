# Gaussian noise on the steering that is applied. The labels stay the expert's.
arbiter:
  noise_lock: 0.1
  disturbance_lock: 0
  disturb_people: true
  restart_every_m: 0
