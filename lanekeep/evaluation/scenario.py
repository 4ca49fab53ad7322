"""What to drive: where, from which pose, and for how long."""

from typing import Literal

from pydantic import Field

from lanekeep.evaluation.seeds import leg_seed
from lanekeep.settings import Settings


class Start(Settings):
    station_m: float = Field(0.0, ge=0, le=100_000, description="Distance along the route")
    place: Literal["lane", "divider", "oncoming"] = Field("lane", description="What offset_m is measured from")
    offset_m: float = Field(0.0, ge=-10, le=10, description="From the lane's centre; left is positive")
    heading_deg: float = Field(0.0, ge=-90, le=90, description="From the lane's direction; left is positive")
    speed_mps: float = Field(0.0, ge=0, le=70, description="Speed at the start")

    @property
    def off_centre(self) -> bool:
        return bool(self.offset_m or self.heading_deg) or self.place != "lane"


class Scenario(Settings):
    map: str = Field(
        "country",
        description="country, village, town, highway, motorway, tape (add :N for one layout), or an .xodr file",
    )
    route: Literal["random", "outer", "outer-clockwise"] = Field("random", description="Which way to go")
    side: Literal["map", "right", "left"] = Field("map", description="Traffic side; `map` is the map's own")
    seed: int = Field(0, ge=0, lt=2**53, description="Decides map, route, scenery, light and disturbances")
    seconds: float = Field(0.0, ge=0, description="End after this much simulated time; 0 is no such limit")
    km: float = Field(0.0, ge=0, le=100_000, description="End after this distance; 0 is no such limit")
    laps: int = Field(1, ge=1, le=100_000, description="End after these laps, where no other limit is given")
    start: Start = Start()

    def start_number(self, number: int, of: int, lap_m: float) -> "Scenario":
        """A circuit is the same for every seed, so its starts are spread around it."""
        station_m = self.start.station_m + lap_m * number / of * (self.route != "random")
        return self.changed(seed=leg_seed(self.seed, number), start=self.start.changed(station_m=station_m))
