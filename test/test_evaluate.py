"""Grids, disturbances, intervals, replays, and the reports and videos that they leave."""

import math
import shutil
from html.parser import HTMLParser
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from roads import LANE_M, one_road, world_of
from running import lanekeep, refusal, scored
from test_scoring import replay as slide

from lanekeep import Dataset, Pilot
from lanekeep.data.dataset import write_dataset
from lanekeep.data.labelling import labels_of
from lanekeep.driving.geometry import Camera, Car, Pose
from lanekeep.driving.profile import Profile, load_profile
from lanekeep.driving.records import Command
from lanekeep.evaluation.closed_loop import Drive, examine
from lanekeep.evaluation.conditions import Condition, Pushes, Remount
from lanekeep.evaluation.confidence import count_interval
from lanekeep.evaluation.metrics import summarise
from lanekeep.evaluation.replay import replay
from lanekeep.evaluation.scenario import Scenario
from lanekeep.evaluation.trial import Trial
from lanekeep.files import shipped
from lanekeep.reports.overlay import path_in_view
from lanekeep.reports.verdict import verdict
from lanekeep.sim.maps import world_source


@pytest.mark.parametrize(("count", "ends"), [(0, (0, 3.689)), (1, (0.0253, 5.572)), (10, (4.795, 18.39))])
def test_a_counts_interval_is_poissons(count, ends):
    assert count_interval(count) == pytest.approx(ends, rel=2e-3)


def test_jerk_is_that_of_a_known_weave():
    car, speed, height, wave = Car(), 8.0, 0.3, math.tau / 40
    trial, x_m = Trial(world_of(one_road(1000.0)), Scenario(km=0.9), car), 0.0
    while not trial.done:
        x_m += speed * 0.05
        middle = Pose(x_m, height * (1 - math.cos(wave * x_m)) - LANE_M / 2, height * wave * math.sin(wave * x_m))
        trial.update(middle.moved(-car.wheelbase_m / 2), 0.05)
    score = summarise(trial.scorer.tally)
    assert score["jerk_rms_mps3"] == pytest.approx(height * (wave * speed) ** 3 / math.sqrt(2), rel=0.03)
    assert score["jerk_rms_mps3_ci95"] < 0.02
    assert score["km_between_departures_ci95"] == [pytest.approx(0.9 / 3.689, rel=0.01), None]


def test_recovery_time_ends_when_the_car_is_last_outside_40_cm():
    score, _ = slide(lambda station: 2.0 * max(1 - station / 20, 0), offset_m=2.0)
    assert score["recovery_s"] == pytest.approx(16 / 8, abs=0.06)


def test_every_combination_of_starts_is_driven():
    grid = "--start-offset", "-1,1", "--start-heading", "-10,0,10", "--speed", "20km/h"
    score = scored("evaluate", "expert", "--map", "country:1", "--km", 0.06, *grid)
    assert (score["recoveries"], score["returns"], len(score["conditions"])) == (6, 6, 6)
    times = {each["condition"]: each["recovery_s"] for each in score["conditions"]}
    assert times["+1 m, +10 deg, 20 km/h"] > times["+1 m, -10 deg, 20 km/h"] > 0
    assert score["speed_mean_mps"] < 20 / 3.6


def test_a_row_names_the_speed_that_was_driven():
    limited = '<type s="0" type="town"><speed max="25" unit="km/h"/></type><planView>'
    Path("road.xodr").write_text(one_road(1000.0).replace("<planView>", limited))
    score = scored("evaluate", "expert", "--map", "road.xodr", "--km", 0.45, "--speed", "20km/h,50km/h")
    assert [each["condition"] for each in score["conditions"]] == ["20 km/h", "25 km/h (50 asked)"]
    assert score["offset_abs_mean_m_ci95"] is score["km_between_departures_ci95"][0] is None  # one road, twice
    assert "reached only 25 km/h" in lanekeep("evaluate", "expert", "--map", "road.xodr", "--km", 0.05, "--speed", 12)


def test_pushes_come_on_schedule_to_either_side_and_are_recoveries():
    Path("road.xodr").write_text(one_road(1000.0))
    pushed = Condition(pushes=Pushes.like("soft", Profile(), None))
    score, (logbook,) = examine(None, Scenario(map="road.xodr", km=0.4), Profile(), conditions=[pushed])
    offsets = np.array(logbook["trail"])[:, 2]
    assert (score["recoveries"], score["returns"], score["departures"]) == (5, 5, 0)
    assert min(offsets.max(), -offsets.min()) > 0.6
    assert score["offset_abs_mean_m"] < 0.02 < 0.1 < score["offset_abs_with_recoveries_m"]


def test_delay_and_a_moved_camera_reach_the_drive():
    conditions = [Condition(), Condition(delay_s=0.7), Condition(mount=Remount(pitch_deg=12))]
    score = examine(Pilot.load("road"), Scenario(map="country:1", km=0.15), Profile(), conditions=conditions).score
    usual, late, tilted = (each["offset_abs_mean_m"] for each in score["conditions"])
    assert min(late, tilted) > 1.5 * usual


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["--speed", "fast"], "speed_mps"), (["--mount", "roll=2"], "unknown key 'roll'"), (["--disturb", "x"], "soft")],
)
def test_a_wrong_condition_is_refused(options, cause):
    assert cause in refusal("evaluate", "expert", *options)


class Pulling(Pilot):
    """A model that always steers this much further left."""

    pull = 0.0

    def infer(self, *arguments):
        command = super().infer(*arguments)
        return command._replace(curvature=command.curvature + self.pull)


def written(path, rig, samples):
    with write_dataset(path) as writer:
        writer.use_rig(rig, "expert")
        for frame, labels in samples:
            writer.add(frame, **labels)
        writer.end_source("expert")
    return Dataset.open(path)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    drive = Drive(world_source("country:1")(0), Scenario(km=0.25), Profile(), None, "expert")
    samples = ((frame(), labels_of(moment)) for moment, frame in drive)
    return written(tmp_path_factory.mktemp("recorded") / "data", drive.rig, samples)


@pytest.fixture(scope="module")
def dagger_drive():
    """With pushes, takeovers, and restarts as far off as the oncoming lane."""
    profile = load_profile("sim")
    profile = profile.changed(arbiter=profile.arbiter.changed(restart_every_m=90))
    drive = Drive(world_source("country:1")(0), Scenario(km=0.4, seed=2), profile, None, "dagger")
    samples = [(frame(), labels_of(moment)) for moment, frame in drive]
    assert max(abs(labels["offset_m"]) for _, labels in samples) > 2
    return drive.rig, samples


@pytest.mark.parametrize("kept", ["every frame", "after the window", "no pose or lane"])
def test_a_replay_does_not_charge_the_model_with_what_a_dagger_drive_did(dagger_drive, kept):
    rig, samples = dagger_drive
    if kept == "after the window":
        samples = [(frame, labels) for frame, labels in samples if not labels["stabilizing"]]
    if kept == "no pose or lane":  # as on a real car
        unknown = dict.fromkeys(("x_m", "y_m", "yaw_rad", "offset_m", "heading_error_rad"), math.nan)
        samples = [(frame, labels | unknown) for frame, labels in samples]
    data, pilot = written(Path("data"), rig, samples), Pulling.load("road")
    score = replay(pilot, data).score
    assert (score["departures"], score["autonomy"]) == (0, 1)
    assert score["offset_abs_mean_m"] < 0.15 and score["km"] > 0.05
    assert any("frames are left out" in note for note in score["notes"])
    pilot.pull = 0.3
    assert replay(pilot, data).score["departures"] > 3


def test_a_replay_counts_interventions_as_a_drive_does(recorded):
    class Straight(Pilot):
        def infer(self, *_):
            return Command(0.0, 8.0)

    # Both cars go straight on, 0.9 m apart, and for 8 s of 20 the lane lies 1.2 m further right.
    offsets = [-0.9] * 100 + [0.3] * 160 + [-0.9] * 141
    rows = ({"time_s": i / 20, "curvature": 0.0, "speed_mps": 8.0, "offset_m": m} for i, m in enumerate(offsets))
    data = written(Path("data"), recorded.info.rig, ((recorded.frame(0), row) for row in rows))
    score = replay(Straight.load("road"), data).score
    assert (score["departures"], score["autonomy"]) == (0, pytest.approx(1 - 8 / 20))


@pytest.mark.parametrize("pull", [0.02, -0.02])
def test_a_replay_finds_the_offset_that_a_real_drive_has(recorded, pull):
    pilot = Pulling.load("road")
    pilot.pull = pull
    driven = examine(pilot, Scenario(map="country:1", km=0.25), Profile()).score
    assert driven["offset_mean_m"] * np.sign(pull) > 0.15
    assert replay(pilot, recorded).score["offset_mean_m"] == pytest.approx(driven["offset_mean_m"], abs=0.06)
    assert f"m {'left' if pull > 0 else 'right'} of centre" in verdict(driven)


def test_a_replay_of_a_model_that_cannot_steer_departs(recorded):
    pilot = Pulling.load("road")
    pilot.pull = 1.0
    assert replay(pilot, recorded).score["departures"] > 10
    assert scored("evaluate", "road", "--dataset", recorded.path, "--replay")["departures"] == 0


@pytest.mark.parametrize(("offset_m", "words"), [(-0.4, "cuts right turns"), (0.4, "runs wide in right turns")])
def test_the_verdict_names_what_goes_wrong_in_turns(offset_m, words):
    score, _ = slide(lambda _: 0.0)
    assert "keeps its lane" in verdict(score)
    assert verdict(score | {"right": {"offset_mean_m": offset_m}}).endswith(f"it {words}.")


@given(st.floats(-0.28, 0.28))
def test_a_path_is_drawn_on_the_side_that_it_turns_to(curvature):
    path = path_in_view(Camera(), Car(), curvature)
    assert ((0.5 - path[:, 0]) * curvature >= -1e-9).all()
    assert (path[:, 1] > Camera().horizon_row / Camera().height).all()


class Elements(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.sources, self.text = [], [], ""
        self.feed(Path(page).read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_report_shows_each_departure_and_keeps_names_as_text():
    model = shutil.copy(shipped("models/road.onnx"), "<script>alert(1)&amp;.onnx")
    Path("<iframe>.xodr").write_text(one_road(400.0, '<arc curvature="0.02"/>'))
    options = "--map", "<iframe>.xodr", "--km", 0.1, "--delay", 1.5, "--against", "expert", "--html", "page.html"
    score, page = scored("evaluate", model, *options, "--video", "drive.mp4"), Elements("page.html")
    departures = score["departures"] + score["against"]["departures"]
    assert page.text.count("Departed to the") == departures > score["departures"] > 0
    assert model in page.text and "<iframe>.xodr" in page.text
    assert not {"script", "iframe"} & set(page.tags)
    assert len(page.sources) > score["departures"]
    assert all(source.startswith("data:image/jpeg") for source in page.sources)
    assert cv2.VideoCapture("drive.mp4").get(cv2.CAP_PROP_FRAME_COUNT) == round(score["seconds"] * 20)


def test_a_drive_leaves_its_report_and_a_video_with_the_paths():
    pytest.importorskip("rclpy")
    assert "Dashboard: http://127.0.0.1:" in lanekeep("drive", "sim", "--fast", "--seconds", 3, "--video", "drive.avi")
    assert "keeps its lane" in Elements("drive-sim.html").text
    video = cv2.VideoCapture("drive.avi")
    assert video.get(cv2.CAP_PROP_FRAME_COUNT) == 60
    blue, green, red = video.read()[1][-40].astype(int).T
    assert abs(np.flatnonzero((green > red + 80) & (green > blue)).mean() - 320) < 25
    assert "must end in" in refusal("drive", "sim", "--video", "drive.gif")
