"""The frame encoder for keypoints and ready-made features."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_mltsf.layers.common import Shape, Tensor, serializable
from keras_mltsf.layers.frame_encoder import MOTION_GAIN, FrameEncoder


@serializable
class TrackEncoder(FrameEncoder):
    """A `FrameEncoder` for (batch, time, features), which it standardises first.

    With `motion`, the backbone also gets each feature's change since the frame before.

    Example:
        >>> encoder = TrackEncoder(keras.layers.Dense(8), mean=[160, 120], scale=[40, 30])
        >>> encoder(keras.ops.ones((2, 5, 2))).shape == (2, 5, 8)
        True
    """

    def __init__(
        self,
        backbone: keras.layers.Layer,
        mean: Sequence[float],
        scale: Sequence[float],
        **kwargs: Any,
    ) -> None:
        super().__init__(backbone, **kwargs)
        self.mean, self.scale = tuple(mean), tuple(scale)

    def backbone_shape(self, frame_shape: Shape) -> Shape:
        return (len(self.mean) * (1 + self.motion),)

    def backbone_input(self, frame: Tensor, previous: Tensor | None, training: bool) -> Tensor:
        mean, scale = (ops.convert_to_tensor(list(v), "float32") for v in (self.mean, self.scale))
        x = (frame - mean) / scale
        if previous is None:
            return x
        return ops.concatenate([x, MOTION_GAIN * (frame - previous) / scale], -1)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"mean": list(self.mean), "scale": list(self.scale)}
