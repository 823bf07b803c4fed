"""TensorFlow's own ops, for a CPU.

Without XLA nothing fuses a chain of `keras.ops`, so each op reads and writes a whole feature map.
For a batch norm that is half of a MobileNet's training step.
"""

from collections.abc import Callable, Sequence

import keras
from keras import ops

from keras_mltsf.layers.common import Tensor


def fused_batch_norm(
    images: Tensor, gamma: Tensor, beta: Tensor, epsilon: float
) -> tuple[Tensor, Tensor, Tensor]:
    """The normalised images, and each channel's mean and variance."""
    import tensorflow as tf

    normalised, mean, unbiased = tf.compat.v1.nn.fused_batch_norm(
        images, gamma, beta, epsilon=epsilon
    )
    count = ops.cast(ops.size(images) // images.shape[-1], "float32")
    return normalised, mean, unbiased * (count - 1) / count


def map_in_turn(
    work: Callable[[Tensor], list[Tensor]], count: Tensor, dtypes: Sequence[str]
) -> list[Tensor]:
    """The results for 0, 1, 2 and so on, stacked. `ops.map` may hold ten at once in memory."""
    numbers = ops.arange(count, dtype="int32")
    if keras.backend.backend() != "tensorflow":
        return ops.map(work, numbers)
    import tensorflow as tf

    return tf.map_fn(work, numbers, fn_output_signature=list(dtypes), parallel_iterations=1)


def scan(
    step: Callable[[Tensor, list[Tensor]], Tensor],
    first: Tensor,
    inputs: list[Tensor],
    reverse: bool = False,
) -> Tensor:
    """The state after each step. `ops.scan` fails on several inputs of an unknown length."""
    import tensorflow as tf

    return tf.scan(step, inputs, first, parallel_iterations=1, reverse=reverse)
