# The expert takes over when it would steer beyond 0.7 of full lock, and only those frames are added.
arbiter:
  takeover: steering
  takeover_lock: 0.7
  disturbance_lock: 0
  restart_every_m: 0
keep: takeovers
