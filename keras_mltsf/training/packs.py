"""Filling one planned pack of a batch with frames."""

from collections.abc import Sequence

import numpy as np

from keras_mltsf.data.frontends.composing import Composer
from keras_mltsf.data.vocabulary import BLANK, Vocabulary
from keras_mltsf.losses.stepwise import UNKNOWN
from keras_mltsf.settings import Augmentation
from keras_mltsf.training.lessons import Lessons
from keras_mltsf.training.pacing import frame_order
from keras_mltsf.training.planning import Sample

SHORTEST_PAUSE = 4


class PackFiller:
    """Collects a pack's prepared frames, and each frame's class where that is known."""

    def __init__(
        self,
        lessons: Lessons,
        vocabulary: Vocabulary,
        augment: Augmentation,
        rng: np.random.Generator,
    ) -> None:
        self._dataset, self._vocabulary, self._rng = lessons.dataset, vocabulary, rng
        self._signs = lessons.signs
        self._composer = self._dataset.preprocessing.composer(augment, rng)
        self._augment = augment
        self.frames: list[np.ndarray] = []
        self.classes: list[int] = []

    def add(self, sample: Sample) -> list[int] | None:
        """Returns the sample's label for CTC, or None if it is taught frame by frame."""
        rows = [self._dataset.rows[index] for index, _ in sample.parts]
        if self._composer and len(rows[0].glosses) <= 1:
            self._compose(sample, self._composer)
            return None
        frames = [frame for part in sample.parts for frame in self._paced(*part)]
        frames = frames[:1] * sample.lead + frames + frames[-1:] * sample.tail
        self._extend(self._composer.sentence(np.array(frames)) if self._composer else frames)
        return self._vocabulary.encode(gloss for row in rows for gloss in row.glosses)

    def _paced(self, index: int, length: int) -> Sequence[np.ndarray]:
        dataset = self._dataset
        order = frame_order(dataset.lengths[index], length, self._augment, self._rng)
        return list(dataset.clips[index][order])

    def _compose(self, sample: Sample, composer: Composer) -> None:
        parts, pause = list(sample.parts), sample.lead + sample.tail
        if pause < SHORTEST_PAUSE:
            parts[-1] = parts[-1][0], parts[-1][1] + pause
        for index, length in parts:
            sign = self._signs[index]
            label = self._vocabulary.encode(self._dataset.rows[index].glosses)
            if label:
                frames, signing = composer.sign(sign, length)
                self._extend(frames, np.where(signing, label[0], BLANK))
            else:
                self._extend(composer.sentence(np.array(self._paced(index, length))), BLANK)
        if pause >= SHORTEST_PAUSE:
            self._extend(composer.pause(sign, pause), BLANK)

    def _extend(
        self, frames: Sequence[np.ndarray] | np.ndarray, classes: np.ndarray | int = UNKNOWN
    ) -> None:
        self.frames.extend(frames)
        self.classes.extend(np.broadcast_to(classes, len(frames)).tolist())
