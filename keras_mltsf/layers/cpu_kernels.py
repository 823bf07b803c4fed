"""TensorFlow's own kernels, for training on a CPU.

Without XLA nothing fuses a chain of `keras.ops`, so each op reads and writes a whole feature map.
For a batch norm that is half of a MobileNet's training step.
"""

import keras
from keras import ops

from keras_mltsf.layers.common import Tensor


def on_a_tensorflow_gpu() -> bool:
    if keras.backend.backend() != "tensorflow":
        return False
    import tensorflow as tf

    return bool(tf.config.get_visible_devices("GPU"))


def on_one_tensorflow_cpu() -> bool:
    if keras.backend.backend() != "tensorflow":
        return False
    import tensorflow as tf

    return not tf.distribute.has_strategy() and not on_a_tensorflow_gpu()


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
