"""The memory and time that a run is likely to take."""

import contextlib
import math
import os
from pathlib import Path

from keras_mltsf.data.dataset import Dataset
from keras_mltsf.errors import InputError
from keras_mltsf.models import MLTSFNet
from keras_mltsf.training import distribution
from keras_mltsf.training.batches import Batches

START_SECONDS = 15
BASE_GB, PARTS_GB = 1.0, 0.9
"""TensorFlow or JAX before any batch, and the graphs that encode frames in parts."""
GPU_SPEEDUP = 100
# By backbone, on two cores of a recent x86 CPU: seconds for a million input values. They are
# rounded from the runs in docs/figures.md.
_SECONDS = {
    "landmarks": 0.3, "dense": 20.0, "fcn": 0.06, "mobilenetv2": 0.17, "mobilenetv4": 0.07,
    "resnet18": 0.2,
}  # fmt: skip
_MOST_FEATURES = 12
"""Beyond so many, a track's width hardly adds to the work."""
_REGION_BYTES = 40
"""For each frame of a step, each frame of its regions and each of their features."""
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def forecast(model: MLTSFNet, batches: Batches, dev: Dataset | None, epochs: int) -> str:
    gpu = bool(distribution.gpus())
    shape = model.backbone.frame_shape
    values = math.prod(shape) if len(shape) > 1 else _MOST_FEATURES / 2
    values *= epochs * batches.frames_an_epoch()[0]
    seconds = _SECONDS[model.settings.model.encoder.backbone] * values / 1e6
    minutes = (START_SECONDS + seconds / (GPU_SPEEDUP if gpu else 1)) / 60
    time = f"{minutes / 60:.0f} hours" if minutes > 120 else f"{math.ceil(minutes)} min"
    where = "a GPU" if gpu else "two recent cores"
    return f"Expect about {gigabytes(model, batches, dev):.1f} GB and {time} on {where}."


def check_memory(model: MLTSFNet, batches: Batches, dev: Dataset | None) -> None:
    """The system would kill the run without a word, or crawl."""
    needed, present = gigabytes(model, batches, dev), machine_gigabytes()
    if needed > present and not distribution.gpus():
        raise InputError(
            f"this run needs about {needed:.1f} GB of memory, and the machine has {present:.1f}; "
            "try a smaller batch_size or pack_frames, shorter clips, or the "
            "preset 'landmarks' or 'tiny'"
        )


def gigabytes(model: MLTSFNet, batches: Batches, dev: Dataset | None) -> float:
    architecture, encoder = model.settings.model, model.frame_encoder
    frames, shape = batches.frames_an_epoch()[1], model.backbone.frame_shape
    clips = batches.dataset.bytes_in_memory + (dev.bytes_in_memory if dev else 0)
    waiting = (batches.workers + batches.max_queue_size + 1) * frames
    at_once = min(frames, encoder.frames_at_once(shape) or frames)
    kept = encoder.bytes_a_value * at_once
    base = BASE_GB + PARTS_GB if at_once < frames else BASE_GB
    regions = _REGION_BYTES * frames * sum(architecture.fusion.region_sizes) * encoder.width
    return base + (clips + (waiting + kept) * math.prod(shape) + regions) / 1e9


def machine_gigabytes() -> float:
    """Infinite where the system does not say."""
    limits = [math.inf]
    with contextlib.suppress(AttributeError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with contextlib.suppress(OSError, ValueError):
        limits.append(int(_CONTAINER_LIMIT.read_text()))
    return min(limits) / 1e9
