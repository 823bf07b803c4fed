"""A dataset's clips as batches for `model.fit`."""

import bisect
import itertools
import math
import sys
import threading
from functools import lru_cache
from typing import Any

import keras
import numpy as np

from keras_mltsf.data.dataset import Dataset
from keras_mltsf.losses.stepwise import UNKNOWN
from keras_mltsf.models import MLTSFNet
from keras_mltsf.parallel import cores
from keras_mltsf.training.evaluation_batches import EvaluationBatches
from keras_mltsf.training.feeding import Arrays, as_tf_dataset, check_front_ends, empty_inputs
from keras_mltsf.training.lessons import Lessons
from keras_mltsf.training.packs import PackFiller
from keras_mltsf.training.planning import Batch, Pack, Planner

MIRRORED_SHARE = 0.4
"""With mirror pairs. Below half, so that the clips as filmed decide which of a pair is which."""
WAITING_VALUES = 400_000_000
"""In the batches that are being made or wait for their step, unless two are larger."""


class Batches(keras.utils.PyDataset):
    """Feeds a model with a dataset's clips: augmented, shuffled and packed as its settings say.

    Each batch depends only on the seed, the epoch and its index. An epoch is one pass over the
    clips, give or take a few batches that carry over into the next. The model learns from it how
    to search: it gets the labels' language model, or the entry penalty of single signs.

    Args:
        training: False gives `EvaluationBatches` instead: each clip once, unchanged, for
            `validation_data` and `evaluate`.
        shard: this process's number and the number of processes; each gets its share of a batch.

    Attributes:
        skipped: the clips left out of training, as their labels cannot fit or they show no hand.

    Example:
        >>> from keras_mltsf import Dataset, MLTSFNet
        >>> clips = Dataset("train.csv", "tiny")
        >>> inputs, targets = Batches(clips, MLTSFNet.from_preset("tiny", clips.vocabulary))[0]
        >>> inputs["frames"].shape
        (2, 160, 36, 36, 3)
    """

    def __new__(
        cls, dataset: Dataset, model: MLTSFNet, training: bool = True, *args: Any, **kwargs: Any
    ) -> Any:
        return super().__new__(cls) if training else EvaluationBatches(dataset, model)

    def __init__(
        self,
        dataset: Dataset,
        model: MLTSFNet,
        training: bool = True,
        shard: tuple[int, int] = (0, 1),
    ) -> None:
        check_front_ends(dataset, model)
        model.adopt(dataset.settings)
        self.dataset, self.epoch, self.settings = dataset, 0, model.settings
        self._vocabulary, self._stride, self._shard = model.vocabulary, model.card.stride, shard
        self._lessons = lessons = Lessons(dataset, model)
        self.skipped = lessons.skipped
        for problem in self.skipped:
            print(f"Skipping {problem}", file=sys.stderr)
        model.card = lessons.with_search(model.card)
        self._planner = Planner(dataset.rows, lessons.lengths, lessons.usable, self.settings)
        self._plan = lru_cache(maxsize=3)(self._planner.plan)
        self._pass_starts, self._in_epoch = [0], False
        self._steps = max(len(self._plan(0)), min(len(self._planner.buckets), 2))
        self._lock = threading.Lock()
        largest = self.frames_an_epoch()[1] * math.prod(dataset.preprocessing.frame_shape)
        waiting = max(min(WAITING_VALUES // largest, 16) // 2, 1)
        super().__init__(workers=min(max(cores() - 2, 2), waiting), max_queue_size=waiting)

    def __len__(self) -> int:
        return self._steps

    def frames_an_epoch(self) -> tuple[int, int]:
        """With padding: in all its batches, and in the largest."""
        sizes = [length * len(packs) for length, packs in self._plan(0)]
        return sum(sizes), max(sizes)

    def on_epoch_begin(self) -> None:
        self._in_epoch = True

    def on_epoch_end(self) -> None:
        if self._in_epoch:  # Keras also calls this once before the first epoch
            self.epoch += 1
        self._in_epoch = False

    def for_backend(self) -> tuple[Any, list[keras.callbacks.Callback]]:
        """The data in the form that the backend reads best, and the callbacks that this needs."""
        epochs = itertools.count(self.epoch)

        def turn(*_: object) -> None:  # Keras's own calls also count its look at a first batch
            self.epoch, self._in_epoch = next(epochs), False

        clock = keras.callbacks.LambdaCallback(on_epoch_begin=turn, on_train_end=turn)
        if keras.backend.backend() != "tensorflow":
            return self, [clock]
        varying = ("frames", "steps") if len(self._planner.buckets) > 1 else ()
        return as_tf_dataset(self, varying), [clock]

    def __getitem__(self, index: int) -> tuple[Arrays, Arrays]:
        if not 0 <= index < len(self):
            raise IndexError(index)
        step = self.epoch * len(self) + index
        return self._training_batch(step, *self._planned(step))

    def _planned(self, step: int) -> Batch:
        starts = self._pass_starts
        with self._lock:
            while starts[-1] <= step:
                starts.append(starts[-1] + len(self._plan(len(starts) - 1)))
            number = bisect.bisect_right(starts, step) - 1
            return self._plan(number)[step - starts[number]]

    def _training_batch(self, step: int, length: int, packs: list[Pack]) -> tuple[Arrays, Arrays]:
        own = np.array_split(np.arange(len(packs)), self._shard[1])[self._shard[0]]
        inputs = empty_inputs(self.dataset.preprocessing, len(own), length)
        labels = np.zeros((len(own), self._planner.slots, self._planner.label_length), np.int32)
        spans = np.zeros((len(own), self._planner.slots, 2), np.int32)
        steps = np.full((len(own), length // self._stride), UNKNOWN, np.int32)
        mirrored = np.zeros(len(own), np.int32)
        front_end, augment = self.dataset.preprocessing, self.settings.augment
        mirrored_share = MIRRORED_SHARE if self.settings.learning.mirror_pairs else 0.5
        for place, number in enumerate(own):
            rng = np.random.default_rng([self.settings.training.seed, step, number, 1])
            pack = PackFiller(self._lessons, self._vocabulary, augment, rng)
            for slot, sample in enumerate(packs[number]):
                start = len(pack.frames)
                if (label := pack.add(sample)) is not None:
                    labels[place, slot, : len(label)] = label
                    spans[place, slot] = start // self._stride, len(sample) // self._stride
            count = inputs["lengths"][place] = len(pack.frames)
            steps[place, : count // self._stride] = pack.classes[self._stride // 2 :: self._stride]
            # One look for the whole pack: a change of look would tell the model where clips start.
            out = inputs["frames"][place, :count]
            mirrored[place] = augment.flip and rng.random() < mirrored_share
            frames = front_end.mirrored(pack.frames) if mirrored[place] else pack.frames
            front_end.restyle(frames, out, augment, rng)
        if augment.flip:
            inputs["mirrored"] = mirrored
        targets = {"labels": labels, "spans": spans, "steps": steps}
        return inputs, {name: targets[name] for name in self._lessons.targets}
