# PiCar-X with a Robot HAT v5: two PWM channels for each motor. GPIO23 belongs to its charger, and is never driven.
car: {wheelbase_m: 0.095, track_m: 0.12}
camera: {fov_deg: 53.5, forward_m: 0.12, up_m: 0.11, pitch_deg: 15.0}

picar:
  reset_pin: 5
  motor_hz: 100.0
  steering: {channel: 2, lock_us: -333.3}  # 30 degrees each way
  pan: {channel: 0, us_per_deg: 11.11}
  tilt: {channel: 1, us_per_deg: 11.11, angle_deg: 15.0}
  left_motor: {channel: 12, back_channel: 13}
  right_motor: {channel: 14, back_channel: 15, reversed: true}

capture: {source: csi}
