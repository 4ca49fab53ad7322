"""What every vehicle needs to drive. Pure: no clock, no ROS, no torch."""
