"""Running an image model over many frames in bounded memory."""

from collections.abc import Callable, Sequence

import keras
from keras import ops

from keras_mltsf.layers.common import Tensor
from keras_mltsf.layers.cpu_kernels import map_in_turn

_SEEDS_A_PART = 4096
"""More random draws than any model makes in one call."""
_OWN_LOSSES = (
    "The backbone adds losses of its activations, which are lost when a CPU encodes so many frames "
    "in parts. Leave them out, or use smaller frames or batches."
)

Encode = Callable[[Callable[[Tensor], Tensor], Tensor, Sequence[Tensor]], Tensor]
"""From the image model, all frames and lists of the chosen ones to their features."""


def in_parts(
    encode: Encode,
    model: keras.layers.Layer,
    frames: Tensor,
    chosen: Sequence[Tensor],
    most: int,
    dtype: str,
    training: bool,
) -> Tensor:
    """`encode(model, frames, chosen)`, for at most so many frames at a time.

    The backward pass computes each part's activations again, which costs a third more work. A part
    is every nth frame, so its batch statistics are nearly those of the whole batch. The model runs
    without state, so dropout draws the same both times and moving statistics move once a step.
    """
    count = ops.shape(chosen[0])[0]
    parts = -(-count // most)
    size = -(-count // parts)
    weights, state = (
        [ops.copy(variable.value) for variable in variables]
        for variables in (model.trainable_variables, model.non_trainable_variables)
    )
    variables = model.non_trainable_variables if training else []
    moving = [n for n, variable in enumerate(variables) if not _is_seed(variable)]
    penalties = sum(weight.regularizer is not None for weight in model.trainable_weights)
    # A recomputed function gives gradients to its arguments alone.
    sources = [*weights, frames] if keras.backend.is_float_dtype(frames.dtype) else weights

    def part(number: Tensor) -> list[Tensor]:
        places = (number + parts * ops.arange(size, dtype="int32")) % count
        own = [ops.take(indices, places) for indices in chosen]
        before = [_ahead(x, number) if _is_seed(x) else x for x in state]
        after: list[list[Tensor]] = []

        def run(*sources: Tensor) -> list[Tensor]:
            def call(x: Tensor) -> Tensor:
                x, new, losses = model.stateless_call(
                    sources[: len(weights)], before, x, training=training, return_losses=True
                )
                if training and len(losses) > penalties:
                    raise ValueError(_OWN_LOSSES)
                after.append([ops.stop_gradient(ops.convert_to_tensor(new[n])) for n in moving])
                return x

            features = encode(call, sources[-1] if sources[len(weights) :] else frames, own)
            return [features, *after.pop()]

        return list((keras.remat(run) if training and sources else run)(*sources))

    features, *values = map_in_turn(part, parts, [dtype, *(variables[n].dtype for n in moving)])
    for n, of_parts in zip(moving, values, strict=True):
        variables[n].assign(state[n] + ops.mean(ops.stop_gradient(of_parts) - state[n], 0))
    for variable, old in zip(variables, state, strict=False):
        if _is_seed(old):
            variable.assign(_ahead(old, parts))
    return ops.reshape(ops.swapaxes(features, 0, 1), (-1, features.shape[-1]))[:count]


def _is_seed(x: Tensor) -> bool:
    return not keras.backend.is_float_dtype(x.dtype)


def _ahead(seed: Tensor, parts: Tensor) -> Tensor:
    return seed + ops.cast(_SEEDS_A_PART * parts, seed.dtype)
