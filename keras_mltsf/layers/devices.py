"""Where the backend is running, for the few layers that work otherwise on a CPU or on replicas."""

import keras
from keras import ops

from keras_mltsf.layers.common import Tensor


def on_a_gpu() -> bool:
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        return bool(tf.config.get_visible_devices("GPU"))
    if keras.backend.backend() == "jax":
        return not keras.distribution.list_devices()[0].startswith("cpu")
    return "cpu" not in str(getattr(ops.zeros(()), "device", "cpu"))


def on_a_tensorflow_gpu() -> bool:
    return keras.backend.backend() == "tensorflow" and on_a_gpu()


def take_frames(frames: Tensor, numbers: Tensor) -> Tensor:
    """The chosen ones, as float32."""
    if on_a_tensorflow_gpu():  # which has no kernel to gather uint8
        frames = ops.cast(frames, "float32")
    return ops.cast(ops.take(frames, numbers, axis=0), "float32")


def on_replicas() -> bool:
    """Whether a `tf.distribute` strategy is in force. On JAX a layer sees the whole batch."""
    if keras.backend.backend() != "tensorflow":
        return False
    import tensorflow as tf

    return tf.distribute.has_strategy()


def on_one_tensorflow_cpu() -> bool:
    return keras.backend.backend() == "tensorflow" and not on_replicas() and not on_a_gpu()


def replica_mean(x: Tensor) -> Tensor:
    """The mean of a tensor over the replicas, if there are any."""
    return ops.moments(ops.expand_dims(x, 0), [0], synchronized=True)[0] if on_replicas() else x


def sum_over_replicas(tensors: list[Tensor]) -> tuple[list[Tensor], int]:
    """The sums over the replicas, if there are any, and their number."""
    if not on_replicas():
        return tensors, 1
    import tensorflow as tf

    context = tf.distribute.get_replica_context()
    return context.all_reduce(tf.distribute.ReduceOp.SUM, tensors), context.num_replicas_in_sync
