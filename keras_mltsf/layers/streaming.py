"""The contract that makes one layer serve whole clips and streams alike.

A stream is a clip with invalid frames before and after it. A layer declares how far it looks and
has one unpadded `core`: `call` pads a clip and runs it, `step` puts cached frames in front and
runs it. State shapes, output length and look-ahead follow from the declarations.
"""

import math
from collections.abc import Sequence

import keras
from keras import ops

from keras_mltsf.layers.common import Shape, Tensor, blank_out, pad_time, trim_time, validity

State = dict[str, Tensor]


class StreamingLayer(keras.layers.Layer):
    """A layer from (batch, time, channels) to (batch, ceil(time / stride), width)."""

    left_context = 0
    right_context = 0
    stride = 1
    cannot_stream = ""
    """The reason, if this configuration needs the whole clip."""

    def __init__(self, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True

    def state_shapes(self, wait: int) -> dict[str, tuple[int, ...]]:
        """Shapes of the state, without the batch axis. It is float32 and starts at zero.

        Args:
            wait: further frames to hold back, so that the clip starts on a multiple of `stride`.
        """
        raise NotImplementedError

    def step(self, x: Tensor, valid: Tensor, state: State) -> tuple[Tensor, Tensor, State]:
        """From a multiple of `stride` new frames to outputs, their validity and the new state."""
        raise NotImplementedError


class WindowLayer(StreamingLayer):
    """A streaming layer whose output at a frame depends on a fixed window round it."""

    def prepare(self, x: Tensor) -> State:
        """Work on single frames, which a stream does once and caches. Zeros must give zeros."""
        return {"frames": x}

    def prepared_widths(self) -> dict[str, int]:
        raise NotImplementedError

    def core(self, window: State, valid: Tensor, training: bool = False) -> Tensor:
        """Outputs for all prepared frames but the context at each end."""
        raise NotImplementedError

    def call(self, x: Tensor, mask: Tensor | None = None, training: bool = False) -> Tensor:
        valid = validity(x, mask)
        margins = self.left_context, self.right_context + self.stride - 1
        window = self.prepare(pad_time(blank_out(x, valid), *margins))
        return self.core(window, pad_time(valid, *margins), training)

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor | None) -> Tensor | None:
        return strided(previous_mask, self.stride)

    def state_shapes(self, wait: int) -> dict[str, tuple[int, ...]]:
        cached = self.left_context + self.right_context + wait
        widths = self.prepared_widths().items()
        return {"valid": (cached,), **{name: (cached, width) for name, width in widths}}

    def step(self, x: Tensor, valid: Tensor, state: State) -> tuple[Tensor, Tensor, State]:
        new = self.prepare(blank_out(x, valid)) | {"valid": ops.cast(valid, x.dtype)}
        joined = {key: ops.concatenate([ops.cast(state[key], x.dtype), new[key]], 1) for key in new}
        cached = state["valid"].shape[1]
        wait = cached - self.left_context - self.right_context
        window = {key: trim_time(value, 0, wait) for key, value in joined.items()}
        valid = window.pop("valid") > 0.5
        return (
            self.core(window, valid),
            strided(trim_time(valid, self.left_context, self.right_context), self.stride),
            {key: value[:, x.shape[1] :] for key, value in joined.items()},
        )


class StreamChain:
    """Built streaming layers, one after another, as one pure step with named state.

    Attributes:
        stride: frames in for each step out.
        delay: steps by which the output lags. So many steps of invalid frames flush a stream.
        state_shapes: by name, without the batch axis. The state starts at zero.

    Example:
        >>> from keras_mltsf.layers import GlossEncoder
        >>> glosses = GlossEncoder((8, 8, 8))
        >>> glosses.build((None, None, 4))
        >>> chain = StreamChain(glosses.blocks)
        >>> chain.stride, chain.delay
        (4, 3)
    """

    def __init__(self, layers: Sequence[StreamingLayer]) -> None:
        self.layers = list(layers)
        self.stride = math.prod(layer.stride for layer in layers)
        self.delay = 0
        self.state_shapes: dict[str, tuple[int, ...]] = {}
        self._names: list[dict[str, str]] = []
        for layer in layers:
            if layer.cannot_stream:
                raise ValueError(f"`{layer.name}` cannot stream: {layer.cannot_stream}")
            wait = -(self.delay + layer.right_context) % layer.stride
            self.delay = (self.delay + layer.right_context + wait) // layer.stride
            shapes = layer.state_shapes(wait)
            self._names.append({key: f"{layer.name}_{key}" for key in shapes})
            self.state_shapes |= {self._names[-1][key]: shape for key, shape in shapes.items()}

    def step(self, x: Tensor, valid: Tensor, state: State) -> tuple[Tensor, Tensor, State]:
        updated: State = {}
        for layer, names in zip(self.layers, self._names, strict=True):
            x, valid, own = layer.step(x, valid, {key: state[name] for key, name in names.items()})
            updated |= {names[key]: ops.cast(value, "float32") for key, value in own.items()}
        return x, valid, updated


def strided(mask: Tensor | None, stride: int) -> Tensor | None:
    return mask if mask is None or stride == 1 else mask[:, ::stride]


def strided_shape(shape: Shape, stride: int, width: int) -> Shape:
    batch, time = shape[:2]
    return batch, None if time is None else -(-time // stride), width
