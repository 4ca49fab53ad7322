# A push of 0.3 of full lock for 1 s, which is cut short only at the profile's disturbance_offset_m.
arbiter:
  disturbance: drunk
  disturbance_lock: 0.3
  disturbance_s: 1.0
  disturbance_gap_s: 6.0
  disturb_people: true
  restart_every_m: 0
