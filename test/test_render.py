import cv2
import numpy as np
import pytest
from roads import LANE_M, one_road, world_of

from lanekeep.driving.geometry import Camera, Pose
from lanekeep.driving.model import HEADS, ModelInfo
from lanekeep.driving.preprocess import ROAD_LINE_RGB, ROAD_RGB, Preprocessing
from lanekeep.driving.profile import Rig
from lanekeep.driving.warp import UNSEEN, Warp
from lanekeep.errors import LanekeepError
from lanekeep.sim import look, raster
from lanekeep.sim.maps import world_source
from lanekeep.sim.mesh import Material
from lanekeep.sim.render import Renderer
from lanekeep.sim.routing import plan_route

ROAD, IN_LANE = world_of(one_road()), Pose(100, -LANE_M / 2, 0)
LOOK = look.random_look(np.random.default_rng(3))._replace(shadow=1.0)


def at(image, camera, ahead, left):
    x, y, w = camera.ground_to_pixels() @ (ahead, left, 1)
    return tuple(int(value) for value in image[int(y / w), int(x / w)])


def test_the_compiled_loops_share_the_constants():
    assert (raster.SKY, raster.TERRAIN) == (Material.SKY, Material.TERRAIN)
    assert (raster.FIRST_STANDING, raster.BUILDING) == (Material.WALL, Material.BUILDING)
    assert (raster.TEXELS, raster.LEVELS) == (look.TEXELS, look.LEVELS)


@pytest.mark.parametrize("pitch", [0, 25])
def test_things_appear_where_the_pinhole_puts_them(pitch):
    camera = Camera(width=800, height=600, pitch_deg=pitch, sensor="segmentation")
    classes = Renderer(ROAD.polygons, camera).render(IN_LANE, LOOK)
    for left, colour in [(0, ROAD_RGB), (1.75, ROAD_LINE_RGB), (1.9, ROAD_RGB), (-1.75, ROAD_LINE_RGB)]:
        assert at(classes, camera, 8, left) == colour
    assert at(classes, camera, 8, -2.4) == (152, 251, 152)
    red, _, blue = at(Renderer(ROAD.polygons, camera.changed(sensor="rgb")).render(IN_LANE, LOOK), camera, 8, 1.75)
    assert red > 1.5 * blue  # the yellow line is on the left, and the order is RGB


def test_a_town_has_every_class_and_no_blend_of_them():
    world = world_source("town:3")(3)
    route, renderer = (
        plan_route(world.road_map, "random", "right", 0).route,
        Renderer(world.polygons, Camera(sensor="segmentation")),
    )
    frames = np.array([renderer.render(route.pose(station), LOOK) for station in range(0, 1000, 25)])
    assert np.array_equal(np.unique(frames.reshape(-1, 3), axis=0), np.unique(look.CLASS_RGB, axis=0))


def test_edges_are_antialiased():
    small = Renderer(ROAD.polygons, Camera()).render(IN_LANE, LOOK).astype(int)
    large = Renderer(ROAD.polygons, Camera(width=1120, height=840)).render(IN_LANE, LOOK)
    averaged, sampled = cv2.resize(large, (160, 120), interpolation=cv2.INTER_AREA).astype(int), large[3::7, 3::7]
    assert np.mean((small - averaged) ** 2) < 0.25 * np.mean((sampled - averaged) ** 2)


def test_shadows_fall_on_the_road_and_move_with_the_sun():
    def shade(sun):
        renderer, lit = Renderer(ROAD.polygons, Camera()), LOOK._replace(sun=np.array(sun, np.float32))
        poses = [IN_LANE.moved(step) for step in range(0, 250, 10)]
        return np.array([renderer.render(p, lit._replace(shadow=0.4)) < renderer.render(p, lit) for p in poses])

    from_left, from_right = (shade((0, side * 0.9, 0.44))[:, 80:, 70:90] for side in (1, -1))
    assert 0.01 < from_left.mean() < 0.9
    assert (from_left != from_right).mean() > 0.01


def test_a_frame_does_not_depend_on_the_frames_before_it():
    renderer = Renderer(ROAD.polygons, Camera())
    renderer.render(IN_LANE.moved(-20), LOOK)
    assert np.array_equal(renderer.render(IN_LANE, LOOK), Renderer(ROAD.polygons, Camera()).render(IN_LANE, LOOK))


def test_another_camera_is_warped_to_the_models_view_or_refused():
    model = ModelInfo(rig=Rig(), preprocessing=Preprocessing(), trained_heads=HEADS, min_coverage=0.22)
    other = Camera(width=800, height=600, fov_deg=90, forward_m=3.45, up_m=2.0, pitch_deg=0)
    warped = Warp(other, model)(Renderer(ROAD.polygons, other).render(IN_LANE, LOOK))[63:].astype(int)
    direct = Renderer(ROAD.polygons, Camera()).render(IN_LANE, LOOK)[63:]
    seen = (warped != UNSEEN).any(axis=2)
    assert 0.2 < seen.mean() < 0.6
    assert np.abs(warped - direct)[seen].mean() < 0.5 * np.abs(warped - np.roll(direct, 2, axis=1))[seen].mean()
    with pytest.raises(LanekeepError, match=r"sees \d+% of the model's view"):
        Warp(other.changed(fov_deg=50), model)
    with pytest.raises(LanekeepError, match="needs a rgb camera"):
        Warp(other.changed(sensor="segmentation"), model)
