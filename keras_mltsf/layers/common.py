"""Argument checks and mask handling that the layers share."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

Tensor = Any
Shape = tuple[int | None, ...]

serializable = keras.saving.register_keras_serializable(package="keras_mltsf")


def one_of(name: str, value: Any, choices: Sequence[Any]) -> Any:
    if value not in choices:
        raise ValueError(f"`{name}` must be one of {tuple(choices)}. Received: {name}={value!r}")
    return value


def positive(name: str, values: int | Sequence[int]) -> tuple[int, ...]:
    """One or more whole numbers above zero, as a tuple."""
    numbers = tuple(values) if isinstance(values, Sequence) else (values,)
    if not numbers or not all(isinstance(number, int) and number > 0 for number in numbers):
        raise ValueError(f"`{name}` takes whole numbers above 0. Received: {name}={values!r}")
    return numbers


def channels_of(shape: Shape) -> int:
    if len(shape) != 3 or shape[-1] is None:
        raise ValueError(f"Expected features (batch, time, channels). Received: shape={shape}")
    return shape[-1]


def validity(x: Tensor, mask: Tensor | None) -> Tensor:
    """The mask as (batch, time) booleans; all true if there is none."""
    return ops.ones(ops.shape(x)[:2], "bool") if mask is None else ops.cast(mask, "bool")


def blank_out(x: Tensor, valid: Tensor) -> Tensor:
    """Zeros where not valid, whatever was there, NaN included."""
    return ops.where(ops.expand_dims(valid, -1), x, ops.zeros((), x.dtype))


def keep_valid(x: Tensor, valid: Tensor) -> Tensor:
    """`blank_out` for values that are known to be finite. A CPU multiplies faster than it picks."""
    return x * ops.expand_dims(ops.cast(valid, x.dtype), -1)


def pad_time(x: Tensor, left: int, right: int) -> Tensor:
    return ops.pad(x, [(0, 0), (left, right)] + [(0, 0)] * (len(x.shape) - 2))


def trim_time(x: Tensor, left: int, right: int) -> Tensor:
    return x[:, left : -right or None]


def frame_numbers(clips: Tensor, mask: Tensor | None) -> Tensor:
    """The place of each frame of (batch, time, ...) clips once time is folded into the batch.

    A clip's own frames stand in for its padding, so that the batch statistics of any image model
    are those of real frames.
    """
    batch, time = ops.shape(clips)[:2]
    places = ops.arange(time, dtype="int32")[None, :]
    if mask is not None:
        real = ops.cast(mask, "int32")
        lengths = ops.maximum(ops.sum(real, 1, keepdims=True), 1)
        turns = (places - ops.cumsum(real, axis=1)) % lengths
        stand_ins = ops.take_along_axis(ops.argsort(places - real * time, axis=1), turns, axis=1)
        places = ops.where(real > 0, places, stand_ins)
    return ops.reshape(places + time * ops.arange(batch, dtype="int32")[:, None], (-1,))


def fold_time(clips: Tensor) -> Tensor:
    return ops.reshape(clips, (-1, *clips.shape[2:]))


def unfold_time(features: Tensor, clips: Tensor, mask: Tensor | None) -> Tensor:
    """A vector for each frame of the clips, as (batch, time, width) with zeros for padding."""
    features = ops.reshape(features, (*ops.shape(clips)[:2], features.shape[-1]))
    return features if mask is None else blank_out(features, validity(features, mask))
