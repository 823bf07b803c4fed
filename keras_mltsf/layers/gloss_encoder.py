"""The gloss feature encoder."""

from collections.abc import Sequence
from typing import Any

import keras

from keras_mltsf.layers.common import Shape, Tensor, one_of, positive, serializable
from keras_mltsf.layers.streaming import strided, strided_shape
from keras_mltsf.layers.temporal_conv import TemporalConv


@serializable
class GlossEncoder(keras.layers.Layer):
    """Equations 3 and 4: two pooled convolutions of size 5, then one of size 3.

    Takes (batch, time, channels) and returns (batch, ceil(time / stride), widths[-1]). Padding
    must follow the clip; it affects nothing and comes out as zeros. Looks 10 frames beyond a
    step's last frame at stride 4. To stream it, give its `blocks` to a `StreamChain`.

    Args:
        stride: 4 is the paper's. 2 leaves out the second pool and 1 both, for very short signs.
        padding: see `TemporalConv`.

    Example:
        >>> GlossEncoder((8, 8, 16))(keras.ops.ones((2, 30, 4))).shape == (2, 8, 16)
        True
    """

    def __init__(
        self,
        widths: Sequence[int] = (512, 512, 1024),
        stride: int = 4,
        padding: str = "edge",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.widths, self.padding = positive("widths", widths), padding
        if len(self.widths) != 3:
            raise ValueError(f"`widths` must hold three numbers. Received: widths={widths!r}")
        self.stride = one_of("stride", stride, (1, 2, 4))
        strides = (min(stride, 2), max(stride // 2, 1), 1)
        self.blocks = [
            TemporalConv(*shape, padding, dtype=self.dtype_policy, name=f"{self.name}_{number}")
            for number, shape in enumerate(zip(self.widths, (5, 5, 3), strides, strict=True))
        ]
        self.supports_masking = True

    def build(self, input_shape: Shape) -> None:
        for block in self.blocks:
            block.build(input_shape)
            input_shape = block.compute_output_shape(input_shape)

    def call(self, x: Tensor, mask: Tensor | None = None, training: bool = False) -> Tensor:
        return self.levels(x, mask, training)[1]

    def levels(self, x: Tensor, mask: Tensor | None, training: bool) -> tuple[Tensor, Tensor]:
        """The first-level and the second-level features."""
        for block in self.blocks:
            first_level, x = x, block(x, mask=mask, training=training)
            mask = strided(mask, block.stride)
        return first_level, x

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor | None) -> Tensor | None:
        return strided(previous_mask, self.stride)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return strided_shape(input_shape, self.stride, self.widths[-1])

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "widths": list(self.widths),
            "stride": self.stride,
            "padding": self.padding,
        }
