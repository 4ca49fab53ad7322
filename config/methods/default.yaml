# The profile's own takeovers, weaves and restarts. In the built-in simulator, some samples are also drawn from poses
# that a driven car hardly reaches.
posed_share: 0.15
