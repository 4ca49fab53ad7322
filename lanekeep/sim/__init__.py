"""The built-in simulator: roads, scenery, the camera and the car."""
