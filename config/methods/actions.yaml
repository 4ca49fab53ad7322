# A random one of some fixed manoeuvres replaces the steering. Its aftermath is marked as recovering.
arbiter:
  disturbance: actions
  disturbance_lock: 0.2
  disturbance_s: 1.0
  disturbance_gap_s: 6.0
  disturb_people: true
  restart_every_m: 0
