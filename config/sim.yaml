# The built-in simulator's road car. A file given with --vehicle needs only the lines that it changes.
# docs/configuration.md lists every key.
format: 1

car:
  wheelbase_m: 2.9
  track_m: 1.7
  lock_deg: 40.0
  cruise_mps: 8.333  # 30 km/h

# Without a `camera` section, the simulator mounts the camera that the model was trained for.

arbiter:
  stabilization_s: 1.5
  takeover_offset_m: 0.7
  handback_offset_m: 0.25
  disturbance_lock: 0.3

guard:
  top_speed_mps: 28.0  # just over 100 km/h

sim:
  rate_hz: 20.0
  delay_s: 0.05
  steering_lag_s: 0.1
