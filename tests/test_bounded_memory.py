"""Work that is done in parts gives what it would give at once, on every backend."""

import keras
import numpy as np
import pytest
from conftest import randomise
from keras import ops

from keras_mltsf import layers
from keras_mltsf.layers import frame_encoder, mltsf

numpy = ops.convert_to_numpy
CLIPS = np.random.default_rng(0).integers(0, 256, (2, 13, 6, 6, 3), dtype="uint8")


def one_step(middle, clips=CLIPS, before=()):
    """The model, its output before one step of training, and its weights' changes."""
    keras.utils.set_random_seed(0)
    image_model = keras.Sequential([keras.layers.Conv2D(3, 3, activation="tanh"), *middle])
    encoder = layers.FrameEncoder(keras.Sequential([keras.layers.Rescaling(1 / 255), image_model]))
    model = keras.Sequential(
        [keras.Input(clips.shape[1:], dtype=clips.dtype.name), *before, encoder]
    )
    model.compile(keras.optimizers.SGD(1.0), lambda _, y: ops.mean(y * ops.arange(13.0)[:, None]))
    output, weights = model.predict_on_batch(clips), model.get_weights()
    loss = model.train_on_batch(clips, np.zeros(2))
    changes = [new - old for new, old in zip(model.get_weights(), weights, strict=True)]
    return output, loss, changes


def in_parts(patch):
    patch.setattr(frame_encoder, "BYTES_AT_ONCE", 0)  # which leaves the least, eight frames


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_frames_in_parts_give_the_same_features_and_gradients(dtype, monkeypatch):
    def step():
        keras.utils.set_random_seed(1)  # a layer draws its seed when it is made
        return one_step([], CLIPS.astype(dtype), [keras.layers.Dense(3)] * (dtype == "float32"))

    wanted = step()
    in_parts(monkeypatch)
    for got, own in zip(*map(keras.tree.flatten, (step(), wanted)), strict=True):
        assert np.abs(own).max() > 1e-4
        np.testing.assert_allclose(got, own, rtol=1e-3, atol=1e-5)


def test_moving_statistics_move_once_a_step(monkeypatch):
    wanted = one_step([layers.MaskedBatchNorm()])[2][-2:]
    in_parts(monkeypatch)
    np.testing.assert_allclose(one_step([layers.MaskedBatchNorm()])[2][-2:], wanted, atol=2e-3)


def test_the_backward_pass_drops_what_the_forward_pass_dropped(monkeypatch):
    """The loss is linear in the last kernel, so its gradient times that kernel is the loss."""
    in_parts(monkeypatch)
    last = keras.layers.Dense(1, use_bias=False, kernel_initializer="ones")
    _, loss, changes = one_step([keras.layers.Dropout(0.7), last])
    assert -changes[-1].sum() == pytest.approx(loss, rel=1e-3)


def test_a_penalty_on_weights_counts_and_one_on_activations_is_refused(monkeypatch):
    wanted = one_step([keras.layers.Dense(2, kernel_regularizer="l2")])[1]
    in_parts(monkeypatch)
    assert one_step([keras.layers.Dense(2, kernel_regularizer="l2")])[1] == pytest.approx(
        wanted, rel=1e-4
    )
    with pytest.raises(ValueError, match="losses of its activations"):
        one_step([keras.layers.Dense(2, activity_regularizer="l2")])


@pytest.mark.parametrize("time", [8, 9, 31])
def test_a_clip_is_fused_in_blocks_as_it_is_whole(time, monkeypatch):
    x = np.random.default_rng(time).normal(size=(2, time, 6)).astype("float32")
    mask = ops.convert_to_tensor(np.arange(time) < [[time], [time - 3]])
    layer = layers.MLTSF((3, 2))
    layer.build(x.shape)
    wanted = numpy(randomise(layer)(x, mask=mask))
    monkeypatch.setattr(mltsf, "BLOCK_FRAMES", 4)
    np.testing.assert_allclose(numpy(layer(x, mask=mask)), wanted, atol=1e-5)
