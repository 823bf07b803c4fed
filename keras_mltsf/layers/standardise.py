"""Shifting and scaling pixels in a way that survives int8."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_mltsf.layers.colour_mix import mix_colours
from keras_mltsf.layers.common import Shape, Tensor, serializable
from keras_mltsf.layers.devices import on_one_tensorflow_cpu


@serializable
class Standardise(keras.layers.Layer):
    """(pixels - mean) / deviation for each channel, in float32.

    Example:
        >>> float(Standardise([1, 2], [2, 4])(np.array([[3, 10]]))[0, 1])
        2.0
    """

    def __init__(self, mean: Sequence[float], deviation: Sequence[float], **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.mean, self.deviation = tuple(mean), tuple(deviation)

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        x, scale = ops.cast(x, "float32"), 1 / np.array(self.deviation, "float32")
        shift = -np.array(self.mean, "float32") * scale
        if training and not on_one_tensorflow_cpu():
            return ops.add(ops.multiply(x, scale), shift)
        return mix_colours([x], np.diag(scale), shift)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"mean": list(self.mean), "deviation": list(self.deviation)}
