"""What the layers that fuse CFS's chosen frames have in common."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_mltsf.layers.common import Shape, Tensor, blank_out, channels_of, pad_time, validity


class RegionFuser(keras.layers.Layer):
    """From [features (batch, time, channels), offsets (batch, time, k)] to the features' shape."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True

    def build(self, input_shape: Sequence[Shape]) -> None:
        if len(input_shape) != 2 or not isinstance(input_shape[0], Sequence):
            raise ValueError(f"Expected [features, offsets]. Received: shape={input_shape}")
        self.channels, self.region_size = map(channels_of, input_shape)
        self.prepared_width = self.channels

    def prepare(self, x: Tensor) -> Tensor:
        """Work on single frames, `prepared_width` wide. Zeros must give zeros."""
        return x

    def fuse(self, window: Tensor, valid: Tensor, offsets: Tensor, margin: int) -> Tensor:
        """One vector for each prepared frame but the `margin` at each end."""
        raise NotImplementedError

    def call(self, inputs: Sequence[Tensor], mask: Sequence[Tensor | None] | None = None) -> Tensor:
        x, offsets = inputs
        valid = validity(x, self.compute_mask(inputs, mask))
        window = self.prepare(pad_time(blank_out(x, valid), 1, 1))
        return blank_out(self.fuse(window, pad_time(valid, 1, 1), offsets, 1), valid)

    def compute_mask(self, inputs: Any, previous_mask: Sequence[Tensor | None] | None) -> Any:
        return previous_mask[0] if previous_mask else None

    def compute_output_shape(self, input_shape: Sequence[Shape]) -> Shape:
        return input_shape[0]


def locate(valid: Tensor, offsets: Tensor, margin: int) -> tuple[Tensor, Tensor]:
    """The chosen frames' rows in the flattened window, and which are real: (batch * time, k)."""
    batch, length = ops.shape(valid)
    own = ops.arange(ops.shape(offsets)[1], dtype="int32")[None, :, None] + margin
    first = ops.arange(batch, dtype="int32")[:, None, None] * length
    rows = ops.minimum(ops.maximum(own + offsets, 0), length - 1) + first
    rows = ops.reshape(rows, (-1, offsets.shape[-1]))
    return rows, ops.take(ops.reshape(ops.cast(valid, "float32"), (-1,)), rows, axis=0) > 0.5


def gather(window: Tensor, rows: Tensor) -> Tensor:
    return ops.take(ops.reshape(window, (-1, window.shape[-1])), rows, axis=0)


def unflatten(x: Tensor, like: Tensor) -> Tensor:
    return ops.reshape(x, (*ops.shape(like)[:2], x.shape[-1]))
