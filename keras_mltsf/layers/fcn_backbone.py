"""The paper's frame feature extractor."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_mltsf.layers.batch_norm import MaskedBatchNorm
from keras_mltsf.layers.common import (
    Shape,
    Tensor,
    fold_time,
    frame_numbers,
    one_of,
    positive,
    serializable,
    unfold_time,
)
from keras_mltsf.layers.devices import on_one_tensorflow_cpu, take_frames
from keras_mltsf.layers.standardise import Standardise


@serializable
class FCNBackbone(keras.layers.Layer):
    """Equations 1 and 2 and Table 2: convolutions with batch norm and ReLU, then a global average.

    Takes pixels from 0 to 255, as images (batch, height, width, channels) or as clips with a time
    axis after the batch, and returns `widths[-1]` features for each. Masked frames of a clip stay
    out of the batch statistics and come out as zeros. Each frame is encoded alone.

    Args:
        downsample: how each convolution that changes the width halves the picture. "pool" is the
            paper's max pooling. "stride" takes a quarter of the work, and starts with a 5x5 kernel.

    Example:
        >>> FCNBackbone((8, 16))(keras.ops.ones((2, 5, 32, 32, 3))).shape == (2, 5, 16)
        True
    """

    def __init__(
        self,
        widths: Sequence[int] = (32, 32, 64, 64, 128, 128, 256, 256, 512, 512),
        downsample: str = "pool",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.widths = positive("widths", widths)
        self.downsample = one_of("downsample", downsample, ("pool", "stride"))
        self._halves = [a != b for a, b in zip((0, *self.widths), self.widths, strict=False)]
        strided = downsample == "stride"
        self.convs = [
            keras.layers.Conv2D(
                width,
                5 if strided and index == 0 else 3,
                strides=2 if strided and self._halves[index] else 1,
                padding="same",
                use_bias=False,
                dtype=self.dtype_policy,
            )
            for index, width in enumerate(self.widths)
        ]
        self.norms = [MaskedBatchNorm(dtype=self.dtype_policy) for _ in self.widths]
        self.supports_masking = True

    def build(self, input_shape: Shape) -> None:
        smallest = 2 ** sum(self._halves) if self.downsample == "pool" else 1
        if (
            len(input_shape) not in (4, 5)
            or min(side or 0 for side in input_shape[-3:-1]) < smallest
        ):
            raise ValueError(
                f"Expected images or clips of a fixed size of at least {smallest} px. "
                f"Received: shape={input_shape}"
            )
        channels = input_shape[-1] or 0
        self.standardise = Standardise([127.5] * channels, [127.5] * channels)
        for conv, norm in zip(self.convs, self.norms, strict=True):
            conv.build((None, None, None, channels))
            channels = conv.filters
            norm.build((None, None, None, channels))

    def call(self, x: Tensor, mask: Tensor | None = None, training: bool = False) -> Tensor:
        if len(x.shape) == 4:
            return self._encode(x, training)
        frames = take_frames(fold_time(x), frame_numbers(x, mask)) if training else fold_time(x)
        return unfold_time(self._encode(frames, training), x, mask)

    def _encode(self, x: Tensor, training: bool) -> Tensor:
        x = ops.cast(self.standardise(x, training=training), self.compute_dtype)
        for conv, norm, halves in zip(self.convs, self.norms, self._halves, strict=True):
            if not halves or self.downsample == "stride":
                x = norm(conv(x), training=training)
            elif training and x.shape[1] % 2 == x.shape[2] % 2 == 0 and not on_one_tensorflow_cpu():
                x = _pooled_block(x, conv, norm)
            else:
                x = ops.max_pool(norm(conv(x), training=training), 2, 2)
            x = ops.relu(x)
        return ops.mean(x, (1, 2))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:-3], self.widths[-1])

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"widths": list(self.widths), "downsample": self.downsample}


def _pooled_block(x: Tensor, conv: keras.layers.Conv2D, norm: MaskedBatchNorm) -> Tensor:
    """Convolution, batch norm and 2x2 max pooling, rearranged to move less memory in training.

    Scaling by a positive number keeps the order, so with gamma's sign moved into the pool, only
    the pooled quarter of the values needs normalising.
    """
    height, width, channels = x.shape[1] // 2, x.shape[2] // 2, conv.filters
    if x.shape[-1] <= 4:
        y = ops.reshape(
            _four_phases(x, ops.cast(conv.kernel, x.dtype)), (-1, height, width, 4, channels)
        )
        corners = [3]
    else:
        y = ops.reshape(conv(x), (-1, height, 2, width, 2, channels))
        corners = [2, 4]
    scale, shift = norm.coefficients(y, training=True)
    sign = ops.where(scale < 0, -1.0, 1.0)
    return norm.affine(ops.max(y * ops.cast(sign, y.dtype), tuple(corners)), scale * sign, shift)


def _four_phases(x: Tensor, kernel: Tensor) -> Tensor:
    """A 3x3 convolution at the four corners of each 2x2 cell, side by side in the channels.

    It runs as one 2x2 convolution on a space-to-depth input, which has enough channels to fill a
    GPU's matrix units.
    """
    height, width = x.shape[1] // 2 + 1, x.shape[2] // 2 + 1
    spare = (0, 4 - x.shape[-1])
    cells = ops.reshape(ops.pad(x, ((0, 0), (1, 1), (1, 1), spare)), (-1, height, 2, width, 8))
    cells = ops.reshape(ops.transpose(cells, (0, 1, 3, 2, 4)), (-1, height, width, 16))
    shifted = [
        ops.pad(kernel, ((i, 1 - i), (j, 1 - j), spare, (0, 0))) for i in (0, 1) for j in (0, 1)
    ]
    taps = ops.reshape(ops.concatenate(shifted, -1), (2, 2, 2, 8, -1))
    return ops.conv(cells, ops.reshape(ops.transpose(taps, (0, 2, 1, 3, 4)), (2, 2, 16, -1)))
