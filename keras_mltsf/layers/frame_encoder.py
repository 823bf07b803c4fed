"""Any image model as the encoder of a clip's frames."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_mltsf.layers.batch_norm import MaskedBatchNorm
from keras_mltsf.layers.colour_mix import mix_colours
from keras_mltsf.layers.common import (
    Shape,
    Tensor,
    fold_time,
    frame_numbers,
    serializable,
    unfold_time,
)
from keras_mltsf.layers.devices import on_a_gpu, on_one_tensorflow_cpu, on_replicas, take_frames
from keras_mltsf.layers.in_parts import in_parts

MOTION_GAIN = 4
BYTES_AT_ONCE = 1_200_000_000
"""Of the activations that a CPU keeps for the frames that it encodes together."""
USUAL_BATCH_FRAMES = 600
"""Taken for the size of a batch whose length varies."""


@serializable
class FrameEncoder(keras.layers.Layer):
    """Runs a backbone on each frame, with motion as a further input if asked.

    Takes pixels from 0 to 255, (batch, time, height, width, 3), and returns (batch, time, width).
    Masked frames stay out of the batch statistics and come out as zeros. Never looks ahead.
    On a CPU, many large frames are encoded in parts, so that memory does not grow with them.

    Args:
        backbone: a layer or model from float pixels, 0 to 255, to a vector or a feature map, which
            is averaged. It does its own normalisation.
        features: project to this width and normalise. 0 keeps the backbone's output as it is.
        motion: give the backbone a fourth channel: 128 plus 4 times the change in grey since the
            frame before, kept within 0 to 255. A clip's first frame has no change.
        gradient_share: back-propagate through only this random share of the frames.

    Example:
        >>> from keras_mltsf.layers import FCNBackbone
        >>> encoder = FrameEncoder(FCNBackbone((8, 16)), features=12, motion=True)
        >>> encoder(keras.ops.ones((2, 5, 32, 32, 3))).shape == (2, 5, 12)
        True
    """

    bytes_a_value = 480
    """What training keeps for each value of a frame. This is MobileNetV2's, which keeps much."""

    def __init__(
        self,
        backbone: keras.layers.Layer,
        features: int = 0,
        motion: bool = False,
        gradient_share: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs | {"autocast": False})  # differences need full precision
        if not 0 < gradient_share <= 1:
            raise ValueError(f"`gradient_share` must be in (0, 1]. Received: {gradient_share}")
        self.backbone, self.features = backbone, features
        self.motion, self.gradient_share = motion, gradient_share
        self.seeds = keras.random.SeedGenerator() if gradient_share < 1 else None
        self.supports_masking = True

    def build(self, input_shape: Shape) -> None:
        if isinstance(self.backbone, keras.Sequential) and not self.backbone.built:
            # One that is being loaded can be built only for its own input, of perhaps any size.
            first = self.backbone.get_config()["layers"][0]["config"]
            if "batch_shape" in first:
                self.backbone.build(tuple(first["batch_shape"]))
        encoded = self.backbone(keras.Input(self.backbone_shape(input_shape[2:])))
        self.width = self.features or encoded.shape[-1]
        if self.features:
            self.projection = keras.layers.Dense(
                self.width, use_bias=False, dtype=self.dtype_policy
            )
            self.norm = MaskedBatchNorm(dtype=self.dtype_policy)
            self.projection.build((None, encoded.shape[-1]))
            self.norm.build((None, self.width))

    def backbone_shape(self, frame_shape: Shape) -> Shape:
        return (*frame_shape[:-1], 3 + self.motion)

    def backbone_input(self, frame: Tensor, previous: Tensor | None, training: bool) -> Tensor:
        if previous is None:
            return frame
        if training and not on_one_tensorflow_cpu():
            change = ops.mean(frame - previous, -1, keepdims=True)
            return ops.concatenate([frame, ops.clip(128 + MOTION_GAIN * change, 0, 255)], -1)
        # The same, with a ReLU6 between two matrix products in place of the clipping.
        mix, to_six = np.eye(6, 4), 6 / 255
        mix[:, 3] = np.repeat([MOTION_GAIN / 3, -MOTION_GAIN / 3], 3)
        x = mix_colours([frame, previous], mix * to_six, np.r_[0, 0, 0, 128] * to_six, ops.relu6)
        return mix_colours([x], np.eye(4) / to_six, np.zeros(4))

    def call(self, frames: Tensor, mask: Tensor | None = None, training: bool = False) -> Tensor:
        chosen = [frame_numbers(frames, mask if training else None)]
        if self.motion:
            is_first = ops.equal(chosen[0] % ops.shape(frames)[1], 0)
            chosen.append(ops.where(is_first, chosen[0], chosen[0] - 1))
        flat = fold_time(frames)
        if training and self.gradient_share < 1:
            count = ops.shape(flat)[0]
            order = ops.argsort(keras.random.uniform((count,), seed=self.seeds))
            cut = -(-count * round(100 * self.gradient_share) // 100)
            learnt, frozen = (
                self._pooled_frames(flat, [ops.take(x, part) for x in chosen], training)
                for part in (order[:cut], order[cut:])
            )
            x = ops.concatenate([learnt, ops.stop_gradient(frozen)])
            x = ops.take(x, ops.argsort(order), axis=0)
        else:
            x = self._pooled_frames(flat, chosen, training)
        return unfold_time(self._projected(x, training), frames, mask)

    def encode(self, frame: Tensor, previous: Tensor | None = None) -> Tensor:
        """(frames, ...) to (frames, width). `previous` is needed if and only if `motion` is on."""
        pair = [ops.cast(x, "float32") for x in (frame, previous) if x is not None]
        return self._projected(self._pooled(self.backbone, *pair, training=False), training=False)

    def frames_at_once(self, shape: Sequence[int]) -> int | None:
        """How many frames of this shape are encoded together. None for all."""
        if len(shape) < 3 or on_a_gpu() or on_replicas():
            return None
        return max(BYTES_AT_ONCE // (self.bytes_a_value * math.prod(shape)), 8)

    def _pooled_frames(self, frames: Tensor, chosen: Sequence[Tensor], training: bool) -> Tensor:
        """`chosen` has the numbers of the frames, and with motion those of the frames before."""

        def encode(backbone: Callable[..., Tensor], x: Tensor, own: Sequence[Tensor]) -> Tensor:
            return self._pooled(backbone, *(take_frames(x, n) for n in own), training=training)

        most, count = self.frames_at_once(frames.shape[1:]), ops.shape(chosen[0])[0]
        if not most or (count if isinstance(count, int) else USUAL_BATCH_FRAMES) <= most:
            return encode(functools.partial(self.backbone, training=training), frames, chosen)
        return in_parts(encode, self.backbone, frames, chosen, most, self.compute_dtype, training)

    def _pooled(
        self,
        backbone: Callable[..., Tensor],
        frame: Tensor,
        previous: Tensor | None = None,
        *,
        training: bool,
    ) -> Tensor:
        x = backbone(self.backbone_input(frame, previous, training))
        return ops.cast(ops.mean(x, (1, 2)) if len(x.shape) == 4 else x, self.compute_dtype)

    def _projected(self, x: Tensor, training: bool) -> Tensor:
        return self.norm(self.projection(x), training=training) if self.features else x

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:2], self.width)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "backbone": keras.saving.serialize_keras_object(self.backbone),
            "features": self.features,
            "motion": self.motion,
            "gradient_share": self.gradient_share,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "FrameEncoder":
        backbone = keras.saving.deserialize_keras_object(config["backbone"])
        return cls(**config | {"backbone": backbone})
