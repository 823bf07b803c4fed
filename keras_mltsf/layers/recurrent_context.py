"""Context from earlier glosses, without look-ahead."""

from typing import Any

import keras
from keras import ops

from keras_mltsf.layers.common import (
    Shape,
    Tensor,
    blank_out,
    channels_of,
    keep_valid,
    positive,
    serializable,
    validity,
)
from keras_mltsf.layers.cpu_gru import gru_over_time
from keras_mltsf.layers.devices import on_one_tensorflow_cpu
from keras_mltsf.layers.streaming import State, StreamingLayer


@serializable
class RecurrentContext(StreamingLayer):
    """Adds a projection of a one-directional GRU's output to its input.

    Takes and returns (batch, time, channels). Masked steps leave the state as it is and come out
    as zeros. Never looks ahead.

    Attributes:
        strength: a weight that is not trained and scales the branch. `MLTSFNet.fit` raises it from
            0 to 1 part of the way through, as a model with context from the start learns to
            recite likely sentences instead of looking.

    Example:
        >>> RecurrentContext(16)(keras.ops.ones((2, 7, 8))).shape == (2, 7, 8)
        True
    """

    def __init__(self, units: int = 256, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        (self.units,) = positive("units", units)
        # The state is carried for minutes, so it is never rounded to half precision.
        self.gru = keras.layers.GRU(
            units, return_sequences=True, return_state=True, use_cudnn=False, dtype="float32"
        )
        self.gru.supports_masking = True  # it does, but some Keras versions warn that it does not

    def build(self, input_shape: Shape) -> None:
        channels = channels_of(input_shape)
        self.gru.build((None, None, channels))
        self.projection = keras.layers.Dense(channels, dtype=self.dtype_policy)
        self.projection.build((None, None, self.units))
        self.strength = self.add_weight(
            shape=(), initializer="ones", trainable=False, name="strength"
        )

    def call(self, x: Tensor, mask: Tensor | None = None, training: bool = False) -> Tensor:
        state = {"hidden": ops.zeros((ops.shape(x)[0], self.units), "float32")}
        return self.step(x, validity(x, mask), state, training)[0]

    def state_shapes(self, wait: int) -> dict[str, tuple[int, ...]]:
        return {"hidden": (self.units,)}

    def step(
        self, x: Tensor, valid: Tensor, state: State, training: bool = False
    ) -> tuple[Tensor, Tensor, State]:
        x, hidden = blank_out(x, valid), state["hidden"]
        if x.shape[1] == 1:  # a single step needs no loop, which TFLite's builtin ops lack
            hidden = ops.where(valid, self.gru.cell(x[:, 0], [hidden])[0], hidden)
            context = hidden[:, None]
        elif training and self.compute_dtype == "float32" and on_one_tensorflow_cpu():
            context, hidden = gru_over_time(x, valid, hidden, *self.gru.cell.weights)
        else:
            context, hidden = self.gru(x, initial_state=[hidden], mask=valid)
        x = x + ops.cast(self.strength, x.dtype) * self.projection(context)
        return keep_valid(x, valid), valid, {"hidden": hidden}

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"units": self.units}
