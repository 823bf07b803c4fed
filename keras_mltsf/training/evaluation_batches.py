"""A dataset's clips as they are, for `validation_data` and `evaluate`."""

import bisect
import math
from collections.abc import Iterator

import keras
import numpy as np

from keras_mltsf.data.dataset import Dataset
from keras_mltsf.data.manifest import Row
from keras_mltsf.models import MLTSFNet
from keras_mltsf.training.feeding import Arrays, check_front_ends, empty_inputs
from keras_mltsf.training.planning import bucket_lengths

MOST_VALUES, MOST_FRAMES = 400 * 224 * 224 * 3, 1600
"""In one batch, as far as clips allow."""


class EvaluationBatches(keras.utils.PyDataset):
    """Each clip once, unchanged, beside clips of a like length."""

    def __init__(self, dataset: Dataset, model: MLTSFNet) -> None:
        # With one worker, Keras autotunes tf.data, which then idles for up to a minute an epoch.
        super().__init__(workers=2, max_queue_size=2)
        check_front_ends(dataset, model)
        self.dataset, self._vocabulary = dataset, model.vocabulary
        self._longest_label = max(1, *(len(row.glosses) for row in dataset.rows))
        self._groups = _grouped(dataset, model.card.stride)

    def __len__(self) -> int:
        return len(self._groups)

    def __getitem__(self, index: int) -> tuple[Arrays, np.ndarray]:
        inputs, rows = self._batch(index)
        labels = np.zeros((len(inputs["lengths"]), self._longest_label), np.int32)
        for label, row in zip(labels, rows, strict=False):
            known = self._vocabulary.encode(g for g in row.glosses if g in self._vocabulary)
            label[: len(known)] = known
        return inputs, labels

    def whole_clips(self) -> Iterator[tuple[Arrays, list[Row]]]:
        """Each batch with its clips' rows of the manifest. Any further clips have length 0."""
        return map(self._batch, range(len(self)))

    def _batch(self, index: int) -> tuple[Arrays, list[Row]]:
        size, length, clips = self._groups[index]
        dataset = self.dataset
        inputs = empty_inputs(dataset.preprocessing, size, length)
        for place, clip in enumerate(clips):
            count = inputs["lengths"][place] = dataset.lengths[clip]
            inputs["frames"][place, :count] = dataset.frames(clip)
        return inputs, [dataset.rows[clip] for clip in clips]


def _grouped(dataset: Dataset, stride: int) -> list[tuple[int, int, list[int]]]:
    """Each batch's size, padded length and clips. The first few batches have every length."""
    lengths, by_bucket = dataset.lengths, []
    buckets = bucket_lengths(lengths, stride)
    frames = min(MOST_VALUES // math.prod(dataset.preprocessing.frame_shape), MOST_FRAMES)
    for number, bucket in enumerate(buckets):
        clips = [i for i, n in enumerate(lengths) if bisect.bisect_left(buckets, n) == number]
        size = max(1, min(frames // bucket, len(clips)))
        by_bucket.append([(size, bucket, clips[i : i + size]) for i in range(0, len(clips), size)])
    firsts = [batch for own in by_bucket for batch in own[:1]]
    return firsts + [batch for own in by_bucket for batch in own[1:]]
