"""The saved calibration belongs to the car, whichever way its motors and camera are reached."""

import shutil
from pathlib import Path

import pytest
from car_faults import driving, until
from emulated_car import EmulatedCar
from running import lanekeep, refusal

from lanekeep.files import shipped
from lanekeep.picar.boards import load_car_profile

SAVED = """
car: {wheelbase_m: 0.14, lock_deg: 25}
car_known: measured
camera: {fov_deg: 88}
picar:
  board: picar-v
  steering: {centre_us: 1540, lock_us: 400}
  left_motor: {channel: 6, reversed: true}
"""


@pytest.fixture
def saved(monkeypatch):
    Path("saved.yaml").write_text(SAVED)
    monkeypatch.setenv("LANEKEEP_CALIBRATION", "saved.yaml")


@pytest.fixture
def car():
    with EmulatedCar("picar-v", "car") as emulated:
        with (emulated.folder / "car.yaml").open("a") as calibration:
            calibration.write(SAVED)
        yield emulated


def with_profile(content, board="auto"):
    Path("own.yaml").write_text(content)
    return load_car_profile(Path("own.yaml"), board)


def test_a_profile_changes_only_what_it_names(saved):
    profile = with_profile("car: {cruise_mps: 0.3}\npicar: {steering: {left_limit: 0.5}}", "picar-v")
    assert [profile.picar.steering.pulse_us(lock) for lock in (-1, 0, 1)] == [1140, 1540, 1740]
    assert (profile.car.cruise_mps, profile.car.wheelbase_m, profile.camera.fov_deg) == (0.3, 0.14, 88)
    assert with_profile("picar: {steering: {centre_us: 1600}}").picar.steering.pulse_us(1) == 2000


@pytest.mark.parametrize("name", ["picar.yaml", "boards/picar-v.yaml"])
def test_a_copy_of_a_shipped_profile_does_not_undo_it(saved, name):
    shutil.copy(shipped(f"config/{name}"), "copy.yaml")
    assert load_car_profile(Path("copy.yaml"), "picar-v").model_dump() == load_car_profile().model_dump()


def test_a_file_that_names_its_board_counts_word_for_word(saved):
    assert with_profile("picar: {board: picar-v, steering: {lock_us: -450}}").picar.steering.pulse_us(1) == 1090


def test_what_was_measured_on_another_board_is_not_driven_with(saved):
    for profile in (with_profile("picar: {board: hat-v4}"), load_car_profile(board="hat-v4")):
        assert (profile.picar.left_motor.channel, profile.picar.steering.centre_us) == (13, 1500)
    Path("saved.yaml").write_text("picar: {board: hat-v4, min_duty: 0.3, left_motor: {channel: 12, pin: 24}}")
    hardware = load_car_profile(board="hat-v5").picar
    assert (hardware.min_duty, hardware.left_motor.pin) == (0.3, -1)


def test_calibrating_into_another_file_starts_from_it_and_leaves_it_alone(car):
    before = (car.folder / "car.yaml").read_text()
    lanekeep("calibrate", "--only", "camera", "--vehicle", "new.yaml", input="\ns\n", env=car.environment)
    assert car.output(0)[1] == pytest.approx(1540, abs=8)
    assert load_car_profile(Path("new.yaml")).picar.steering.pulse_us(1) == 1940
    assert (car.folder / "car.yaml").read_text() == before


def test_stop_zeroes_the_calibrated_channels_whatever_profile_it_gets(car):
    Path("own.yaml").write_text("car: {cruise_mps: 30}")
    car.state.bytes[0], car.state.bytes[6 + 4 * 6 + 3] = 0x20, 0x08
    assert car.output(6)[0] == 0.5
    lanekeep("stop", "--vehicle", "own.yaml", env=car.environment)
    assert car.output(6)[0] == 0


def test_a_drive_with_a_profile_steers_by_it(car):
    pytest.importorskip("rclpy")
    Path("own.yaml").write_text(
        f"car: {{cruise_mps: 0.1}}\ncapture: {{source: csi}}\ngamepad: {{device: '{car.folder / 'js0'}'}}"
    )
    with driving(car, "--vehicle", "own.yaml", "--mode", "expert", "--model", "none", "--dashboard", "off") as run:
        car.pad.stick(right=-1.0)
        run.arm()
        until(lambda: abs(car.steering) > 0.5, run.arm)
        assert car.output(0)[1] == pytest.approx(1940, abs=8)


def test_a_road_cars_profile_does_not_drive_it_at_full_duty(car):
    pytest.importorskip("rclpy")
    Path("van.yaml").write_text("car: {cruise_mps: 11}\ncapture: {source: csi}")
    line = refusal("drive", "picar", "--vehicle", "van.yaml", "--seconds", 1, env=car.environment)
    assert "above this car's top speed" in line
