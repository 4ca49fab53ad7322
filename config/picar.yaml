# A real model car. config/boards/ adds each kit's wiring, and `lanekeep calibrate` saves what it measures in a file of
# your own. docs/configuration.md lists every key.
format: 1

# SunFounder gives no figures for these, so they are estimates until they are calibrated.
car_known: nominal
car:
  wheelbase_m: 0.135
  track_m: 0.1
  lock_deg: 30.0
  cruise_mps: 0.25
  lateral_mps2: 0.15
  accel_mps2: 0.8
  brake_mps2: 2.0

camera_known: nominal
camera: {width: 320, height: 240, fov_deg: 95.0, forward_m: 0.15, up_m: 0.11, pitch_deg: 20.0}

arbiter:
  # A correction by gamepad lasts about half a second, and the road's 1.5 s would cut all of it.
  stabilization_s: 0.15
  takeover_offset_m: 0.08
  handback_offset_m: 0.04
  takeover_heading_deg: 35.0
  handback_heading_deg: 15.0
  disturbance_lock: 0.0

guard:
  start_armed: false
  latch_faults: true
  timeout_s: 0.2
  top_speed_mps: 0.5
  reverse_mps: 0.2

recorder:
  queue_mib: 16.0

gamepad:
  timeout_s: 0.2
