"""Content-dependent Multi-scale Aggregator."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_mltsf.layers.common import Shape, Tensor, channels_of, one_of, serializable


@serializable
class ContentDependentMultiScaleAggregator(keras.layers.Layer):
    """CMA, equations 11 and 12: mixes the scales, with shares that depend on each frame.

    Takes [features, scale 1, scale 2, ...], each (batch, time, channels), and returns one of that
    shape. Works on each frame alone and passes the features' mask on.

    Args:
        aggregation: "dynamic" is the paper's; "average" is the rival of its Table 7.

    Example:
        >>> x = keras.random.normal((2, 30, 8))
        >>> ContentDependentMultiScaleAggregator()([x, 2 * x, 3 * x]).shape == (2, 30, 8)
        True
    """

    def __init__(self, aggregation: str = "dynamic", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.aggregation = one_of("aggregation", aggregation, ("dynamic", "average"))
        self.supports_masking = True

    def build(self, input_shape: Sequence[Shape]) -> None:
        if len(input_shape) < 2 or not isinstance(input_shape[0], Sequence):
            raise ValueError(f"Expected [features, scale, ...]. Received: shape={input_shape}")
        self.scales = len(input_shape) - 1
        self.gate = None
        if self.aggregation == "dynamic" and self.scales > 1:
            self.gate = keras.layers.Dense(self.scales, "softmax", dtype=self.dtype_policy)
            self.gate.build((None, None, channels_of(input_shape[0])))

    def shares(self, features: Tensor) -> Tensor:
        """Each scale's weight at each frame: (batch, time, scales)."""
        if self.gate is not None:
            return self.gate(features)
        return ops.full(
            (*ops.shape(features)[:2], self.scales), 1 / self.scales, self.compute_dtype
        )

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        features, *scales = inputs
        shares = self.shares(features)
        first, *others = (shares[:, :, i : i + 1] * scale for i, scale in enumerate(scales))
        return sum(others, first)

    def compute_mask(self, inputs: Any, previous_mask: Sequence[Tensor | None] | None) -> Any:
        return previous_mask[0] if previous_mask else None

    def compute_output_shape(self, input_shape: Sequence[Shape]) -> Shape:
        return input_shape[1]

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"aggregation": self.aggregation}
