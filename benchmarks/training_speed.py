"""Frames a second of `model.fit`, with 1,296 classes. Prints one JSON line.

python benchmarks/training_speed.py --preset paper --clips 2 --frames 200 [--set KEY=VALUE]
python benchmarks/training_speed.py --from-disk 200 --set pack_frames=400 --set batch_size=1
"""

import argparse
import itertools
import json
import os
import statistics
import tempfile
import time
from pathlib import Path

import keras
import numpy as np
from common import phoenix_like

from keras_mltsf import Batches, Dataset, MLTSFNet, load_settings
from keras_mltsf.settings import parse_override
from keras_mltsf.training import distribution

VOCABULARY = [str(number) for number in range(1295)]


class Resident(keras.utils.PyDataset):
    """One batch that is already on the device, as the baseline's is."""

    def __init__(self, model, clips, frames, steps):
        super().__init__()
        rng, shape = np.random.default_rng(0), model.card.preprocessing.frame_shape
        video = rng.integers(0, 256, (clips, frames, *shape), dtype="uint8")
        batch = {"frames": video, "lengths": np.full(clips, frames, "int32")}
        labels = rng.integers(1, 1296, (clips, max(1, frames // 16)), dtype="int32")
        self.batch = keras.tree.map_structure(keras.ops.convert_to_tensor, (batch, labels))
        self.steps, self.frames = steps, [clips * frames]

    def __len__(self):
        return self.steps

    def __getitem__(self, index):
        self.frames.append(self.frames[0])
        return self.batch


class Counted(Batches):
    """Counts real frames, not padding, and the shapes that were compiled."""

    def __init__(self, *args):
        super().__init__(*args)
        self.frames, self.shapes = [], set()

    def __getitem__(self, index):
        inputs, targets = super().__getitem__(index)
        self.frames.append(int(inputs["lengths"].sum()))
        self.shapes.add(inputs["frames"].shape)
        return inputs, targets


def timed_epochs(model, batches, epochs):
    """The median speed of the epochs, and the last one's loss."""
    marks = []
    mark = keras.callbacks.LambdaCallback(
        on_epoch_begin=lambda *_: marks.append(time.perf_counter()),
        on_train_end=lambda *_: marks.append(time.perf_counter()),
    )
    history = model.fit(batches, epochs=epochs, verbose=0, shuffle=False, callbacks=[mark]).history
    duration = statistics.median(b - a for a, b in itertools.pairwise(marks))
    return len(batches) * statistics.mean(batches.frames) / duration, history["loss"][-1]


def peak_gpu_gib():
    if not distribution.gpus():
        return None
    if keras.backend.backend() == "jax":
        import jax

        return jax.devices()[0].memory_stats()["peak_bytes_in_use"] / 2**30
    import tensorflow as tf

    return tf.config.experimental.get_memory_info("GPU:0")["peak"] / 2**30


def main(scratch):
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("--preset", default="paper")
    parser.add_argument("--clips", type=int, default=2)
    parser.add_argument("--frames", type=int, default=200)
    parser.add_argument("--steps", type=int, default=40, help="in an epoch")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--from-disk", type=int, metavar="CLIPS", help="use the frame cache")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()
    changes = {"weights": "", "memory_gib": 0} | dict(map(parse_override, args.set))
    settings = load_settings(args.preset, **changes)
    with distribution.dtype_policy(distribution.training_policy()):
        model = MLTSFNet.from_preset(settings, VOCABULARY)
    if args.from_disk:
        os.environ["MLTSF_CACHE"] = str(scratch / "cache")
        data = Dataset(phoenix_like(scratch, args.from_disk), settings, model.card.preprocessing)
        batches = Counted(data, model)
    else:
        batches = Resident(model, args.clips, args.frames, args.steps)
    model.compile()
    first_loss = model.fit(batches, verbose=0, shuffle=False).history["loss"][0]  # compiles
    fps, last_loss = timed_epochs(model, batches, args.epochs)
    result = {"fps": fps, "peak_gib": peak_gpu_gib(), "losses": [first_loss, last_loss]}
    shapes = len(getattr(batches, "shapes", "1"))
    print(json.dumps(vars(args) | result | {"backend": keras.backend.backend(), "shapes": shapes}))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
