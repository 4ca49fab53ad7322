# The built-in simulator's PiCar, for the map `tape`. A file given with --vehicle needs only the lines that it changes.
format: 1

car:
  wheelbase_m: 0.135
  track_m: 0.1
  lock_deg: 30.0
  cruise_mps: 0.3
  lateral_mps2: 0.15
  accel_mps2: 0.8
  brake_mps2: 2.0

# What is mounted where there is no model to say.
default_camera: {fov_deg: 95.0, forward_m: 0.15, up_m: 0.11, pitch_deg: 20.0}

arbiter:
  stabilization_s: 0.15
  takeover_offset_m: 0.065
  handback_offset_m: 0.025
  disturbance_lock: 0.8
  disturbance_offset_m: 0.085
  restart_every_m: 2.5

guard:
  top_speed_mps: 1.0

sim:
  delay_s: 0.1  # a USB camera, and a Pi
  steering_lag_s: 0.08
  steering_rate_dps: 200.0
  pitch_sway_deg: 1.5
