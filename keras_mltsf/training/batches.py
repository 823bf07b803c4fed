"""A dataset's clips as batches for `model.fit`."""

import bisect
import sys
import threading
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import Any

import keras
import numpy as np

from keras_mltsf.data.dataset import Dataset, unlearnable
from keras_mltsf.data.frontends.composing import Composer
from keras_mltsf.data.manifest import Row
from keras_mltsf.errors import InputError, refuse
from keras_mltsf.losses.stepwise import UNKNOWN
from keras_mltsf.models import MLTSFNet
from keras_mltsf.parallel import cores
from keras_mltsf.settings import changed, differences
from keras_mltsf.training.planning import Batch, Planner, Sample, bucket_lengths
from keras_mltsf.training.rows import RowFiller

EVALUATED_PIXELS = 400 * 224 * 224
"""In one batch, as far as clips allow."""

ENTRY_PENALTY = 9.0
"""For a model that is taught frame by frame alone. CTC's brief marks could not pay it."""

MIRRORED_SHARE = 0.4
"""With mirror pairs. Below half, so that the clips as filmed decide which of a pair is which."""

Arrays = dict[str, np.ndarray]


class Batches(keras.utils.PyDataset):
    """Feeds a model with a dataset's clips, by the dataset's settings.

    Training batches are augmented, shuffled and, if the settings say so, packed. Each depends only
    on the seed, the epoch and its index. An epoch is one pass over the clips, give or take a few
    batches that carry over into the next.

    Args:
        training: False gives each clip once, unchanged, for `validation_data` and `evaluate`.
        shard: this process's number and the number of processes; each gets its share of the rows.

    Attributes:
        skipped: the clips left out of training, as their labels cannot fit or they show no hand.
    """

    def __init__(
        self,
        dataset: Dataset,
        model: MLTSFNet,
        training: bool = True,
        shard: tuple[int, int] = (0, 1),
    ) -> None:
        # With one worker, Keras autotunes tf.data, which then idles for up to a minute an epoch.
        super().__init__(workers=min(max(cores() - 2, 2), 8), max_queue_size=8)
        if dataset.preprocessing != model.card.preprocessing:
            raise InputError(
                "the dataset and the model prepare frames differently; make the dataset with "
                "preprocessing=model.card.preprocessing"
            )
        self.dataset, self.training, self.epoch = dataset, training, 0
        self._vocabulary, self._stride, self._shard = model.vocabulary, model.card.stride, shard
        own, models = differences(dataset.settings), dict(model.batch_settings)
        refuse([
            f"the setting {key} is {own[key]} for the dataset, but {value} for the model"
            for key, value in models.items() if training and own.get(key, value) != value
        ])  # fmt: skip
        self._settings = changed(dataset.settings, models | {"stride": self._stride})
        self._mirrored_share = MIRRORED_SHARE if model.architecture.mirror_pairs else 0.5
        self._whole = self._group_whole_clips()
        if not training:
            return
        refuse([
            row.problem(f"the gloss {gloss!r} is not in the model's vocabulary")
            for row in dataset.rows for gloss in row.glosses if gloss not in self._vocabulary
        ])  # fmt: skip
        faults = [
            unlearnable(
                row, length, self._stride, dataset.preprocessing, partial(dataset.prepared, i)
            )
            for i, (row, length) in enumerate(zip(dataset.rows, dataset.lengths, strict=True))
        ]
        self.skipped = [fault for fault in faults if fault]
        usable = [index for index, fault in enumerate(faults) if not fault]
        if not usable:
            refuse([*self.skipped, "no clip is left to learn from"])
        for problem in self.skipped:
            print(f"Skipping {problem}", file=sys.stderr)
        self._planner = Planner(
            dataset.rows, self._usual_lengths(usable, model), usable, self._settings
        )
        self._plan = lru_cache(maxsize=3)(self._planner.plan)
        self._pass_starts, self._in_epoch = [0], False
        self._steps = max(len(self._plan(0)), min(len(self._planner.buckets), 2))
        self._lock = threading.Lock()

    def _usual_lengths(self, usable: list[int], model: MLTSFNet) -> list[int]:
        """Each clip's length in a row. Also settles the losses and the search that they need."""
        dataset, lengths = self.dataset, list(self.dataset.lengths)
        composer = dataset.preprocessing.composer(self._settings.augment, np.random.default_rng(0))
        counts = {index: len(dataset.rows[index].glosses) for index in usable}
        composed = [index for index in usable if composer and counts[index] <= 1]
        for index in composed:
            lengths[index] = Composer.usual_length(dataset.prepared(index))
        self._targets = ["steps"] if composed else []
        if len(composed) < len(usable):
            self._targets += ["labels", "spans"]
        if not any(count <= 1 for count in counts.values()):
            self._refuse_unused("without clips of single signs", "augment.doubles")
        if len(composed) == len(usable):
            keys = ("augment.repeat_and_drop", "model.prior_weight", "model.enhancement_weight")
            self._refuse_unused("on single signs, which are taught frame by frame", *keys)
        if composed and model.card.decoding.entry_penalty is None:
            share = sum(counts[index] for index in composed) / max(sum(counts.values()), 1)
            model.card = model.card.with_decoding(entry_penalty=round(ENTRY_PENALTY * share, 2))
        return lengths

    def _refuse_unused(self, reason: str, *keys: str) -> None:
        given = differences(self._settings)
        refuse([f"the setting {key} has no effect {reason}" for key in keys if given.get(key)])

    def __len__(self) -> int:
        return self._steps if self.training else len(self._whole)

    def frames_an_epoch(self) -> tuple[int, int]:
        """With padding: in all its training batches, and in the largest."""
        sizes = [length * len(rows) for length, rows in self._plan(0)]
        return sum(sizes), max(sizes)

    def on_epoch_begin(self) -> None:
        self._in_epoch = True

    def on_epoch_end(self) -> None:
        self.epoch += self._in_epoch  # Keras also calls this once before the first epoch
        self._in_epoch = False

    def __getitem__(self, index: int) -> tuple[Arrays, Any]:
        if not 0 <= index < len(self):
            raise IndexError(index)
        if not self.training:
            inputs, rows = self._whole_batch(index)
            labels = np.zeros((len(inputs["lengths"]), self._longest_label), np.int32)
            for label, row in zip(labels, rows, strict=False):
                known = self._vocabulary.encode(g for g in row.glosses if g in self._vocabulary)
                label[: len(known)] = known
            return inputs, labels
        step = self.epoch * len(self) + index
        length, samples = self._planned(step)
        if index == 1 and not self._in_epoch and len(self._planner.buckets) > 1:
            # Before `fit`, TensorFlow looks at two batches and takes a shared length to be fixed.
            length += self._stride * (length == self._planned(step - 1)[0])
        return self._training_batch(step, length, samples)

    def _planned(self, step: int) -> Batch:
        starts = self._pass_starts
        with self._lock:
            while starts[-1] <= step:
                starts.append(starts[-1] + len(self._plan(len(starts) - 1)))
            number = bisect.bisect_right(starts, step) - 1
            return self._plan(number)[step - starts[number]]

    def whole_clips(self) -> Iterator[tuple[Arrays, list[Row]]]:
        """Each clip once, unchanged. Rows beyond those listed have length 0."""
        return map(self._whole_batch, range(len(self._whole)))

    def _empty_inputs(self, rows: int, length: int) -> Arrays:
        preprocessing = self.dataset.preprocessing
        frames = np.zeros((rows, length, *preprocessing.frame_shape), preprocessing.dtype)
        return {"frames": frames, "lengths": np.zeros(rows, np.int32)}

    def _training_batch(
        self, step: int, length: int, rows: list[list[Sample]]
    ) -> tuple[Arrays, Arrays]:
        own = np.array_split(np.arange(len(rows)), self._shard[1])[self._shard[0]]
        inputs = self._empty_inputs(len(own), length)
        labels = np.zeros((len(own), self._planner.slots, self._planner.label_length), np.int32)
        spans = np.zeros((len(own), self._planner.slots, 2), np.int32)
        steps = np.full((len(own), length // self._stride), UNKNOWN, np.int32)
        mirrored = np.zeros(len(own), np.int32)
        front_end, augment = self.dataset.preprocessing, self._settings.augment
        for place, number in enumerate(own):
            rng = np.random.default_rng([self._settings.training.seed, step, number, 1])
            row = RowFiller(self.dataset, self._vocabulary, augment, rng)
            for slot, sample in enumerate(rows[number]):
                start = len(row.frames)
                if (label := row.add(sample)) is not None:
                    labels[place, slot, : len(label)] = label
                    spans[place, slot] = start // self._stride, len(sample) // self._stride
            count = inputs["lengths"][place] = len(row.frames)
            steps[place, : count // self._stride] = row.classes[self._stride // 2 :: self._stride]
            # One look for the whole row: a change of look would tell the model where clips start.
            out = inputs["frames"][place, :count]
            mirrored[place] = augment.flip and rng.random() < self._mirrored_share
            frames = front_end.mirrored(row.frames) if mirrored[place] else row.frames
            front_end.restyle(frames, out, augment, rng)
        if augment.flip:
            inputs["mirrored"] = mirrored
        targets = {"labels": labels, "spans": spans, "steps": steps}
        return inputs, {name: targets[name] for name in self._targets}

    def _group_whole_clips(self) -> list[tuple[int, int, list[int]]]:
        """Each batch's rows, padded length and clips. The first two differ if any do."""
        lengths, preprocessing = self.dataset.lengths, self.dataset.preprocessing
        self._longest_label = max(1, *(len(row.glosses) for row in self.dataset.rows))
        buckets = bucket_lengths(lengths, self._stride)
        frames = min(EVALUATED_PIXELS * 3 // int(np.prod(preprocessing.frame_shape)), 1600)
        by_bucket = []
        for number, bucket in enumerate(buckets):
            clips = [i for i, n in enumerate(lengths) if bisect.bisect_left(buckets, n) == number]
            rows = max(1, min(frames // bucket, len(clips)))
            by_bucket.append(
                [(rows, bucket, clips[i : i + rows]) for i in range(0, len(clips), rows)]
            )
        return [b for group in by_bucket for b in group[:1]] + [b for g in by_bucket for b in g[1:]]

    def _whole_batch(self, index: int) -> tuple[Arrays, list[Row]]:
        rows, length, clips = self._whole[index]
        dataset, inputs = self.dataset, self._empty_inputs(rows, length)
        for place, clip in enumerate(clips):
            count = inputs["lengths"][place] = dataset.lengths[clip]
            inputs["frames"][place, :count] = dataset.frames(clip)
        return inputs, [dataset.rows[clip] for clip in clips]
