"""Each finding, with its fault planted in data that has none."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from bags import frame_messages, write_bag
from logs import converted, simulated_drive, snapshot, write_log
from running import lanekeep, refusal, scored

from lanekeep import Dataset, Pilot
from lanekeep.audit.evidence import Evidence
from lanekeep.audit.summary import summarise
from lanekeep.data.dataset import write_dataset
from lanekeep.data.labelling import cut_cause, labels_of
from lanekeep.driving.profile import load_profile
from lanekeep.evaluation import open_loop
from lanekeep.evaluation.closed_loop import Drive
from lanekeep.evaluation.scenario import Scenario
from lanekeep.sim.maps import world_source
from lanekeep.training.recipe import Recipe
from lanekeep.training.samples import Samples


def findings(dataset):
    return {found["kind"]: found for found in summarise(Evidence(dataset))["findings"]}


@cache
def clean():
    """The same road and its mirror image."""
    frames, left = simulated_drive()
    return np.concatenate([frames, frames[:, :, ::-1]]), np.concatenate([left, -left])


def planted(frames=None, left=None, times=None, **options):
    frames, left = (ours if given is None else given for given, ours in zip((frames, left), clean(), strict=True))
    return converted(write_log("log", frames, -left, times=times), **options)


def collected(mode, seconds=50):
    profile = load_profile("sim")
    drive = Drive(world_source("country")(1), Scenario(seed=1, seconds=seconds), profile, None, mode)
    with write_dataset(Path(mode)) as writer:
        writer.use_rig(drive.rig, mode)
        for moment, frame in drive:
            if not cut_cause(moment, profile.car):
                writer.add(frame(), **labels_of(moment))
        writer.end_source(mode)
    return Dataset.open(mode)


def test_clean_data_raises_nothing():
    assert findings(planted()) == findings(collected("dagger")) == {}


def test_the_imbalance_of_a_real_picar_set_is_found(data):
    summary = scored("inspect", converted(data / "picar_human").path)
    assert [found["kind"] for found in summary["findings"]] == ["imbalance"]
    assert (summary["frames"], round(summary["left_share"], 2), round(summary["right_share"], 2)) == (2400, 0.47, 0.14)


def test_imbalance():
    frames, left = clean()
    kept = left > -0.1
    assert "left turns outnumber right" in findings(planted(frames[kept], left[kept]))["imbalance"]["problem"]


def test_a_peak_at_zero():
    left = clean()[1]
    assert set(findings(planted(left=left * (np.abs(left) > np.percentile(np.abs(left), 70))))) == {"zero_peak"}


def test_no_recovery_data():
    assert "no_recovery" in findings(collected("expert", 10))


def test_a_wrong_sign_and_its_fix():
    found = findings(planted(left=-clean()[1], positive="right"))
    assert set(found) == {"wrong_sign"}
    assert "--positive left" in found["wrong_sign"]["fix"]
    assert findings(converted("log", positive="left")) == {}


@pytest.mark.parametrize("frames_late", [10, -14])
def test_labels_out_of_step_and_their_fix(frames_late):
    found = findings(planted(left=np.roll(clean()[1], frames_late)))
    assert set(found) == {"label_lag"}
    lag_s = float(found["label_lag"]["fix"].split("--lag ")[1].split()[0])
    assert lag_s == pytest.approx(frames_late / 20, abs=0.15)
    assert findings(converted("log", lag=lag_s, fps=20)) == {}


def test_transient_frames_after_an_intervention():
    write_bag(Path("bag"), [message for number in range(100) for message in frame_messages(number, takeover_at=20)])
    assert "transient" not in findings(converted("bag"))
    assert findings(converted("bag", stabilization=0))["transient"]["stretches"] == ((20, 49),)


def noisy(frame, count):
    return np.clip(frame + np.random.default_rng(0).normal(0, 2, (count, *frame.shape)), 0, 255)


@pytest.mark.parametrize(
    ("kind", "spoil", "stretch"),
    [
        ("frozen", lambda frames: frames[99], (100, 129)),
        ("dark", lambda frames: frames[100:130] // 16, (100, 129)),
        ("duplicate", lambda frames: frames[40:70], (100, 129)),
        ("standstill", lambda frames: noisy(frames[100], 30), (100, 129)),
    ],
)
def test_bad_frames_are_found_and_can_be_excluded_without_deleting_anything(kind, spoil, stretch):
    frames = clean()[0].copy()
    frames[100:130] = spoil(frames)
    dataset = planted(frames)
    assert {name: found["stretches"] for name, found in findings(dataset).items()} == {kind: (stretch,)}
    lanekeep("exclude", dataset.path, "--finding", kind)
    dataset = Dataset.open(dataset.path)
    assert (findings(dataset), len(dataset)) == ({}, len(frames))
    assert not set(np.concatenate(Samples([dataset], Recipe()).split(0))) & set(range(100, 130))


def test_dropped_frames_but_not_late_ones():
    frames, left = clean()
    times, rng = np.arange(len(left)) / 20, np.random.default_rng(0)
    assert "dropped" not in findings(planted(times=times + 0.04 * (np.arange(len(left)) % 7 == 3)))
    kept = rng.random(len(left)) > 0.1
    assert set(findings(planted(frames[kept], left[kept], times[kept]))) == {"dropped"}


def test_an_exclusion_can_be_undone_and_a_wrong_one_changes_nothing():
    path = planted(*(part[:30] for part in clean())).path
    before = {file: content for file, (content, _) in snapshot(path).items()}
    assert "12 of 30 frames are excluded. 5-15 20" in lanekeep("exclude", path, "5-10,9-15", 20)
    assert "no stretch 25-30" in refusal("exclude", path, "0-1", "25-30")
    assert scored("inspect", path)["frames"] == 18
    lanekeep("exclude", path, "--undo")
    assert {file: content for file, (content, _) in snapshot(path).items()} == before


def test_a_name_with_markup_stays_text_and_the_page_loads_nothing():
    write_log("<script>x", *(part[:30] for part in clean()))
    lanekeep("inspect", "<script>x", "--html", "page.html")
    page = Path("page.html").read_text()
    assert "&lt;script&gt;x" in page
    assert "<script" not in page
    assert page.count("src=") == page.count('src="data:') > 0


def test_inspect_takes_a_model():
    assert scored("inspect", "road")["rig"]["camera"]["width"] == 160


def test_open_loop_error_is_given_for_each_kind_of_turn_beside_a_constants():
    frames, pilot = clean()[0][::4], Pilot.load("road")
    own = pilot.info.rig.car.lock_fractions(np.array([pilot.step(frame).curvature for frame in frames]))
    left = own + 0.4 * (np.arange(len(own)) % 50 == 7) - 0.5 * (np.arange(len(own)) == 120)
    score = scored("evaluate", "road", "--dataset", planted(frames, left).path)
    errors = np.abs(left - own)
    assert score["steer_mae"] == pytest.approx(errors.mean(), abs=1e-4)
    assert score["steer_mae_left"] == pytest.approx(errors[left > 0.2].mean(), abs=1e-4)
    assert score["steer_mae_right"] == pytest.approx(errors[left < -0.2].mean(), abs=1e-4)
    assert score["constant_mae"] == pytest.approx(np.abs(left - np.median(left)).mean(), abs=1e-4)
    assert score["worst"][0]["frame"] == 120
    assert "frame 120" in next(Path().glob("road-on-*.html")).read_text()

    Path("log/log.csv").write_text("file,angle\n" + "\n".join(f"{n}.bmp,{90 - 45 * f}" for n, f in enumerate(left)))
    (in_degrees,) = open_loop.evaluate(pilot, converted("log", unit="servo"))["source_units"]
    assert in_degrees["mse"] == pytest.approx(np.mean((45 * errors) ** 2), rel=1e-3)
    assert json.dumps(in_degrees, allow_nan=False)
