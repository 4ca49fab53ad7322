"""The adapter to the carla-ros-bridge. Nothing else imports carla_msgs."""
