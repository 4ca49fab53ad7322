from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lanekeep.driving.geometry import Camera
from lanekeep.driving.images import to_rgb
from lanekeep.driving.preprocess import ROAD_LINE_RGB, ROAD_RGB, Preprocessing, prepare
from lanekeep.errors import LanekeepError

R, G, B = 200, 90, 30
Y, U, V = 116, 84, 181  # the same colour in BT.601
# encoding: the bytes of two rows of two pixels
TILES = {
    "rgb8": [[R, G, B] * 2] * 2,
    "bgr8": [[B, G, R] * 2] * 2,
    "rgba8": [[R, G, B, 255] * 2] * 2,
    "bgra8": [[B, G, R, 255] * 2] * 2,
    "rgb16": [[R, R, G, G, B, B] * 2] * 2,
    "bgr16": [[B, B, G, G, R, R] * 2] * 2,
    "yuv422": [[U, Y, V, Y]] * 2,
    "uyvy": [[U, Y, V, Y]] * 2,
    "yuv422_yuy2": [[Y, U, Y, V]] * 2,
    "yuyv": [[Y, U, Y, V]] * 2,
    "bayer_rggb8": [[R, G], [G, B]],
    "bayer_bggr8": [[B, G], [G, R]],
    "bayer_gbrg8": [[G, B], [R, G]],
    "bayer_grbg8": [[G, R], [B, G]],
    "8UC3": [[B, G, R] * 2] * 2,
    "8UC4": [[B, G, R, 255] * 2] * 2,
    "16UC3": [[B, B, G, G, R, R] * 2] * 2,
}
MOSAICS = [name for name in TILES if name.startswith("bayer")]
TILES |= {name.replace("8", "16"): np.repeat(TILES[name], 2, axis=1) for name in MOSAICS}


def image(rows, encoding, padding=0, width=8, height=6, **more):
    rows = np.pad(np.array(rows, np.uint8), ((0, 0), (0, padding)), constant_values=7)
    fields = {"encoding": encoding, "width": width, "height": height, "step": rows.shape[1], "is_bigendian": 0}
    return SimpleNamespace(**fields | more, data=rows.tobytes())


@pytest.mark.parametrize("padding", [0, 5])
@pytest.mark.parametrize("encoding", TILES)
def test_each_encoding_gives_the_same_colour(encoding, padding):
    rgb = to_rgb(image(np.tile(TILES[encoding], (3, 4)), encoding, padding))
    assert rgb.shape == (6, 8, 3)
    assert np.abs(rgb - np.array([R, G, B])).max() <= (2 if "y" in encoding[:2] else 0)


@pytest.mark.parametrize(("encoding", "colour"), [("nv21", [V, U]), ("nv12", [U, V])])
def test_planar_encodings(encoding, colour):
    rgb = to_rgb(image([[Y] * 8] * 6 + [colour * 4] * 3, encoding, padding=8))
    assert np.abs(rgb - np.array([R, G, B])).max() <= 2


def test_nv24_has_a_colour_for_each_pixel():
    rgb = to_rgb(image([[Y] * 8] * 6 + [[U, V, 128, 128] * 2] * 12, "nv24"))
    assert np.abs(rgb[:, ::2] - np.array([R, G, B])).max() <= 2
    assert not np.ptp(rgb[:, 1::2])


def compressed(pixels, format_name):
    return SimpleNamespace(format=format_name, data=cv2.imencode(".png", pixels)[1].tobytes())


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("encoding", MOSAICS)
def test_a_compressed_mosaic_comes_out_in_colour(encoding, bits):
    mosaic = (np.tile(TILES[encoding], (3, 4)) * (1 if bits == 8 else 257)).astype(f"u{bits // 8}")
    assert (to_rgb(compressed(mosaic, f"{encoding[:-1]}{bits}; png compressed ")) == (R, G, B)).all()


@pytest.mark.parametrize(
    ("format_name", "stored"),
    [
        ("png", (B, G, R)),
        ("bgra8; png compressed bgr8", (B, G, R)),
        ("bayer_rggb8; png compressed bgr8", (B, G, R)),
        ("rgb8; png compressed rgb8", (R, G, B)),
        ("bgr8; png compressed rgb8", (R, G, B)),
    ],
)
def test_a_compressed_image_has_the_order_that_its_format_names(format_name, stored):
    assert (to_rgb(compressed(np.full((6, 8, 3), stored, np.uint8), format_name)) == (R, G, B)).all()


def test_depths_are_no_picture():
    with pytest.raises(LanekeepError, match="depths"):
        to_rgb(compressed(np.zeros((6, 8), np.uint16), "16UC1; png compressed "))


def test_byte_order_is_honoured():
    rows = [[200, 0] * 8] * 6
    assert to_rgb(image(rows, "mono16", is_bigendian=1)).min() == 199
    assert to_rgb(image(rows, "mono16")).max() == 1


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_compressed_images(suffix):
    data = cv2.imencode(suffix, np.full((16, 16, 3), (B, G, R), np.uint8))[1].tobytes()
    rgb = to_rgb(SimpleNamespace(format="rgb8; jpeg compressed bgr8", data=data))
    assert np.abs(rgb - np.array([R, G, B])).max() <= 2


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_an_oversized_compressed_image_is_refused(suffix):
    data = cv2.imencode(suffix, np.zeros((8, 5000), np.uint8))[1].tobytes()
    with pytest.raises(LanekeepError, match="5000x8"):
        to_rgb(SimpleNamespace(format="", data=data))


@given(
    st.sampled_from([*TILES, "nv21", "nv24", "32FC1"]),
    *[st.integers(0, 12)] * 2,
    st.integers(0, 40),
    st.binary(max_size=200),
)
def test_any_message_is_an_image_or_a_refusal(encoding, width, height, step, data):
    message = SimpleNamespace(encoding=encoding, width=width, height=height, step=step, data=data, is_bigendian=0)
    try:
        assert to_rgb(message).shape == (height, width, 3)
    except LanekeepError as error:
        assert "image" in str(error)


@pytest.mark.parametrize("padding", [0, 24])
@pytest.mark.parametrize(
    ("encoding", "pixel_bytes"),
    [
        *[("rgb8", 3), ("bgr8", 3), ("rgba8", 4), ("bgra8", 4), ("mono8", 1), ("mono16", 2), ("rgb16", 6)],
        *[("bgra16", 8), ("yuv422", 2), ("yuv422_yuy2", 2), ("bayer_rggb8", 1), ("bayer_grbg8", 1)],
    ],
)
def test_the_result_is_cv_bridges(encoding, pixel_bytes, padding):
    bridge = pytest.importorskip("cv_bridge").CvBridge()
    from sensor_msgs.msg import Image

    rows = np.random.default_rng(0).integers(0, 256, (6, 8 * pixel_bytes))
    message = Image(**vars(image(rows, encoding, padding)))
    assert np.array_equal(to_rgb(message), bridge.imgmsg_to_cv2(message, "rgb8"))


@pytest.mark.parametrize("kind", ["jpg", "png"])
def test_the_compressed_result_is_cv_bridges(kind):
    bridge = pytest.importorskip("cv_bridge").CvBridge()
    message = bridge.cv2_to_compressed_imgmsg(np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8), kind)
    assert np.array_equal(to_rgb(message), bridge.compressed_imgmsg_to_cv2(message, "rgb8"))


@pytest.mark.parametrize("scale", [1, 5])
def test_the_top_35_percent_is_cut(scale):
    frame = np.zeros((120 * scale, 160 * scale, 3), np.uint8)
    frame[: 42 * scale] = 255
    assert prepare(frame, Camera(), Preprocessing()).max() == 0
    frame[: 43 * scale] = 255
    assert prepare(frame, Camera(), Preprocessing())[0].min() > 0


@pytest.mark.parametrize(("colour", "expected"), [("mask", [255, 255, 0]), ("mask_lines", [255, 0, 0])])
def test_masks(colour, expected):
    thirds = np.array([[ROAD_RGB, ROAD_LINE_RGB, (244, 35, 232)]], np.uint8)
    frame = cv2.resize(thirds, (800, 600), interpolation=cv2.INTER_NEAREST)
    mask = prepare(frame, Camera(sensor="segmentation"), Preprocessing(colour=colour))
    assert list(mask[30, [20, 80, 140], 0]) == expected
