"""What driving in CARLA needs beyond topics. Its signs and units exist only here and in the adapter."""
