import numpy as np

from lanekeep.data.motion import agreement


def test_unrelated_pictures_say_nothing_about_the_steering():
    pictures = np.random.default_rng(0).integers(0, 256, (8, 60, 80), np.uint8)
    numbers = np.arange(120)
    assert agreement(numbers / 20, numbers % 8 / 10, numbers >= 0, lambda i: pictures[i % 8], 200) is None
