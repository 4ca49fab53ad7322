"""Named weathers. The bridge replaces all nine values at once, so each name gives them all."""

import random

from lanekeep.errors import LanekeepError

FIELDS = (
    "cloudiness",
    "precipitation",
    "precipitation_deposits",
    "wind_intensity",
    "fog_density",
    "fog_distance",
    "wetness",
    "sun_azimuth_angle",
    "sun_altitude_angle",
)
WEATHERS = {
    "clear": (5, 0, 0, 10, 0, 0, 0, 120, 60),
    "cloudy": (80, 0, 0, 10, 2, 0, 0, 120, 50),
    "wet": (30, 0, 50, 10, 2, 0, 60, 200, 45),
    "rain": (90, 60, 60, 50, 4, 0, 80, 200, 45),
    "fog": (60, 0, 0, 5, 35, 10, 10, 120, 35),
    "sunset": (15, 0, 0, 10, 2, 0, 0, 270, 12),
}
KEEP, RANDOM = "keep", "random"


def weather_names(text: str) -> list[str]:
    names = text.lower().replace(",", " ").replace(";", " ").split()
    known = [*WEATHERS, RANDOM, KEEP]
    if not names or not set(names) <= set(known):
        raise LanekeepError(f"weather {text!r} must be one or more of {', '.join(known)}")
    return names


def weather_values(name: str, rng: random.Random) -> dict[str, float] | None:
    """None leaves the server's weather alone."""
    if name == KEEP:
        return None
    values = dict(
        zip(FIELDS, map(float, WEATHERS[rng.choice(list(WEATHERS)) if name == RANDOM else name]), strict=True)
    )
    if name == RANDOM:
        values |= {"sun_azimuth_angle": rng.uniform(0, 360), "sun_altitude_angle": rng.uniform(12, 80)}
    return values
