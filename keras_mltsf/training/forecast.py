"""The memory and time that a run is likely to take."""

import math

from keras_mltsf.training.batches import Batches

START_SECONDS = 15
BASE_GB = 1.0
"""TensorFlow or JAX, before any batch."""
GPU_SPEEDUP = 100
# By backbone, on two cores of a recent x86 CPU: seconds and GB for a million input values in a
# step. They are rounded from the runs in docs/figures.md.
_COSTS = {
    "landmarks": (0.3, 1.0),
    "dense": (20.0, 30.0),
    "fcn": (0.12, 0.25),
    "mobilenetv2": (0.17, 0.5),
    "resnet18": (0.15, 0.25),
}
_MOST_FEATURES = 12
"""Beyond so many, a track's width hardly adds to the work."""


def forecast(batches: Batches, epochs: int, gpu: bool) -> str:
    dataset = batches.dataset
    backbone, shape = dataset.settings.model.backbone, dataset.preprocessing.frame_shape
    values = math.prod(shape) if len(shape) > 1 else _MOST_FEATURES / 2
    seconds, gigabytes = (cost * values / 1e6 for cost in _COSTS[backbone])
    frames, largest = batches.frames_an_epoch()
    seconds *= epochs * frames / (GPU_SPEEDUP if gpu else 1)
    memory = BASE_GB + dataset.bytes_in_memory / 1e9 + gigabytes * largest
    minutes = (START_SECONDS + seconds) / 60
    time = f"{minutes / 60:.0f} hours" if minutes > 120 else f"{math.ceil(minutes)} min"
    return f"Expect about {memory:.1f} GB and {time} on {'a GPU' if gpu else 'two recent cores'}."
