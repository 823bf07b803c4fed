"""What both kinds of batches need, and handing batches to TensorFlow."""

from typing import Any

import keras
import numpy as np

from keras_mltsf.data.dataset import Dataset
from keras_mltsf.data.frontends import FrontEnd
from keras_mltsf.errors import InputError
from keras_mltsf.models import MLTSFNet

Arrays = dict[str, np.ndarray]


def check_front_ends(dataset: Dataset, model: MLTSFNet) -> None:
    if dataset.preprocessing != model.card.preprocessing:
        raise InputError(
            "the dataset and the model prepare frames differently; make the dataset with "
            "preprocessing=model.card.preprocessing"
        )


def empty_inputs(front_end: FrontEnd, size: int, length: int) -> Arrays:
    frames = np.zeros((size, length, *front_end.frame_shape), front_end.dtype)
    return {"frames": frames, "lengths": np.zeros(size, np.int32)}


def as_tf_dataset(batches: keras.utils.PyDataset, varying: tuple[str, ...]) -> Any:
    """With a signature. Keras would guess one, and take a length that two batches share as fixed.

    Args:
        varying: the arrays whose second axis differs from batch to batch.
    """
    import tensorflow as tf

    def shapes(arrays: Arrays) -> dict[str, tf.TensorShape]:
        return {
            name: tf.TensorShape((len(x), None, *x.shape[2:]) if name in varying else x.shape)
            for name, x in arrays.items()
        }

    first = batches[0]
    signature = tuple(map(shapes, first))
    dtypes = [array.dtype for array in tf.nest.flatten(first)]

    def load(index: tf.Tensor) -> Any:
        flat = tf.numpy_function(lambda i: tf.nest.flatten(batches[int(i)]), [index], dtypes)
        return tf.nest.map_structure(
            tf.ensure_shape, tf.nest.pack_sequence_as(signature, flat), signature
        )

    options = tf.data.Options()
    options.autotune.enabled = False  # closing an iterator may wait a minute for the tuner
    options.threading.private_threadpool_size = batches.workers
    loaded = tf.data.Dataset.range(len(batches)).map(load, batches.workers)
    return loaded.prefetch(batches.max_queue_size).with_options(options)
