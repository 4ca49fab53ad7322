# PiCar-V and PiCar-S: a PCA9685 and a TB6612. The S has no camera servos, and loses nothing by these lines.
picar:
  steering: {channel: 0, lock_us: -450.0}  # servo angles 45 to 135
  pan: {channel: 1, us_per_deg: 10.0}
  tilt: {channel: 2, us_per_deg: -10.0, angle_deg: 20.0}
  left_motor: {channel: 4, pin: 17}
  right_motor: {channel: 5, pin: 27}

capture: {source: usb}
