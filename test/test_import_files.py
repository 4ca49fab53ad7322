"""Tubs, CSV logs and named frames, as they really are."""

import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from logs import contents, converted, left_shares, save, simulated_drive, snapshot, write_log
from running import lanekeep, refusal

from lanekeep import Dataset, LanekeepError, Pilot
from lanekeep.data.labelling import MANOEUVRES
from lanekeep.driving.preprocess import ROAD_LINE_RGB, ROAD_RGB
from lanekeep.picar.boards import stock_profile

CLEAN = "image_name,label,throttle,steer\n0.png,straight,0.5,0.0\n1.png,left turn,0.5,-0.25\n2.png,right turn,0.5,0.5\n"
SEMICOLONS = CLEAN.replace(",", ";").replace("0.5", "0,5").replace("0.25", "0,25").replace("0.0\n", "0\n")
RIGHT = [(0, 0), (1, 0.25), (2, -0.5)]


def log(text, images=("0.png", "1.png", "2.png")):
    for number, name in enumerate(images):
        save(f"log/{name}", number)
    Path("log/data.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    return "log"


@pytest.mark.parametrize(
    ("name", "frames", "first_left"),
    [("picar_human", 2400, 0), ("picar_deeppicar", 219, 5 / 45), ("donkey_tub", 1000, -0.2986), ("udacity", 360, 0)],
)
def test_each_real_set_converts_with_no_option_and_trains(data, name, frames, first_left):
    from lanekeep.audit.evidence import Evidence

    dataset = converted(data / name)
    assert (len(dataset), dataset.info.sources[0].cut) == (frames, {})
    assert left_shares(dataset)[0] == pytest.approx(first_left, abs=1e-4)
    assert Evidence(dataset).agreements[0].correlation > 0.6  # the picture goes right when the labels say left
    pytest.importorskip("torch")
    from lanekeep.training.recipe import load_recipe, recipe_for
    from lanekeep.training.trainer import train

    train([dataset], Path("model.onnx"), load_recipe(recipe_for(dataset.info.rig)).changed(epochs=1))
    assert math.isfinite(Pilot.load("model.onnx").step(dataset.frame(0)).curvature)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        SEMICOLONS,
        f"\ufeffsep=;\r\n{SEMICOLONS.replace(chr(10), chr(13) + chr(10))}",
        CLEAN.replace(",", "\t"),
        CLEAN.replace("-0.25", "(0.25)"),
        CLEAN.replace("-0.25", "0.25-"),
        CLEAN.replace(",", ", ").upper(),
        f"Town07, run 3\n,,,\n\n{CLEAN.replace(chr(10), ',,' + chr(10) * 2)},,,\n",
        f"Recorded 2024-01-02;;;\n{SEMICOLONS}",
        CLEAN.replace("-0.25", '"-0,25"').replace("0.5\n", "5E-01\n").replace("image_name", '"Image Name"'),
        CLEAN.replace("\n0.", "\nC:\\Users\\Zoë\\my log\\0.")
        .replace("\n1.", "\n/home/x/log/1.")
        .replace("\n2.", "\n.\\2."),
        CLEAN.replace("2.png", "image_name,label,throttle,steer\n2.png"),
        CLEAN.replace("\n0.", "\nC:\\Zoë\\0.").encode("cp1252"),
        "steer;image_name\n0;0.png\n-0,25;1.png\n0,5;2.png",
        "image_id,throttle,steer,brake,velocity,timestamp\n0,1,0,0,5,10.0\n1,1,-0.25,0,5,10.05\n2,1,0.5,0,5,10.1\n",
    ],
)
def test_a_csv_file_as_people_save_it_gives_the_clean_result(text):
    assert contents(converted(log(text))) == RIGHT


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SEMICOLONS.replace(";", ","), "decimal commas"),
        (CLEAN.encode("utf-16"), "saved as UTF-8"),
        ("image,angle\n0.png,3\n1.png,-9", "what unit column angle has; give --unit"),
        ("image,steering\n0.png,0.1\n1.png,-0.9", "give --positive left or --positive right"),
        ("image,steer\n0.png,90\n1.png,45\n2.png,135", "from 45 to 135, which does not fit"),
        ("image,steer,angle\n0.png,0,0", "several steering columns; give --steer-column, from: steer, angle"),
        ("0.png,0.1,0.5\n1.png,0.2,0.5", "several steering columns; give --steer-column, from: 2, 3"),
        ("image,lenkung\n0.png,0", "no steering column; give --steer-column, from: image, lenkung"),
        ("image,steer\nabsent.png,0", "such as absent.png, was found"),
        ("image,steer\n" + "0.png,0.1\n" * 3 + "1.png,L 0.2\n" * 2, "2 steering values such as 'L 0.2'"),
        ("image,steer\n", "has no rows"),
    ],
)
def test_an_ambiguous_csv_file_names_the_cause_and_leaves_nothing(text, cause):
    with pytest.raises(LanekeepError, match=cause):
        converted(f"{log(text)}/data.csv")
    assert [path.name for path in Path().iterdir()] == ["log"]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, len(CLEAN)), st.integers(0, 9), st.text(',;"\n\0 .-e5x\t', max_size=4))
def test_a_csv_file_that_is_spoilt_anywhere_converts_or_is_refused(at, length, text):
    try:
        assert np.isfinite(converted(f"{log(CLEAN[:at] + text + CLEAN[at + length :])}/data.csv").curvature).all()
    except LanekeepError as error:
        assert "data.csv" in str(error)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("0.png 0\n1.png -90\n2.png 180", {"full_lock": 360, "positive": "right"}),
        ("file,Angle (deg)\n0.png,0\n1.png,10\n2.png,-20", {"positive": "left"}),
        ("file,angle\n0.png,90\n1.png,78.75\n2.png,112.5", {"unit": "servo"}),
        ("a,b,pwm\n0.png,2.png,1500\n1.png,2.png,1600\n2.png,2.png,1300",
         {"image_column": "A", "steer_column": "PWM", "straight": 1500, "full_lock": 400, "positive": "left"}),
        ("image_id,angle,speed\n0,0.5,1\n1,0.359375,1\n2,0.78125,1\n1,0.5,0", {}),
    ],
)  # fmt: skip
def test_other_logs_come_right_through_their_options(text, options):
    assert contents(converted(log(text), **options)) == RIGHT


@pytest.mark.parametrize("sign", [1, -1])
def test_a_sign_that_nobody_gives_is_read_from_the_images_and_said(sign):
    frames, left = simulated_drive()
    dataset = converted(write_log("log", frames, sign * left, "image,steering"))
    assert left_shares(dataset) == pytest.approx(left, abs=1e-4)
    assert any("the sign is from the images" in note for note in dataset.info.sources[0].notes)


def test_damaged_rows_and_missing_images_are_counted_by_cause():
    rows = "0.png,0.1,5\n9.png,0.1,5\n1.png,nan,5\n\0\0\0\0\n3.png,0.1,5\n4.png,0.1,5\n2.png,0.2,0\n2.png,0.2,5"
    source = log(f"image,steer,speed\n{rows}")
    Path("log/3.png").write_bytes(Path("log/0.png").read_bytes()[:50])
    save("log/4.png", np.zeros((20, 90, 3), np.uint8))
    before, dataset = snapshot(source), converted(source)
    assert contents(dataset) == [(0, -0.1), (2, -0.2)]
    causes = "with a missing image", "damaged rows", "unreadable", "of another shape than the first frame"
    assert dataset.info.sources[0].cut == dict.fromkeys((*causes, "at standstill or in reverse"), 1)
    assert np.isnan(dataset.labels["speed_mps"]).all()  # nobody said its unit
    assert snapshot(source) == before


@pytest.mark.parametrize(("comma", "steer", "speed"), [(",", "5.0E-01", "22.37"), (", ", "0,5", "22,37")])
def test_udacitys_side_cameras_are_off_centre_samples(comma, steer, speed):
    names = [f"IMG/{camera}_2020_11_30_13_45_40_060.jpg" for camera in ("center", "left", "right")]
    paths = ["C:\\a b\\" + name.replace("/", "\\") for name in names]
    dataset = converted(log(comma.join([*paths, steer, "1", "0", speed]), names))
    assert contents(dataset) == [(0, -0.5), (1, -0.7), (2, -0.3)]
    assert dataset.labels["speed_mps"] == pytest.approx(10, abs=0.01)


def test_manoeuvres_are_kept_and_are_no_turn_hints():
    labels = converted(log(CLEAN.replace("straight", "recovering"))).labels
    assert [MANOEUVRES[int(code)] for code in labels["manoeuvre"]] == ["recovering", "left", "right"]
    assert np.isnan(labels["turn"]).all()


@pytest.mark.parametrize("colours", [[(255,) * 3, (0,) * 3], [ROAD_RGB, ROAD_LINE_RGB]])
def test_a_mask_column_gives_a_dataset_in_carlas_palette(colours):
    source = log("rgb_path,seg_path,curvarade,steer,throttle,brake\n/rgb/0.png,/seg/0.png,Curva,0.5,1,0", ["rgb/0.png"])
    save("log/seg/0.png", np.array([colours], np.uint8).repeat(32, 1).repeat(48, 0))
    assert converted(source).info.rig.camera.sensor == "rgb"
    masks = converted(source, mask=True)
    assert masks.info.rig.camera.sensor == "segmentation"
    assert masks.frame(0)[0, [0, -1]].tolist() == [list(ROAD_RGB), list(colours[1])]


def test_a_log_that_was_sorted_by_steering_is_put_back_in_time_order():
    order = [3, 0, 6, 5, 2, 7, 4, 1]
    rows = "".join(f"{n}.png,{n / 10},{1700000000000 + 50 * n}\n" for n in order)
    dataset = converted(log(f"image,steer,timestamp\n{rows}", [f"{n}.png" for n in range(8)]))
    assert contents(dataset) == [(n, -n / 10) for n in range(8)]
    assert np.diff(dataset.labels["time_s"]) == pytest.approx(0.05, abs=1e-4)


def record(index, **changes):
    fields = {
        "cam/image_array": f"{index}_cam.jpg",
        "user/angle": index / 10,
        "user/throttle": 0.4,
        "user/mode": "user",
    }
    return json.dumps({"_index": index, "_timestamp_ms": 50 * index} | fields | changes)


def test_a_tub_is_read_by_its_manifest_and_its_deletions_are_honoured():
    for index in range(9):
        save(f"tub/images/{index}_cam.jpg", index)
    last = {"paths": ["catalog_1.catalog"], "deleted_indexes": [1]}
    Path("tub/manifest.json").write_text(f"[]\n[]\n{{}}\n{{}}\n{json.dumps(last)}\n")
    Path("tub/catalog_0.catalog").write_text(record(8))
    lines = [
        record(0, **{"user/mode": "User "}),
        record(1),
        "\0" * 30,
        record(2)[:40] + record(3),
        record(4, **{"user/throttle": -0.2}),
    ]
    lines += [record(5, **{"user/mode": "local"}), record(6).replace("user/angle", "user/steering"), record(9)]
    Path("tub/catalog_1.catalog").write_text("\n".join(lines))
    dataset = converted("tub")
    assert contents(dataset) == [(0, 0), (3, -0.3), (6, -0.6)]
    causes = "deleted", "at standstill or in reverse", "steered by a model", "with a missing image"
    assert dataset.info.sources[0].cut == {"damaged records": 2, **dict.fromkeys(causes, 1)}
    assert np.isnan(dataset.labels["speed_mps"]).all()  # throttle is no speed


def test_a_folder_of_legacy_tubs():
    for index in (2, 9, 10):
        save(f"data/tub_1/{index}_cam-image_array_.jpg", index)
        fields = {"cam/image_array": f"{index}_cam-image_array_.jpg", "user/angle": -index / 10}
        Path(f"data/tub_1/record_{index}.json").write_text(json.dumps(fields))
    shutil.copytree("data/tub_1", "data/tub_2")
    Path("data/tub_2/exclude.json").write_text("[9]")
    assert [number for number, _ in contents(converted("data"))] == [2, 9, 10, 2, 10]


@pytest.mark.parametrize(
    "pattern",
    [
        "{n}_{a:03}_050.png",
        "run_{n}_{a}_050.PNG",
        "170000000{ms:04}_{a}_35.png",
        "car_v.avi_{n:03}_{a:03}.png",
        "01_{n:03}_{a}.jpg",
    ],
)
def test_the_angle_is_found_in_either_layout_of_names(pattern):
    for n, angle in ((2, 45), (9, 90), (10, 135), (11, 135)):
        save(f"frames/{pattern.format(n=n, a=angle, ms=50 * n)}", n)
    assert contents(converted("frames")) == [(2, 1), (9, 0), (10, -1), (11, -1)]


def test_a_step_that_needs_the_frame_rate_asks_for_it():
    assert "give --fps" in refusal("convert", log(CLEAN), "-o", "out", "--spacing", 1)
    camera = "--camera", "fov_deg=90,up_m=2,pitch_deg=0"
    lanekeep("convert", "log", "-o", "out", "--spacing", 1, "--fps", 2, "--side", "Left", *camera)
    dataset = Dataset.open("out")
    assert (contents(dataset), set(dataset.labels["side"])) == (RIGHT[::2], {1})
    assert (dataset.info.rig.camera_known, dataset.info.rig.camera.fov_deg) == ("measured", 90)


def test_a_servo_angle_of_120_leaves_a_calibrated_car_as_120():
    pytest.importorskip("torch")
    for n in range(64):
        save(f"frames/{n}_120_050.png", np.random.default_rng(n).integers(0, 255, (48, 64, 3), np.uint8))
    Path("plain.yaml").write_text("augmentation: {mirror: 0}\nbatch: 16")
    dataset = converted("frames")
    lanekeep("train", dataset.path, "-o", "model.onnx", "--recipe", "plain.yaml", "--epochs", 30)
    kit = stock_profile("picar-v")
    calibrated = kit.car.changed(wheelbase_m=0.2, lock_deg=21)
    command = Pilot.load("model.onnx", calibrated).step(dataset.frame(0))
    assert (kit.picar.steering.pulse_us(calibrated.lock_fraction(command.curvature)) - 600) / 10 == pytest.approx(
        120, abs=1
    )
