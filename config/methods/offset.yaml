# The model drives undisturbed, and the expert takes over when the car strays.
arbiter:
  takeover: offset
  disturbance_lock: 0
  restart_every_m: 0
