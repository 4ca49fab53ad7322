"""Where `dagger` and `sweep` collect and score. CARLA is reached as a user would, by `lanekeep drive carla`."""

import json
import math
import subprocess
import sys
from pathlib import Path
from typing import Any

from lanekeep.data.convert import convert
from lanekeep.data.dataset import Dataset, runs
from lanekeep.data.sources.source import ImportOptions
from lanekeep.driving.history import USUAL_STEP_S
from lanekeep.driving.pilot import Pilot
from lanekeep.driving.profile import Profile
from lanekeep.driving.records import Phase
from lanekeep.errors import LanekeepError
from lanekeep.evaluation.closed_loop import Advance
from lanekeep.evaluation.logbook import Result
from lanekeep.evaluation.scenario import Scenario
from lanekeep.experiments.ground import EPISODE_S, Ground, Order, Simulator
from lanekeep.files import scratch_folder


class Carla:
    name = "CARLA"

    def score(self, pilot: Pilot, scenario: Scenario, profile: Profile, advance: Advance, starts: int = 1) -> Result:
        words = "--model", pilot.name, "--km", scenario.km, "--starts", starts, "--start-in", scenario.start.place
        return Result(_drive(scenario, profile, *words), [])

    def collect(self, folder: Path, order: Order, advance: Advance) -> list[Dataset]:
        """Its frames are counted before the stabilization window cuts them."""
        towns = list(dict.fromkeys(order.maps))
        seconds = order.frames * order.every * USUAL_STEP_S / len(towns)
        starts, bags = math.ceil(seconds / EPISODE_S), [folder / f"bag-{i + 1}" for i in range(len(towns))]
        for town, bag in zip(towns, bags, strict=True):
            words = "--mode", "dagger", "--model", order.pilot.name if order.pilot else "none", "--weather", "random"
            scenario = order.scenario.changed(map=town, seed=order.scenario.seed % 2**32)
            _drive(scenario, order.profile, *words, "--record", bag, "--starts", starts, "--seconds", seconds / starts)
            advance(1 / len(towns))
        data = convert(bags, folder / "data", ImportOptions(spacing=(order.every - 0.5) * USUAL_STEP_S))
        if order.method.keep == "takeovers" and order.pilot:
            if (others := data.labels["phase"] != Phase.TAKEOVER).all():
                return []
            data.exclude(runs(others))
        return [data]


def _drive(scenario: Scenario, profile: Profile, *words: object) -> dict[str, Any]:
    with scratch_folder() as scratch:
        vehicle, score = scratch / "vehicle.yaml", scratch / "score.json"
        vehicle.write_text(profile.model_dump_json(), encoding="utf-8")
        where = "--town", scenario.map, "--route", scenario.route, "--side", scenario.side, "--seed", scenario.seed
        command: tuple[object, ...] = "drive", "carla", "--fast", "--vehicle", vehicle, "--json", score, *where, *words
        command += "--html", scratch / "report.html"
        with subprocess.Popen(
            [sys.executable, "-m", "lanekeep_cli", *map(str, command)],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as drive:
            try:
                lines = drive.communicate()[0].splitlines()
            finally:
                drive.terminate()  # which leaves the brake on, where a kill would not
        # A drive that ended early has its score, and a fault has none that counts.
        errors = [line for line in lines if line.startswith("error: ") and "the drive ended early" not in line]
        if errors or not score.exists():
            raise LanekeepError(f"in CARLA: {(errors or lines)[-1].removeprefix('error: ')}")
        return json.loads(score.read_bytes())


GROUNDS: dict[str, Ground] = {"sim": Simulator(), "carla": Carla()}
