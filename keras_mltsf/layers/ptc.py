"""Position-aware Temporal Convolver."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_mltsf.layers.common import Shape, Tensor, keep_valid, one_of, serializable
from keras_mltsf.layers.region_fuser import RegionFuser, gather, locate, unflatten

TAPS = 3


@serializable
class PositionAwareTemporalConvolver(RegionFuser):
    """PTC, equations 8 to 10: one vector for each frame from the frames that `CFS` chose for it.

    Takes [features (batch, time, channels), offsets (batch, time, k)] and returns the features'
    shape. Offsets that point at masked frames or outside the clip are ignored, and masked frames
    come out as zeros. Looks as far ahead as the offsets do.

    The first convolution is linear, so each frame and each position is projected once and the
    projections are gathered, rather than convolving every frame k times.

    Args:
        positions, convolutions, pooling: the variants of the paper's Table 6.

    Example:
        >>> from keras_mltsf.layers import CFS, PTC
        >>> x = keras.random.normal((2, 30, 8))
        >>> PTC()([x, CFS(4)(x)]).shape == (2, 30, 8)
        True
    """

    def __init__(
        self, positions: bool = True, convolutions: bool = True, pooling: str = "max", **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.positions, self.convolutions = positions, convolutions
        self.pooling = one_of("pooling", pooling, ("max", "mean"))

    def build(self, input_shape: Sequence[Shape]) -> None:
        super().build(input_shape)
        channels, policy = self.channels, self.dtype_policy
        if self.positions:
            self.embedding = self.add_weight(
                shape=(2 * self.region_size + 1, channels),
                initializer=keras.initializers.RandomNormal(stddev=0.1),
                name="embedding",
            )
        self.convs, self.norms = [], []
        if self.convolutions:
            self.prepared_width = TAPS * channels
            for _ in range(2):
                self.convs.append(keras.layers.Conv1D(channels, TAPS, padding="same", dtype=policy))
                self.norms.append(keras.layers.LayerNormalization(epsilon=1e-5, dtype=policy))
        self.denses = [keras.layers.Dense(channels, dtype=policy) for _ in range(2)]
        for layer in (*self.convs, *self.norms):
            layer.build((None, self.region_size, channels))
        for layer in self.denses:
            layer.build((None, channels))

    def prepare(self, x: Tensor) -> Tensor:
        if not self.convolutions:
            return x
        by_tap = ops.transpose(ops.cast(self.convs[0].kernel, x.dtype), (1, 0, 2))
        return ops.matmul(x, ops.reshape(by_tap, (self.channels, self.prepared_width)))

    def fuse(self, window: Tensor, valid: Tensor, offsets: Tensor, margin: int) -> Tensor:
        rows, present = locate(valid, offsets, margin)
        x = self._first_convolution(window, rows) if self.convolutions else gather(window, rows)
        if self.positions:
            x = x + self._position_term(offsets, present, x.dtype)
        if self.convolutions:
            x = keep_valid(ops.relu(self.norms[0](x)), present)
            x = ops.relu(self.norms[1](self.convs[1](x)))
        x = keep_valid(x, present)
        if self.pooling == "mean":
            count = ops.sum(ops.cast(present, x.dtype), 1, keepdims=True)
            x = ops.sum(x, 1) / ops.maximum(count, 1)
        elif self.convolutions:
            x = ops.max(x, 1)  # after the ReLU, an absent frame's zero never wins
        else:
            x = ops.max(ops.where(present[:, :, None], x, ops.min(x, 1, keepdims=True)), 1)
        x = self.denses[1](ops.gelu(self.denses[0](x), approximate=False))
        return unflatten(x, offsets)

    def _first_convolution(self, window: Tensor, rows: Tensor) -> Tensor:
        # Row 0 of the table is the convolution's zero padding; then each frame has its three taps.
        table = ops.pad(ops.reshape(window, (-1, self.channels)), ((1, 0), (0, 0)))
        before = ops.pad(TAPS * rows[:, :-1] + 1, ((0, 0), (1, 0)))
        after = ops.pad(TAPS * rows[:, 1:] + 3, ((0, 0), (0, 1)))
        taps = [ops.take(table, index, axis=0) for index in (before, TAPS * rows + 2, after)]
        return taps[0] + taps[1] + taps[2] + ops.cast(self.convs[0].bias, window.dtype)

    def _position_term(self, offsets: Tensor, present: Tensor, dtype: Any) -> Tensor:
        k = self.region_size
        offsets = ops.clip(ops.reshape(ops.cast(offsets, "float32"), (-1, k, 1)), -k, k)
        one_hot = ops.equal(offsets, ops.arange(-k, k + 1, dtype="float32"))
        one_hot = ops.cast(ops.logical_and(one_hot, present[:, :, None]), dtype)
        embedding = ops.cast(self.embedding, dtype)
        if not self.convolutions:
            return ops.matmul(one_hot, embedding)
        projected = ops.reshape(self.prepare(embedding), (2 * k + 1, TAPS, self.channels))
        padded = ops.pad(one_hot, ((0, 0), (1, 1), (0, 0)))
        shifted = ops.concatenate([padded[:, tap : tap + k] for tap in range(TAPS)], -1)
        return ops.matmul(
            shifted, ops.reshape(ops.transpose(projected, (1, 0, 2)), (-1, self.channels))
        )

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "positions": self.positions,
            "convolutions": self.convolutions,
            "pooling": self.pooling,
        }
