# The profile's own takeovers, weaves and restarts. The built-in simulator draws most samples from chosen poses instead,
# which is several times faster than driving to them.
posed_share: 0.9
