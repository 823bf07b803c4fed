"""The ways in which TensorFlow trains on a CPU give the plain ways' outputs and gradients."""

import numpy as np
import pytest
import tensorflow as tf
from conftest import randomise

from keras_mltsf import layers

CASES = {
    "edge": (lambda: layers.TemporalConv(5, stride=2), layers.temporal_conv),
    "zeros": (lambda: layers.TemporalConv(5, 3, padding="zeros"), layers.temporal_conv),
    "context": (lambda: layers.RecurrentContext(6), layers.recurrent_context),
}


@pytest.mark.parametrize("case", CASES)
def test_outputs_and_gradients_agree(case, monkeypatch):
    make, module = CASES[case]
    valid = np.arange(9) < [[9], [0], [5], [1]]
    x = np.random.default_rng(0).normal(size=(4, 9, 3)).astype("float32")
    x, layer = tf.constant(np.where(valid[:, :, None], x, np.nan)), make()
    layer.build(x.shape)
    randomise(layer)

    def step(x, mask):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = layer(x, mask=mask, training=True)
            loss = tf.reduce_sum(tf.sin(y))
        return y, *tape.gradient(loss, [x, *layer.trainable_weights])

    any_length = [tf.TensorSpec((None, None, 3)), tf.TensorSpec((None, None), "bool")]
    found = tf.function(step, input_signature=any_length)(x, valid)
    monkeypatch.setattr(module, "on_one_tensorflow_cpu", lambda: False)
    for got, wanted in zip(found, step(x, tf.constant(valid)), strict=True):
        assert np.abs(wanted).max() > 1e-2
        np.testing.assert_allclose(got, wanted, atol=1e-4)
