"""Whisper tiny (Radford et al., 2022; OpenAI) in Keras, as far as it takes to name a language.

That is its encoder, on a window of any length up to 30 s, and the first step of its decoder.
"""

from collections.abc import Mapping

import keras
import numpy as np
from keras import ops

from keras_mltsf.layers.common import Tensor
from keras_mltsf.lid.log_mel import BANDS
from keras_mltsf.lid.whisper import LANGUAGES

WIDTH, HEADS, LAYERS = 384, 6, 4
HEAD_WIDTH = WIDTH // HEADS
START, FIRST_LANGUAGE, NO_SPEECH = 50258, 50259, 50362
"""Tokens, which are rows of the decoder's embedding."""


class _Weights:
    """Makes Keras layers of the checkpoint's weights whose names start alike."""

    def __init__(self, stored: Mapping[str, np.ndarray], prefix: str) -> None:
        self._stored, self._prefix = stored, prefix

    def __truediv__(self, name: object) -> "_Weights":
        return _Weights(self._stored, f"{self._prefix}.{name}")

    @property
    def weight(self) -> np.ndarray:
        return self._stored[f"{self._prefix}.weight"]

    @property
    def bias(self) -> np.ndarray:
        return self._stored[f"{self._prefix}.bias"]

    def dense(self, x: Tensor, scale: float = 1.0) -> Tensor:
        return _dense(x, scale * self.weight.T, scale * self.bias)

    def norm(self, x: Tensor) -> Tensor:
        return _applied(keras.layers.LayerNormalization(epsilon=1e-5), x, self.weight, self.bias)

    def convolution(self, x: Tensor, stride: int) -> Tensor:
        padded = ops.pad(x, ((0, 0), (1, 1), (0, 0)))
        layer = keras.layers.Conv1D(WIDTH, 3, strides=stride)
        return _gelu(_applied(layer, padded, self.weight.T, self.bias))


def build(stored: Mapping[str, np.ndarray], frames: int, pooled: bool) -> keras.Model:
    """From a log-mel spectrogram (1, frames, 80) to logits (1, 100): `LANGUAGES`, then no speech.

    Args:
        stored: the weights of `openai/whisper-tiny`, by their names in its safetensors file.
        pooled: average neighbouring steps after the first attention. The original does not, but
            hardly minds, and all that follows takes half the time.
    """
    spectrogram, weights = keras.Input((frames, BANDS), batch_size=1), _Weights(stored, "model")
    heard = _encode(spectrogram, weights / "encoder", pooled)
    return keras.Model(spectrogram, _first_step(heard, weights / "decoder"))


def _encode(x: Tensor, encoder: _Weights, pooled: bool) -> Tensor:
    x = (encoder / "conv2").convolution((encoder / "conv1").convolution(x, 1), 2)
    x = x + (encoder / "embed_positions").weight[None, : x.shape[1]]
    for number in range(LAYERS):
        block = encoder / "layers" / number
        x = x + _attend((block / "self_attn_layer_norm").norm(x), block / "self_attn")
        if pooled and number == 0:
            x = keras.layers.AveragePooling1D(2)(x)
        x = x + _feed_forward(x, block)
    return (encoder / "layer_norm").norm(x)


def _attend(x: Tensor, attention: _Weights) -> Tensor:
    query, key, value = (
        ops.transpose(ops.reshape(projected, (1, -1, HEADS, HEAD_WIDTH)), (0, 2, 1, 3))
        for projected in (
            (attention / "q_proj").dense(x, HEAD_WIDTH**-0.5),
            _dense(x, (attention / "k_proj").weight.T),
            (attention / "v_proj").dense(x),
        )
    )
    mixed = ops.matmul(ops.softmax(ops.matmul(query, ops.swapaxes(key, 2, 3))), value)
    return (attention / "out_proj").dense(ops.reshape(ops.swapaxes(mixed, 1, 2), (1, -1, WIDTH)))


def _first_step(heard: Tensor, decoder: _Weights) -> Tensor:
    tokens = (decoder / "embed_tokens").weight
    start = tokens[START] + (decoder / "embed_positions").weight[0]
    x = keras.layers.Lambda(lambda _: ops.convert_to_tensor(start[None, None]))(heard)
    for number in range(LAYERS):
        block = decoder / "layers" / number
        x = x + _attend_alone((block / "self_attn_layer_norm").norm(x), block / "self_attn")
        query = (block / "encoder_attn_layer_norm").norm(x)
        x = x + _listen(query, heard, block / "encoder_attn")
        x = x + _feed_forward(x, block)
    rows = [*range(FIRST_LANGUAGE, FIRST_LANGUAGE + len(LANGUAGES)), NO_SPEECH]
    return _dense(ops.reshape((decoder / "layer_norm").norm(x), (1, WIDTH)), tokens[rows].T)


def _attend_alone(x: Tensor, attention: _Weights) -> Tensor:
    """A single token attends to itself whatever its query, so two products become one."""
    value, out = attention / "v_proj", attention / "out_proj"
    return _dense(x, (out.weight @ value.weight).T, out.weight @ value.bias + out.bias)


def _listen(x: Tensor, heard: Tensor, attention: _Weights) -> Tensor:
    """Cross-attention that projects one row for each head, and not every step of the window."""
    own_channels = np.eye(HEADS, dtype="float32").repeat(HEAD_WIDTH, 1)[None]
    queries = (attention / "q_proj").dense(x, HEAD_WIDTH**-0.5) * own_channels
    queries = _dense(queries, (attention / "k_proj").weight)
    mixed = ops.matmul(ops.softmax(ops.matmul(queries, ops.swapaxes(heard, 1, 2))), heard)
    values = ops.sum((attention / "v_proj").dense(mixed) * own_channels, 1, keepdims=True)
    return (attention / "out_proj").dense(values)


def _feed_forward(x: Tensor, block: _Weights) -> Tensor:
    return (block / "fc2").dense(_gelu((block / "fc1").dense((block / "final_layer_norm").norm(x))))


def _gelu(x: Tensor) -> Tensor:
    return ops.gelu(x, approximate=False)


def _dense(x: Tensor, kernel: np.ndarray, *bias: np.ndarray) -> Tensor:
    return _applied(keras.layers.Dense(kernel.shape[1], use_bias=bool(bias)), x, kernel, *bias)


def _applied(layer: keras.layers.Layer, x: Tensor, *weights: np.ndarray) -> Tensor:
    y = layer(x)
    layer.set_weights(weights)
    return y
