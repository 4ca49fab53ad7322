# PiCar-X with a Robot HAT v4: one PWM channel and one direction pin for each motor. The motors face each other.
car: {wheelbase_m: 0.095, track_m: 0.12}
camera: {fov_deg: 53.5, forward_m: 0.12, up_m: 0.11, pitch_deg: 15.0}

picar:
  reset_pin: 5
  motor_hz: 1760.0
  steering: {channel: 2, lock_us: -333.3}  # 30 degrees each way
  pan: {channel: 0, us_per_deg: 11.11}
  tilt: {channel: 1, us_per_deg: 11.11, angle_deg: 15.0}
  left_motor: {channel: 13, pin: 23}
  right_motor: {channel: 12, pin: 24, reversed: true}

capture: {source: csi}
