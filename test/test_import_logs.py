"""CSV logs whose columns, quoting, names and numbers are not the usual ones."""

import unicodedata
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from logs import contents, converted, notes, save

from lanekeep import LanekeepError

STEER = [0.0, -0.25, 0.5]
RIGHT = [(0, 0), (1, 0.25), (2, -0.5)]
THREE_VIEWS = [(0, -0.5), (1, -0.7), (2, -0.3)]
in_own_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)


def log(lines, images=("0.png", "1.png", "2.png"), folder="drive"):
    for number, name in enumerate(images):
        save(f"{folder}/{name}", number)
    Path(folder).mkdir(parents=True, exist_ok=True)
    Path(folder, "log.csv").write_text(lines if isinstance(lines, str) else "\n".join(lines) + "\n")
    return f"{folder}/log.csv"


def three_cameras(columns):
    images = ["IMG/center_0.png", "IMG/left_0.png", "IMG/right_0.png"]
    cells = dict(zip("CLRSTBV", [*images, "0.5", "0.9", "0", "22.37"], strict=True))
    return log([",".join(columns.values()), ",".join(cells.get(key, "7") for key in columns)], images)


UDACITY = dict(zip("CLRSTBV", ["center", "left", "right", "steering", "throttle", "brake", "speed"], strict=True))


@in_own_folder
@given(st.permutations(list(UDACITY)))
def test_three_cameras_are_read_by_their_header_in_any_order(order):
    dataset = converted(three_cameras({key: UDACITY[key] for key in order}))
    assert contents(dataset) == THREE_VIEWS
    assert dataset.labels["speed_mps"] == pytest.approx(10, abs=0.01)


@pytest.mark.parametrize(
    "columns",
    [
        {"index": "", **UDACITY},
        {"L": "Left Image", "C": "Centre Image", "R": "Right Image", "T": "Throttle", "S": "SteeringAngle"},
        {"R": "cam_a", "C": "cam_b", "L": "cam_c", "T": "gas", "S": "steer_cmd"},
        {"C": "center", "L": "left", "R": "right", "T": "throttle", "S": "Lenkung", "B": "brake"},
    ],
)
def test_three_cameras_under_other_names(columns):
    assert contents(converted(three_cameras(columns))) == THREE_VIEWS


def test_options_and_units_in_the_header_win_over_a_three_camera_logs_own():
    source = three_cameras(UDACITY | {"S": "a", "T": "steering", "V": "speed_kmh"})
    dataset = converted(source, steer_column="a", image_column="right")
    assert contents(dataset) == [(2, -0.5)]
    assert dataset.labels["speed_mps"] == pytest.approx(22.37 / 3.6)
    assert converted(source, speed_column="steering", speed_unit="m/s").labels["speed_mps"] == pytest.approx(0.9)
    assert "--image-topic is not used" in notes(converted(source, image_topic="/camera"))


@pytest.mark.parametrize(
    ("header", "row", "folder"),
    [
        ("image,steer", '"a, b/{n}.png",{s}', "a, b"),
        ("image, steer", '"a, b/{n}.png", {comma}', "a, b"),
        ("image;steer", '"a;b/{n}.png";{comma}', "a;b"),
        ("image,steer", "'{n}.png','{s}'", "."),
        ("image,steer", '="{n}.png",="{s}"', "."),
        ("image,steer", "{n}.png, {s}", "."),
        ("image,note,steer", '{n}.png,"wet,\nand ""dark""",{s}', "."),
        ("image,note,steer", '{n}.png,5" tape,{s}', "."),
        ("image steer", '"lap 1/{n}.png"  {comma}', "lap 1"),
        ("image steer", "{n}.png {comma}", "."),
        ("steer image", "{comma} {n}.png", "."),
        ("frame,steer", "{n}.0,{s}", "."),
        ("fileName,steer", "00{n},{s}", "."),
    ],
)
def test_quoting_and_separators(header, row, folder):
    rows = [row.format(n=n, s=s, comma=str(s).replace(".", ",")) for n, s in enumerate(STEER)]
    dataset = converted(log([header, *rows], [f"{folder}/{n}.png" for n in range(3)]))
    assert (contents(dataset), dataset.info.sources[0].cut) == (RIGHT, {})


@pytest.mark.parametrize(("written", "stored"), list(permutations(["NFC", "NFD"])))
def test_names_match_in_any_unicode_form_and_letter_case(written, stored):
    rows = [unicodedata.normalize(written, f"Straße/CAFÉ_{n}.PNG,{s}") for n, s in enumerate(STEER)]
    images = [unicodedata.normalize(stored, f"straße/café_{n}.png") for n in range(3)]
    assert contents(converted(log(["image,steer", *rows], images))) == RIGHT


def test_names_that_differ_only_in_case_are_kept_apart():
    names = ["ab.png", "Ab.png", "AB.png"]
    assert contents(converted(log(["image,steer", *map("{},{}".format, names, STEER)], names))) == RIGHT


@pytest.mark.parametrize(
    ("written", "own", "other"),
    [
        ("images/", "images", "drives/images"),
        ("", "images", "drives/second/first_try"),
        ("C:/second/images/", "images", "drives/second/images/../../images"),
        ("/gone/", ".", "drives/second/old"),
    ],
)
def test_a_missing_image_is_never_taken_from_another_drive(written, own, other):
    rows = [f"{written}{n}.png,{s}" for n, s in enumerate(STEER)]
    source = log(["image,steer", *rows], [f"{own}/0.png", f"{own}/1.png"], "drives/second")
    for n in range(3):
        save(f"{other}/{n}.png", 9)
    assert contents(converted(source)) == RIGHT[:2]


def test_a_missing_folder_is_not_replaced_by_another():
    rows = [f"lap{lap}/{n}.png,{s}" for lap in (1, 2) for n, s in enumerate(STEER)]
    assert contents(converted(log(["image,steer", *rows], [f"lap1/{n}.png" for n in range(3)]))) == RIGHT
    save("drives/images/0.png", 9)
    with pytest.raises(LanekeepError, match="give --images"):
        converted(log("image,steer\nimages/0.png,0.1", [], "drives/second"))
    with pytest.raises(LanekeepError, match="may be the one in a/img or that in b/img"):
        converted(log("image,steer\na/img/0.png,0.1\nb/img/0.png,0.2", ["img/0.png"], "merged"))


def test_images_are_found_beside_a_folder_of_logs_and_under_the_folder_that_is_given():
    rows = ["image,steer", *(f"rgb/{n}.png,{s}" for n, s in enumerate(STEER))]
    assert contents(converted(log(rows, [f"../rgb/{n}.png" for n in range(3)], "set/logs"))) == RIGHT
    assert contents(converted(log(rows, [], "elsewhere"), images="set")) == RIGHT


def numbered(column, values, steer=None):
    steer = steer or [n / 50 for n in range(len(values))]
    rows = [f"{n}.png,{s},{value}" for n, (s, value) in enumerate(zip(steer, values, strict=True))]
    return log([f"image,steer,{column}", *rows], [f"{n}.png" for n in range(len(rows))])


@pytest.mark.parametrize("rows", [[7], [3, 4, 5, 6, 7]])
@pytest.mark.parametrize("absurd", [65535, 255, 655.35, -999, 1e30, 4294967295])
@pytest.mark.parametrize("column", ["speed_kmh", "speed"])
def test_a_speed_that_is_no_reading_is_no_label_and_makes_no_standstill(column, absurd, rows):
    dataset = converted(numbered(column, [absurd if n in rows else 3.6 for n in range(20)]))
    assert len(dataset) == 20
    expected = [1 if column != "speed" and n not in rows else np.nan for n in range(20)]
    assert dataset.labels["speed_mps"] == pytest.approx(expected, nan_ok=True)


def test_a_long_standstill_with_a_noisy_speed_is_cut_and_a_short_drive_is_no_spike():
    dataset = converted(numbered("speed_mps", [0.001] * 21 + [8] * 4))
    assert [number for number, _ in contents(dataset)] == [21, 22, 23, 24]


def test_steering_markers_are_cut_but_a_raw_axis_is_refused():
    steer = [-999 if n % 5 == 2 else n / 50 for n in range(20)]
    assert contents(converted(numbered("x", [0] * 20, steer))) == [(n, -n / 50) for n in range(20) if n % 5 != 2]
    with pytest.raises(LanekeepError, match="does not fit"):
        converted(numbered("x", [0] * 20, [0] * 16 + [32767] * 4))


@pytest.mark.parametrize(("start", "absurd"), [(1.7e9, 0), (1.7e9, 4294967295), (5, -1), (5, 65535), (5, 1e300)])
def test_a_time_that_is_no_reading_does_not_tear_the_drive_apart(start, absurd):
    dataset = converted(numbered("timestamp", [absurd if n == 9 else start + n / 10 for n in range(20)]))
    assert np.diff(dataset.labels["time_s"]) == pytest.approx(0.1, abs=1e-3)


@pytest.mark.parametrize("form", ["1,700,000.{}", "1.700.000,{}", "1\N{NO-BREAK SPACE}700\N{NO-BREAK SPACE}000,{}"])
def test_times_with_thousands_marks_and_a_row_of_totals(form):
    rows = [f"{n}.png;{s};{form.format(2 * n)}" for n, s in enumerate(STEER)]
    dataset = converted(log(["image;steer;time", *rows, "Total;0.25;5100000"]))
    assert (contents(dataset), dataset.info.sources[0].cut) == (RIGHT, {})
    assert dataset.labels["time_s"] == pytest.approx([0, 0.2, 0.4])


@pytest.mark.parametrize("end", ["", "\0" * 200_000, "\0\0\0" + "2.png,0.5,1\n"])
def test_a_number_that_was_cut_short_is_no_label(end):
    dataset = converted(log("image,steer,throttle\n0.png,0,1\n1.png,-0.25,1\n2.png,0." + end))
    assert contents(dataset) == (RIGHT if "png" in end else RIGHT[:2])
    assert dataset.info.sources[0].cut == {"damaged rows": 1}


def test_a_curvature_column_of_a_model_car_keeps_its_bends():
    source = log(["image,curvature", "0.png,1.5", "1.png,-2", "2.png,0.9"])
    assert converted(source, positive="left").curvature == pytest.approx([1.5, -2, 0.9])
