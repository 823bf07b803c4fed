"""The paper's rival to PTC."""

from collections.abc import Sequence

import keras
from keras import ops

from keras_mltsf.layers.common import Shape, Tensor, serializable, trim_time
from keras_mltsf.layers.region_fuser import RegionFuser, gather, locate, unflatten


@serializable
class SparseAttention(RegionFuser):
    """Table 8: averages the chosen frames, weighted by their likeness, then projects the result.

    Inputs, outputs, masking and look-ahead are those of `PTC`.

    Example:
        >>> from keras_mltsf.layers import CFS
        >>> x = keras.random.normal((2, 30, 8))
        >>> SparseAttention()([x, CFS(4)(x)]).shape == (2, 30, 8)
        True
    """

    def build(self, input_shape: Sequence[Shape]) -> None:
        super().build(input_shape)
        self.projection = keras.layers.Dense(self.channels, dtype=self.dtype_policy)
        self.projection.build((None, self.channels))

    def fuse(self, window: Tensor, valid: Tensor, offsets: Tensor, margin: int) -> Tensor:
        rows, present = locate(valid, offsets, margin)
        chosen = gather(window, rows)
        own = ops.reshape(trim_time(window, margin, margin), (-1, 1, self.channels))
        scores = ops.cast(ops.sum(own * chosen, -1), "float32") * self.channels**-0.5
        shares = ops.cast(ops.softmax(ops.where(present, scores, -1e30)), chosen.dtype)
        return unflatten(self.projection(ops.sum(shares[:, :, None] * chosen, 1)), offsets)
