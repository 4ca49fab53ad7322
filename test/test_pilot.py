from pathlib import Path

import cv2
import numpy as np
import pytest
from roads import LANE_M, one_road, world_of
from running import refusal, scored

from lanekeep import LanekeepError, Pilot
from lanekeep.driving.geometry import Pose
from lanekeep.files import shipped
from lanekeep.sim.look import random_look
from lanekeep.sim.render import Renderer

ROAD = world_of(one_road())


@pytest.fixture(scope="module")
def pilot():
    return Pilot.load("models/road.onnx")


def view(pilot, y_m):
    return Renderer(ROAD.polygons, pilot.camera).render(Pose(100, y_m, 0), random_look(np.random.default_rng(3)))


@pytest.mark.parametrize(("side", "centre"), [("right", -LANE_M / 2), ("left", LANE_M / 2)])
def test_the_shipped_model_steers_to_the_centre_of_its_own_lane(pilot, side, centre):
    def curvature(y_m):
        return pilot.step(view(pilot, y_m), side=side).curvature

    assert curvature(centre + 0.6) < -0.015
    assert curvature(centre - 0.6) > 0.015
    assert abs(curvature(centre)) < 0.008
    assert curvature(0) * centre > 0.02  # from the divider
    assert curvature(-centre) * centre > 0.02  # from the oncoming lane


def test_a_frame_of_the_same_aspect_is_resized_and_another_is_refused(pilot):
    frame = view(pilot, -1.0)
    assert pilot.step(cv2.resize(frame, (800, 600), interpolation=cv2.INTER_NEAREST)) == pilot.step(frame)
    for wrong, cause in [(frame[:90], "aspect"), (frame / 255, "uint8"), (frame[..., 0], "x 3"), (None, "NoneType")]:
        with pytest.raises(LanekeepError, match=cause):
            pilot.step(wrong)
    with pytest.raises(LanekeepError, match="turn must be"):
        pilot.step(frame, turn="back")


@pytest.mark.parametrize("way", ["blank", "covered", "dark", "off the road"])
def test_it_is_lost_within_half_a_second_and_finds_its_lane_again(pilot, way):
    lane = view(pilot, -1.0)
    frame = {
        "blank": 0 * lane,
        "covered": cv2.GaussianBlur(lane, (0, 0), 20) * (1, 0.4, 0.3),
        "dark": np.random.default_rng(0).poisson(lane * 0.02 + 2) * 2,
        "off the road": view(pilot, -150.0),
    }[way].astype(np.uint8)
    assert [pilot.step(frame).lost for _ in range(10)][-1]
    assert not pilot.step(lane).lost


@pytest.mark.parametrize("name", ["road", "picar"])
def test_the_first_frame_of_a_noisy_sensor_in_the_dark_is_lost(name):
    pilot = Pilot.load(name)
    noise = np.random.default_rng(0).poisson(3, (pilot.camera.height, pilot.camera.width, 3)) * 3
    assert pilot.step(noise.astype(np.uint8)).lost


@pytest.mark.parametrize("name", ["road", "road_mask", "picar"])
def test_a_shipped_model_is_small_and_its_weights_cannot_overflow_on_any_cpu(name):
    onnx = pytest.importorskip("onnx")
    path = shipped(f"models/{name}.onnx")
    graph = onnx.load(path).graph
    values = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
    rounded = [values[n.input[0]].T / values[n.input[1]] for n in graph.node if n.op_type == "QuantizeLinear"]
    assert path.stat().st_size < 3e6
    assert len(rounded) == 5 * (Pilot.load(path).info.precision == "int8")
    assert all(2 * 255 * np.abs(each).max() < 2**15 for each in rounded)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda model: model[: len(model) // 2], "not a usable ONNX file"),
        (lambda model: model.replace(b"lanekeep", b"somebody"), "foreign ONNX file"),
        (lambda model: model.replace(b'{"format":1,"rig"', b'{"format":9,"rig"'), "format 9.*upgrade"),
        (
            lambda model: model.replace(b'"width":160,"height":64', b'"width":200,"height":64'),
            "other inputs or outputs",
        ),
    ],
)
def test_a_wrong_model_is_refused_with_its_cause(spoil, cause):
    Path("wrong.onnx").write_bytes(spoil(shipped("models/road.onnx").read_bytes()))
    with pytest.raises(LanekeepError, match=cause):
        Pilot.load("wrong.onnx")


def test_the_shipped_model_laps_town07_which_it_never_saw(town07):
    score = scored("evaluate", "road", "--map", town07, "--route", "outer")
    assert (score["completed"], score["fast_enough"], score["departures"]) == (True, True, 0)
    assert score["km"] == pytest.approx(1.24, abs=0.01)
    assert score["offset_abs_mean_m"] < 0.1


def test_evaluate_starts_from_any_pose():
    start = "--start-at", 30, "--start-offset", 1.2, "--start-heading", -10, "--start-speed", 5
    score = scored("evaluate", "road", "--map", "country:1", "--km", 0.15, *start)
    assert (score["recoveries"], score["returns"]) == (1, 1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["evaluate", "absent.onnx"], "model absent.onnx does not exist"),
        (["evaluate", "road", "--map", "moon"], "neither an .xodr file nor one of country"),
        (["evaluate", "road", "--route", "inner"], "route: Input should be 'random'"),
        (["evaluate", "road", "--km", "many"], "Invalid value for '--km'"),
        (["evaluate", "road", "--kms", "3"], "No such option"),
        (["convert", "absent", "-o", "out"], "absent does not exist"),
        (["train", ".", "-o", "model.onnx"], "is no dataset"),
        (["train", ".", "-o", "model.onnx", "--recipe", "soup"], "nor one of default"),
    ],
)
def test_a_command_refuses_in_one_line(arguments, cause):
    assert cause in refusal(*arguments)
