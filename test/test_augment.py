"""Augmentation and selection, without torch."""

import math
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from roads import one_road, world_of
from running import lanekeep
from stripes import PLAIN, stripes

from lanekeep import LanekeepError
from lanekeep.data.dataset import LABEL
from lanekeep.data.labelling import MANOEUVRES
from lanekeep.driving.expert import RouteExpert
from lanekeep.driving.geometry import Camera, Car
from lanekeep.driving.preprocess import Preprocessing
from lanekeep.driving.records import Progress
from lanekeep.driving.warp import Viewpoint
from lanekeep.sim.look import random_look
from lanekeep.sim.mesh import Material
from lanekeep.sim.render import Renderer
from lanekeep.training.recipe import Recipe, Sampling
from lanekeep.training.samples import Samples
from lanekeep.training.selection import epoch_order, select
from lanekeep.training.viewpoint import moved_curvature

CAR, CAMERA = Car(), Camera(fov_deg=110, pitch_deg=10)
RING = world_of(one_road(math.tau * 25, '<arc curvature="0.04"/>', loop=True))
moves = st.tuples(st.floats(-1.2, 1.2), st.floats(-0.2, 0.2))


@settings(max_examples=20)
@given(moves.filter(lambda move: abs(move[0]) > 0.3))
def test_a_moved_viewpoint_shows_what_the_simulator_draws_from_there(move):
    flat = RING.polygons[RING.polygons["material"] < Material.WALL]
    renderer, pose = Renderer(flat, CAMERA), RING.course("outer", "right", 0).route.pose(30)
    look = random_look(np.random.default_rng(3))._replace(pitch_rad=0.0)
    before, truth = (renderer.render(each, look) for each in (pose, pose.moved(0, *move)))
    moved = Viewpoint(CAMERA).view(before, *move)
    seen = Viewpoint(CAMERA).view(np.pad(np.full((118, 158, 3), 255, np.uint8), ((1, 1), (1, 1), (0, 0))), *move) == 255
    seen[:55] = False
    assert cv2.absdiff(moved, truth)[seen].mean() < 0.2 * cv2.absdiff(before, truth)[seen].mean()


@given(st.sampled_from(["outer", "outer-clockwise"]), moves, moves)
def test_a_moved_viewpoints_label_is_the_experts_from_there(way, start, move):
    route = RING.course(way, "right", 0).route
    expert, pose = RouteExpert(route, CAR), route.pose(30).moved(0, start[0] / 2, start[1] / 2)
    command, guidance = expert.step(pose, Progress(30, 0))
    labels = np.zeros(1, LABEL)
    labels[["curvature", "speed_mps", "offset_m", "heading_error_rad"]] = *command[:2], *guidance[3:5]
    found = moved_curvature(labels, CAR, *np.array(move)[:, None])[0]
    assert found == pytest.approx(expert.step(pose.moved(0, *move), Progress(30, 0))[0].curvature, abs=0.004)


def augmented(data, **changes):
    """A batch as it is, and changed."""
    steps = Preprocessing(width=160, height=78)
    same_looks = PLAIN.changed(brightness=0, colour=0, saturation=0, contrast=0, noise=0)
    samples = Samples(
        [data], Recipe(augmentation=same_looks.changed(**changes), preprocessing=steps, network={"lost": False})
    )
    return samples.batch(np.arange(len(data))), samples.batch(np.arange(len(data)), np.random.default_rng(0))


@pytest.mark.parametrize("gain", [0.002, 0.003, 0.004])
def test_a_shift_to_the_right_steers_right_by_its_gain_for_each_pixel(gain):
    plain, shifted = augmented(stripes(count=60), shift=1, shift_px=30, shift_gain=gain)
    right_px = 2 * (shifted.pixels[:, 0, :, 0].argmax(1) - plain.pixels[:, 0, :, 0].argmax(1))  # of 320
    assert np.ptp(right_px) > 50
    assert CAR.lock_fractions(plain.curvature) - CAR.lock_fractions(shifted.curvature) == pytest.approx(
        gain * right_px, abs=1e-5
    )


@pytest.mark.parametrize(("into", "side", "head"), [("mirrored", -1, 5), ("same", -1, 2), ("mirrored", 1, 2)])
def test_a_mirrored_left_turn_trains_a_right_turn_on_the_side_that_is_asked_for(into, side, head):
    plain, mirrored = augmented(stripes(count=9, turn=1.0, side=side), mirror=1, mirror_into=into)
    assert np.array_equal(mirrored.pixels, plain.pixels[:, :, ::-1])
    assert mirrored.curvature == pytest.approx(-plain.curvature)
    assert set(np.nonzero(mirrored.heads)[1]) == {head}


def test_a_road_whose_side_is_unknown_is_not_mirrored_and_that_is_said(caplog):
    plain, same = augmented(stripes(count=9, side=math.nan), mirror=1)
    assert np.array_equal(same.pixels, plain.pixels)
    assert "are not mirrored" in caplog.text


@pytest.mark.parametrize("change", [{"brightness": 0.5}, {"colour": 0.3}, {"shadow": 1}, {"blur": 1}, {"masking": 1}])
def test_a_change_of_looks_keeps_the_label(change):
    plain, changed = augmented(stripes(count=20), **change)
    assert (plain.pixels != changed.pixels).any(axis=(1, 2, 3)).mean() > 0.9
    assert changed.curvature == pytest.approx(plain.curvature, abs=1e-7)


def test_label_noise_and_tangent_steering_change_only_the_label():
    data = stripes()
    (plain, noisy), (_, tangent) = augmented(data, label_noise=0.1), augmented(data, tangent=1.1)
    before = CAR.lock_fractions(plain.curvature)
    assert np.std(CAR.lock_fractions(noisy.curvature) - before) == pytest.approx(0.1, abs=0.01)
    assert CAR.lock_fractions(tangent.curvature) == pytest.approx(1.1 * np.tan(before), abs=1e-6)
    assert np.array_equal(noisy.pixels, plain.pixels)


def test_a_crop_to_the_road_starts_at_the_horizon():
    _, row, depth = CAMERA.ground_to_pixels() @ (1e6, 0, 1)
    assert Preprocessing(crop="road").first_row(CAMERA) == round(row / depth)


def test_the_preview_is_a_picture():
    lanekeep("train", stripes(count=40).path, "--preview", "preview.png")
    assert cv2.imread("preview.png").std() > 10
    assert not list(Path().glob("*.onnx"))


def mix():
    """60,000 straight frames, 30,000 left, 10,000 right and 20,000 recoveries, at 20 Hz."""
    labels, rng = np.zeros(120_000, LABEL), np.random.default_rng(0)
    kind = rng.permutation(np.repeat([0, 1, -1, 2], [60_000, 30_000, 10_000, 20_000]))
    labels["time_s"], labels["manoeuvre"] = (
        np.arange(len(kind)) / 20,
        np.where(kind == 2, MANOEUVRES.index("recovering"), np.nan),
    )
    labels["curvature"] = CAR.curvatures(np.where(kind == 2, 0, kind) * rng.uniform(0.1, 1, len(kind)))
    return labels, kind


def selected(**sampling):
    labels, kind = mix()
    kept = select(labels, CAR, Sampling.parse(sampling, ""), np.random.default_rng(1))
    assert len(set(kept)) == len(kept)
    return [int((kind[kept] == each).sum()) for each in (0, 1, -1, 2)], labels[kept]


def test_a_fixed_composition_and_size():
    (straight, left, right, recovery), _ = selected(
        frames=62_000, composition={"straight": 0.45, "recovery": 0.25, "turns": 0.3}
    )
    assert (straight, left + right, recovery) == (27_900, 18_600, 15_500)


def test_a_ratio_takes_the_most_that_the_data_can_fill():
    (*nominal, recovery), _ = selected(composition={"nominal": 0.8, "recovery": 0.2})
    assert (sum(nominal), recovery) == (80_000, 20_000)


@pytest.mark.parametrize(
    ("sampling", "cause"),
    [
        (
            {"frames": 50_000, "composition": {"left": 0.5, "right": 0.5}},
            "can fill 20,000.*right needs 25,000 and has 10,000",
        ),
        ({"composition": {"straight": 45, "turns": 55}}, "less than or equal to 1"),
        ({"composition": {"straight": 0.5, "turns": 0.4}}, "add up to 0.9"),
        ({"composition": {"nominal": 0.5, "turns": 0.5}}, "overlap"),
    ],
)
def test_a_composition_that_cannot_be_filled_gives_the_numbers(sampling, cause):
    with pytest.raises(LanekeepError, match=cause):
        selected(**sampling)


def test_balance_peak_elimination_and_the_frame_margin():
    assert selected(balance=True)[0] == [60_000, 10_000, 10_000, 20_000]
    (straight, left, right, recovery), _ = selected(peak=2)
    assert (straight + recovery, left, right) == (math.ceil(2 * 120_000 / 39), 30_000, 10_000)
    assert np.diff(selected(spacing_s=1)[1]["time_s"]) == pytest.approx(1)


def test_hard_frames_are_picked_more_often():
    errors = np.repeat([0.01, 1.0], [900, 100])
    assert sorted(epoch_order(errors, 0, np.random.default_rng(0))) == list(range(1000))
    order = epoch_order(errors, 0.8, np.random.default_rng(0))
    assert (len(order), np.sum(order >= 900)) == (1000, pytest.approx(200, abs=5))
