"""Using the machine's GPUs: mixed precision, and data parallelism by the backend's own means."""

import contextlib
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import keras

from keras_mltsf.errors import InputError

T = TypeVar("T")

_CUDA_PACKAGES = {"tensorflow": "tensorflow[and-cuda]", "jax": "jax[cuda13]"}


def gpus() -> list[str]:
    if keras.backend.backend() != "jax":
        return _tensorflow_devices("GPU")
    return [name for name in keras.distribution.list_devices() if name.startswith(("gpu", "cuda"))]


def idle_gpu() -> str:
    """A warning if the machine has an NVIDIA GPU that the backend cannot use.

    The backend says why among its other messages, which the `mltsf` command hides.
    """
    backend = keras.backend.backend()
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if backend not in _CUDA_PACKAGES or gpus() or is_hidden or not shutil.which("nvidia-smi"):
        return ""
    listed = subprocess.run(["nvidia-smi", "--list-gpus"], capture_output=True, text=True)
    if not listed.stdout.startswith("GPU"):
        return ""
    return (
        f"Warning: this machine has an NVIDIA GPU, but {backend} could not load CUDA. Install "
        f"'{_CUDA_PACKAGES[backend]}', or set MLTSF_DEBUG=1 to see its reason."
    )


def _tensorflow_devices(kind: str) -> list[str]:
    if keras.backend.backend() != "tensorflow":
        return []
    import tensorflow as tf

    return [device.name for device in tf.config.list_logical_devices(kind)]


def join_cluster() -> tuple[int, int]:
    """Joins the JAX job that Keras's `KERAS_DISTRIBUTION_*` variables describe, if they are set.

    Returns this process's number and the number of processes.
    """
    processes = int(os.environ.get("KERAS_DISTRIBUTION_NUM_PROCESSES", 1))
    if processes == 1:
        return 0, 1
    if keras.backend.backend() != "jax":
        raise InputError("training on several machines needs KERAS_BACKEND=jax")
    keras.distribution.initialize()
    return int(os.environ["KERAS_DISTRIBUTION_PROCESS_ID"]), processes


def training_policy() -> str:
    """bfloat16 on a GPU that computes in it; float32 elsewhere."""
    if keras.backend.backend() == "tensorflow" and gpus():
        import tensorflow as tf

        details = map(
            tf.config.experimental.get_device_details, tf.config.list_physical_devices("GPU")
        )
        if any(gpu.get("compute_capability", (0, 0)) < (8, 0) for gpu in details):
            return "float32"
    return "mixed_bfloat16" if gpus() else "float32"


@contextlib.contextmanager
def dtype_policy(name: str) -> Iterator[None]:
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(name)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)


@contextlib.contextmanager
def data_parallel(batch_size: int, processes: int = 1) -> Iterator[int]:
    """Spreads models made and fitted inside over as many devices as divide the batch's rows.

    Yields the number of devices. Without a GPU these are the CPU's, of which tests make several.
    """
    jax = keras.backend.backend() == "jax"
    devices = gpus() or (keras.distribution.list_devices() if jax else _tensorflow_devices("CPU"))
    count = max(n for n in range(1, max(len(devices), 1) + 1) if batch_size % n == 0)
    if processes > 1 and count < len(devices):
        raise InputError(f"training.batch_size must be a multiple of the {len(devices)} devices")
    if count == 1:
        yield 1
    elif jax:
        parallel = keras.distribution.DataParallel(
            devices=devices[:count], auto_shard_dataset=False
        )
        with parallel.scope():
            yield count
    else:
        import tensorflow as tf

        with tf.distribute.MirroredStrategy(devices[:count]).scope():
            yield count


@contextlib.contextmanager
def explaining_memory() -> Iterator[None]:
    """Turns each backend's own out-of-memory error into advice."""
    try:
        yield
    except Exception as error:
        if not re.search("(?i)resource_?exhausted|out ?of ?memory|MemoryError", repr(error)):
            raise
        raise InputError(
            "training ran out of memory; try --overwrite with --set gradient_share=0.25, a smaller "
            "batch_size or pack_frames, or shorter clips"
        ) from error


def on_one_device(work: Callable[..., T], *args: object) -> T:
    """Runs work outside `data_parallel`, whose scopes hold only in the thread that entered them."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work, *args).result()
