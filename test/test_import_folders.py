"""Folders that hold several sources, tubs after a power cut, and what a dataset says of where it came from."""

import json
import os
import shutil
import tracemalloc
import uuid
from pathlib import Path

import numpy as np
import pytest
from bags import frame_messages, write_bag
from logs import contents, converted, left_shares, notes, save, simulated_drive, write_log
from running import refusal, scored

from lanekeep import LanekeepError
from lanekeep.data.playback import playback
from lanekeep.driving.geometry import Camera, Car
from lanekeep.driving.profile import Rig


def tub(folder, frames=range(3), to_the_right=None, deleted=()):
    records = []
    for n, frame in enumerate(frames):
        save(f"{folder}/images/{n}_cam.bmp", frame)
        angle = n / 10 if to_the_right is None else float(to_the_right[n])
        fields = {"_index": n, "_timestamp_ms": 1000 + 50 * n, "cam/image_array": f"{n}_cam.bmp", "user/angle": angle}
        records.append(json.dumps(fields | {"pilot/angle": -angle}) + "\n")
    Path(folder, "catalog_0.catalog").write_text("".join(records))
    last = {"paths": ["catalog_0.catalog"], "current_index": len(records), "deleted_indexes": list(deleted)}
    Path(folder, "manifest.json").write_text(f"[]\n[]\n{{}}\n{{}}\n{json.dumps(last)}\n")
    return folder


def numbers(dataset):
    return [number for number, _ in contents(dataset)]


def grey(number):
    return np.full((48, 64, 3), 10 * number, np.uint8)


def test_sources_of_every_kind_are_found_at_any_depth_and_inside_each_other():
    tub("all", [0])
    tub("all/tub_2", [1])
    tub("all/x/2024/may/wet/tub", [2])
    write_log("all/tub_2/log", [grey(3)], [0.1])
    save("all/frames/7_90_50.png", 4)
    Path("all/x/again").symlink_to("..")
    assert sorted(numbers(converted("all"))) == [0, 1, 2, 3, 4]
    assert numbers(converted("all/manifest.json")) == [0]
    assert sorted(numbers(converted("all", "all/tub_2"))) == [0, 1, 2, 3, 4]


def test_what_is_skipped_is_named_and_nothing_is_read_twice():
    tub("all/tub")
    Path("all/tub/export.csv").write_text("image,steer\nimages/0_cam.bmp,0\nimages/1_cam.bmp,0.1\n")
    Path("all/tub/telemetry.csv").write_text("time,steer\n1,0\n2,0.1\n")
    Path("all/tub/catalog_7.catalog").write_text("{}")
    Path("all/more.zip").touch()
    save("all/photos/a.png", 9)
    save("all/z/a_1_90.png", 3)
    Path("all/z/log.csv").write_text("image,steer\na_1_90.png,0.5")
    dataset = converted("all")
    assert contents(dataset) == [(0, 0), (1, -0.1), (2, -0.2), (3, -0.5)]
    for name in ("all/tub/export.csv", "all/tub/telemetry.csv", "catalog_7.catalog", "all/more.zip", "all/photos"):
        assert name in notes(dataset)
    assert "images:" not in notes(dataset)


@pytest.mark.parametrize(
    ("spoil", "kept"),
    [
        (lambda text: "", [0, 1, 2, 3]),
        (lambda text: "\0" * len(text), [0, 1, 2, 3]),
        (lambda text: text[:8], [0, 1, 2, 3]),
        (lambda text: text[:-3], [0, 2, 3]),  # the 2 may be the start of 25
        (lambda text: None, [0, 1, 2, 3]),
    ],
)
def test_a_tub_whose_manifest_is_lost_is_read_and_says_so(spoil, kept):
    manifest = Path(tub("tub", range(4), deleted=[1, 2]), "manifest.json")
    stale = {"_index": 0, "_timestamp_ms": 5, "cam/image_array": "0_cam.bmp", "user/angle": 0.9}
    Path("tub/catalog_1.catalog").write_text(json.dumps(stale))
    text = spoil(manifest.read_text())
    manifest.unlink() if text is None else manifest.write_text(text)
    dataset = converted("tub")
    assert contents(dataset) == [(n, -n / 10) for n in kept]
    assert "manifest.json is missing or damaged" in notes(dataset)


@pytest.mark.parametrize("name", ["catalog_0.catalog", "manifest.json"])
def test_a_tail_of_zeros_is_not_read_into_memory(name):
    os.truncate(Path(tub("tub", deleted=[1]), name), 2**28)
    tracemalloc.start()
    try:
        assert numbers(converted("tub")) == [0, 2]
        assert tracemalloc.get_traced_memory()[1] < 2**25
    finally:
        tracemalloc.stop()


def test_a_tubs_other_steering_can_be_chosen():
    assert contents(converted(tub("tub"), steer_column="pilot/angle")) == [(0, 0), (1, 0.1), (2, 0.2)]
    with pytest.raises(LanekeepError, match=r"from: .*pilot/angle"):
        converted("tub", steer_column="angle")


@pytest.mark.parametrize(
    "pattern", ["xy_{x:03}_050_{id}.jpg", "apex/{x}_112_{id}.jpg", "free/{id}.jpg", "xy_{x:03}_{x:03}_{x}.jpg"]
)
def test_jetbots_frames_are_refused_as_such(pattern):
    for x in range(80, 85):
        save(f"set/{pattern.format(x=x, id=uuid.UUID(int=x * 3**70))}", 1)
    with pytest.raises(LanekeepError, match="JetBot"):
        converted("set")


@pytest.mark.parametrize("source", ["data", "", "laps_of_maria7", "log.csv"])
def test_a_dataset_does_not_name_its_user(monkeypatch, source):
    home = Path("people/maria7").resolve()
    for name, value in (("HOME", str(home)), ("LOGNAME", "maria7"), ("USER", "maria7")):
        monkeypatch.setenv(name, value)
    write_log(home, [grey(1)], [0.1]) if source == "log.csv" else tub(home / source)
    save(home / source.removesuffix("log.csv") / "Maria7 at the track/photo.png", 1)
    assert "maria7" not in (converted(home / source).path / "dataset.json").read_text().lower()


def test_nor_the_owner_of_another_home():
    assert converted(tub("home/pedro/data")).info.sources[0].name == "user/data"


def recorded(name, **rig):
    write_bag(Path(name), frame_messages(1), Rig(**rig))
    return name


@pytest.mark.parametrize("step", [1, -1])
def test_a_mixed_dataset_is_only_as_well_known_as_its_least_known_source(step):
    dataset = converted(*[recorded("bag"), tub("tub")][::step])
    rig = dataset.info.rig
    assert (rig.car_known, rig.camera_known, rig.is_absolute) == ("nominal", "unknown", False)
    assert left_shares(dataset)[dataset.labels["source"] == (step > 0)] == pytest.approx([0, -0.1, -0.2])
    assert converted("bag", recorded("guessed", camera_known="nominal")).info.rig.camera_known == "nominal"


def test_an_unknown_camera_does_not_hide_that_two_others_differ():
    with pytest.raises(LanekeepError, match="another camera"):
        converted(tub("tub"), recorded("wide"), recorded("narrow", camera=Camera(fov_deg=60)))


def test_all_the_steering_of_another_car_is_brought_over():
    small = Car(wheelbase_m=0.2)
    dataset = converted(recorded("road"), recorded("small", car=small, car_known="nominal"))
    assert Car().lock_fraction(dataset.labels["policy_curvature"][1]) == pytest.approx(small.lock_fraction(-0.1))


@pytest.mark.parametrize("kind", ["tub", "log", "names"])
def test_reversed_steering_is_refused_with_the_option_that_mends_it(kind):
    frames, left = simulated_drive()
    if kind == "names":
        for n, frame in enumerate(frames):
            save(f"names/{n}_{round(90 + 45 * left[n])}_50.bmp", frame)
    else:
        {"tub": tub, "log": write_log}[kind](kind, frames, left)
    with pytest.raises(LanekeepError, match=r"is reversed.*--positive left$"):
        converted(kind)
    mended, obeyed = converted(kind, positive="left"), converted(kind, positive="right")
    assert left_shares(mended) == pytest.approx(left, abs=0.012) == -left_shares(obeyed)
    assert ("looks reversed" in notes(mended), "looks reversed" in notes(obeyed)) == (False, True)


def test_a_reversed_tub_can_still_be_inspected_and_played():
    frames, left = simulated_drive()
    assert "--positive left" in refusal("convert", tub("tub", frames, left), "-o", "out")
    assert "wrong_sign" in [found["kind"] for found in scored("inspect", "tub")["findings"]]
    assert len(list(playback(Path("tub")))) == len(frames)


@pytest.mark.parametrize("period", [8, 20, 50])
@pytest.mark.parametrize("sign", [1, -1])
def test_pictures_that_change_with_the_steering_but_do_not_move_raise_no_alarm(sign, period):
    steer = 0.8 * np.sin(np.arange(200) * 2 * np.pi / period)
    frames = [np.hstack([grey(13 - 10 * s)[:, :32], grey(13 + 10 * s)[:, :32]]) for s in steer]
    assert len(converted(write_log("log", frames, sign * steer))) == 200


@pytest.mark.parametrize("name", ["donkey_tub/tub", "floor_garage", "floor_mat_1", "floor_mat_2"])
def test_a_real_tub_converts_as_it_is_and_is_refused_when_reversed(data, name):
    assert "reversed" not in notes(converted(data / name))
    Path("tub").mkdir()
    shutil.copyfile(data / name / "manifest.json", "tub/manifest.json")
    for catalog in (data / name).glob("catalog_*.catalog"):
        records = map(json.loads, catalog.read_text().splitlines())
        lines = (json.dumps(record | {"user/angle": -record["user/angle"]}) for record in records)
        Path("tub", catalog.name).write_text("\n".join(lines))
    with pytest.raises(LanekeepError, match="is reversed"):
        converted("tub", images=str(data / name / "images"))
