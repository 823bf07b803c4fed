"""What each augmentation does to frames."""

import numpy as np
import pytest
from conftest import SMALL

from keras_mltsf import Batches, Dataset, MLTSFNet, load_settings
from keras_mltsf.data.frontends import Pixels
from keras_mltsf.settings import Augmentation
from keras_mltsf.training.pacing import frame_order, scaled_length

PIXELS = Pixels(25, 64, 64)


def restyled(frame, seed, **augment):
    out = np.zeros((2, *frame.shape), np.uint8)
    PIXELS.restyle([frame] * 2, out, Augmentation(**augment), np.random.default_rng(seed))
    np.testing.assert_array_equal(*out)  # one look for a whole row
    return out[0]


def test_flip_mirrors_the_rows_that_it_says_it_does(corpus):
    still = {"zoom": 0, "colour": 0, "speed": 0, "hold": 0, "resize": 36, "pack_frames": 0}
    data = Dataset(corpus / "train.csv", load_settings("tiny", **SMALL, **still))
    firsts, told = {data.frames(index)[0].tobytes() for index in range(len(data))}, []
    batches = Batches(data, MLTSFNet.from_preset(data.settings, data.vocabulary))
    for inputs, _ in (batches[index] for index in range(len(batches))):
        for frames, mirrored in zip(inputs["frames"], inputs["mirrored"], strict=True):
            assert (frames[0, :, ::-1] if mirrored else frames[0]).tobytes() in firsts
            told.append(mirrored)
    assert set(told) == {0, 1}


def test_zoom_scales_and_turns_round_the_centre_within_its_limits():
    frame, lengths, angles = np.zeros((64, 64, 3), np.uint8), [], []
    frame[30:34, 12:52] = 255
    for seed in range(40):
        weights = restyled(frame, seed, zoom=0.2)[..., 0].ravel()
        places = np.mgrid[:64, :64].reshape(2, -1)
        np.testing.assert_allclose(np.average(places, 1, weights), 31.5, atol=0.1)
        variances, axes = np.linalg.eigh(np.cov(places, aweights=weights))
        lengths.append(np.sqrt(12 * variances[1]) / 40)
        angles.append(np.degrees(np.arctan(axes[0, 1] / axes[1, 1])))
    assert np.exp(-0.27) < min(lengths) < 0.88 and 1.13 < max(lengths) < np.exp(0.27)
    assert -9 < min(angles) < -6 and 6 < max(angles) < 9


def test_colour_changes_contrast_and_brightness_within_their_limits():
    frame = np.full((64, 64, 3), 96, np.uint8)
    frame[32:] = 160
    pairs = np.array([restyled(frame, seed, colour=0.2)[[0, -1], 0] for seed in range(40)], float)
    contrast, middle = (pairs[:, 1] - pairs[:, 0]) / 64, pairs.mean(1) - 128
    assert 0.73 < contrast.min() < 0.85 and 1.15 < contrast.max() < 1.27
    assert 15 < np.abs(middle).max() < 33 and np.ptp(middle, axis=1).max() > 4


@pytest.mark.parametrize(("draw", "length"), [(-1, 80), (0, 100), (1, 120)])
def test_speed_shows_the_whole_clip_evenly(draw, length):
    augment = Augmentation(speed=0.2)
    assert scaled_length(100, augment, draw) == length
    order = frame_order(100, length, augment, np.random.default_rng(0))
    assert np.abs(order - np.arange(length) * 100 / length).max() < 1.3


def test_repeat_and_drop_is_uneven_but_keeps_the_order():
    augment = Augmentation(repeat_and_drop=0.2)
    assert scaled_length(100, augment, 0) == 96
    steps = np.diff(frame_order(100, 96, augment, np.random.default_rng(0)))
    assert steps.min() == 0 and (steps == 0).sum() >= 8 and (steps > 1).sum() >= 8
