"""One block of the gloss encoder."""

from typing import Any

import keras
from keras import ops

from keras_mltsf.layers.batch_norm import MaskedBatchNorm
from keras_mltsf.layers.common import (
    Shape,
    Tensor,
    channels_of,
    keep_valid,
    one_of,
    positive,
    serializable,
    trim_time,
)
from keras_mltsf.layers.devices import on_one_tensorflow_cpu
from keras_mltsf.layers.streaming import State, WindowLayer, strided_shape


@serializable
class TemporalConv(WindowLayer):
    """Convolution over time, batch norm, ReLU and, if `stride` is above 1, max pooling.

    Takes (batch, time, channels) and returns (batch, ceil(time / stride), width). Padding must
    follow the clip; it affects nothing and comes out as zeros. Looks `size // 2` frames ahead.

    Args:
        padding: what lies beyond a clip's ends: "zeros", or "edge" for its first and last frame.

    Example:
        >>> TemporalConv(16, size=5, stride=2)(keras.ops.ones((2, 7, 8))).shape == (2, 4, 16)
        True
    """

    def __init__(
        self, width: int, size: int = 5, stride: int = 1, padding: str = "edge", **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        (self.width,), (self.stride,) = positive("width", width), positive("stride", stride)
        if size < 3 or size % 2 == 0:
            raise ValueError(f"`size` must be odd and at least 3. Received: size={size}")
        self.size, self.padding = size, one_of("padding", padding, ("zeros", "edge"))
        self.left_context = self.right_context = size // 2
        self.conv = keras.layers.Conv1D(width, size, use_bias=False, dtype=self.dtype_policy)
        self.norm = MaskedBatchNorm(dtype=self.dtype_policy)

    def build(self, input_shape: Shape) -> None:
        self.channels = channels_of(input_shape)
        self.conv.build((None, None, self.channels))
        self.norm.build((None, None, self.width))

    def prepared_widths(self) -> dict[str, int]:
        return {"frames": self.channels}

    def core(self, window: State, valid: Tensor, training: bool = False) -> Tensor:
        x = window["frames"]
        if training and on_one_tensorflow_cpu():
            x = self._as_product(x, valid)
        else:
            x = self.conv(_repeat_edges(x, valid) if self.padding == "edge" else x)
        valid = trim_time(valid, self.left_context, self.right_context)
        x = keep_valid(ops.relu(self.norm(x, mask=valid, training=training)), valid)
        # After the ReLU, padding's zeros never win the pool.
        return ops.max_pool(x, self.stride, self.stride) if self.stride > 1 else x

    def _as_product(self, x: Tensor, valid: Tensor) -> Tensor:
        """The convolution. A CPU's own kernel spends longer laying out the weights than on it."""
        batch, length = ops.shape(valid)
        numbers = ops.reshape(ops.arange(batch * length, dtype="int32"), (batch, length))
        if self.padding == "edge":
            own = ops.where(valid, numbers, 0)[:, :, None]
            numbers = _repeat_edges(own, valid)[:, :, 0]
        taps = [trim_time(numbers, tap, self.size - 1 - tap) for tap in range(self.size)]
        rows = ops.take(ops.reshape(x, (-1, self.channels)), ops.stack(taps, -1), axis=0)
        kernel = ops.reshape(ops.cast(self.conv.kernel, x.dtype), (-1, self.width))
        product = ops.matmul(ops.reshape(rows, (-1, self.size * self.channels)), kernel)
        return ops.reshape(product, (batch, -1, self.width))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return strided_shape(input_shape, self.stride, self.width)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "width": self.width,
            "size": self.size,
            "stride": self.stride,
            "padding": self.padding,
        }


def _repeat_edges(x: Tensor, valid: Tensor) -> Tensor:
    """Fills the zeros before and after the valid frames with the first and last of those."""
    seen = ops.expand_dims(ops.cumsum(ops.cast(valid, "float32"), axis=1), -1)
    first = ops.sum(x * ops.cast(ops.equal(seen, 1), x.dtype), 1, keepdims=True)
    last = ops.sum(x * ops.cast(ops.equal(seen, seen[:, -1:]), x.dtype), 1, keepdims=True)
    return ops.where(ops.expand_dims(valid, -1), x, ops.where(seen < 0.5, first, last))
