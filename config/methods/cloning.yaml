# The expert drives undisturbed: behaviour cloning, and the "bubble" data of a mix.
arbiter:
  takeover: share
  expert_share: 1.0
  disturbance_lock: 0
  restart_every_m: 0
