# CARLA, through the carla-ros-bridge. A file given with --vehicle needs only the lines that it changes.
# docs/configuration.md lists every key.
format: 1

# The bridge's vehicle_info gives the real wheelbase and track. This wheelbase only places the camera.
car:
  wheelbase_m: 3.0
  track_m: 1.67
  cruise_mps: 8.333  # 30 km/h

carla:
  blueprint: vehicle.tesla.model3
  timeout_s: 90.0  # loading a town can take a minute
  # For a running bridge whose camera is neither the stock one nor one that lanekeep spawned:
  # mount: {x_m: 2.0, z_m: 2.0, pitch_deg: 0.0}
