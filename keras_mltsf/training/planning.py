"""Which clips go where in each training batch.

A *sample* is a sentence: one clip, or several single signs joined. A *pack* is one sample, or with
`pack_frames` several back to back, which the model sees as one stream. A batch's packs are padded
to one of at most three lengths, so that XLA compiles at most three times.

Packing wastes no work on padding and teaches the model to run on from sentence to sentence.
"""

import bisect
import itertools
import math
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from keras_mltsf.data.manifest import Row
from keras_mltsf.data.vocabulary import min_frames
from keras_mltsf.settings import Settings
from keras_mltsf.training.pacing import scaled_length

MAX_JOINED_SIGNS = 6
MAX_JOINED_FRAMES = 300
MAX_HOLD_SECONDS = 2.0
MAX_SLOTS = 8


@dataclass
class Sample:
    """A sentence to train on.

    Attributes:
        parts: each clip's index, and its length after time augmentation.
        lead, tail: frames for which the first and the last frame are held.
    """

    parts: list[tuple[int, int]] = field(default_factory=list)
    lead: int = 0
    tail: int = 0

    def __len__(self) -> int:
        return self.lead + sum(length for _, length in self.parts) + self.tail


Pack = list[Sample]
Batch = tuple[int, list[Pack]]
"""The padded length, and the packs."""


def bucket_lengths(lengths: Sequence[int], stride: int) -> list[int]:
    """One to three padded lengths, ascending, each well short of the next."""
    buckets: list[int] = []
    for length in np.percentile(lengths, [100, 85, 50], method="higher"):
        if not buckets or length < 0.8 * buckets[0]:
            buckets.insert(0, round_up(int(length), stride))
    return sorted(set(buckets))


def round_up(frames: int, stride: int) -> int:
    return -(-frames // stride) * stride


class Planner:
    """Plans passes over the clips. A pass depends on nothing but the seed and its number."""

    def __init__(
        self, rows: Sequence[Row], lengths: Sequence[int], usable: Sequence[int], settings: Settings
    ) -> None:
        self._rows, self._lengths, self._settings = rows, lengths, settings
        self._stride, training = settings.model.steps.stride, settings.training
        self._sentences = [i for i in usable if len(rows[i].glosses) > 1]
        self._signs: dict[str, list[int]] = {}
        for index in usable:
            if len(rows[index].glosses) <= 1:
                self._signs.setdefault(rows[index].signer, []).append(index)
        sentences = [self._length(index, 1.0) for index in self._sentences]
        signs = [self._length(i, 1.0) for group in self._signs.values() for i in group]
        self._joined_limit = min(MAX_JOINED_SIGNS * max(signs, default=0), MAX_JOINED_FRAMES)
        if len(sentences) > len(signs):  # a few one-sign sentences must not lengthen every batch
            self._joined_limit = min(self._joined_limit, max(sentences))
        slowest = sentences + [max(length, self._joined_limit) for length in signs]
        self.buckets, self.slots = bucket_lengths(slowest, self._stride), 1
        if training.pack_frames:
            usual, longest = int(np.percentile(slowest, 98)), self.buckets[-1]
            pack = round_up(max(training.pack_frames, usual), self._stride)
            # A few very long clips get packs of their own, rather than lengthening every pack.
            self.buckets = [pack, longest] if longest > 1.5 * pack else [max(pack, longest)]
            short = int(np.percentile(sentences + [2 * length for length in signs], 10))
            self.slots = min(self.buckets[0] // short + 2, MAX_SLOTS)
        self.label_length = max(
            MAX_JOINED_SIGNS if signs else 1, *(len(rows[index].glosses) for index in usable)
        )
        self._repeats = self._passes(usable)

    def plan(self, number: int) -> list[Batch]:
        rng = np.random.default_rng([self._settings.training.seed, number])
        samples = [Sample([self._part(index, rng)]) for index in self._sentences * self._repeats]
        samples += self._joined_signs(rng)
        packs = self._packed([self._padded(samples[i], rng) for i in rng.permutation(len(samples))])
        packs = sorted(
            (packs[i] for i in rng.permutation(len(packs))), key=self._bucket, reverse=True
        )
        size = self._settings.training.batch_size
        packs += itertools.islice(itertools.cycle(packs[::-1]), -len(packs) % size)
        groups = [packs[start : start + size] for start in range(0, len(packs), size)]
        return [(self._bucket(groups[i][0]), groups[i]) for i in rng.permutation(len(groups))]

    def _passes(self, usable: Sequence[int]) -> int:
        """How often an epoch shows each clip: more than once only for a small corpus."""
        training = self._settings.training
        wanted = training.min_epoch_steps * training.batch_size * self.buckets[0]
        passes = wanted / sum(self._length(index, 0.0) for index in usable)
        examples = Counter(gloss for index in usable for gloss in self._rows[index].glosses)
        if training.enough_examples and examples:
            passes = min(passes, training.enough_examples / statistics.median(examples.values()))
        return max(1, round(passes))

    def _length(self, index: int, draw: float) -> int:
        """Never so short that the label no longer fits, with room for a blank after a sign."""
        glosses = self._rows[index].glosses
        least = min_frames(glosses, self._stride) if len(glosses) > 1 else 2 * self._stride
        return max(least, scaled_length(self._lengths[index], self._settings.augment, draw))

    def _part(self, index: int, rng: np.random.Generator) -> tuple[int, int]:
        return index, self._length(index, rng.uniform(-1, 1))

    def _joined_signs(self, rng: np.random.Generator) -> list[Sample]:
        """Random sentences from each signer's single signs and pauses."""
        samples: list[Sample] = []
        for clips in self._signs.values():
            room = 0
            order = rng.permutation(clips * self._repeats)
            if doubles := self._settings.augment.doubles:
                order = order.repeat(1 + (rng.random(len(order)) < doubles))
            for index in order.tolist():
                part = self._part(index, rng)
                if not room or len(samples[-1]) + part[1] > self._joined_limit:
                    samples.append(Sample())
                    room = int(rng.integers(1, MAX_JOINED_SIGNS + 1))
                samples[-1].parts.append(part)
                room -= 1
        return samples

    def _padded(self, sample: Sample, rng: np.random.Generator) -> Sample:
        """Sometimes adds a held pose, and ends the sample on a whole step."""
        if rng.random() < self._settings.augment.hold:
            longest = math.ceil(MAX_HOLD_SECONDS * self._settings.input.fps)
            hold = int(rng.integers(0, 1 + min(longest, self._bucket([sample]) - len(sample))))
            sample.lead, sample.tail = (hold, 0) if rng.random() < 0.5 else (0, hold)
        sample.tail += -len(sample) % self._stride
        return sample

    def _packed(self, samples: Sequence[Sample]) -> list[Pack]:
        """Each sample goes to the first pack with room."""
        packs: list[Pack] = []
        room = np.zeros(len(samples), int)
        for sample in samples:
            fits = np.flatnonzero(room[: len(packs)] >= len(sample))
            index = int(fits[0]) if len(fits) else len(packs)
            if index == len(packs):
                packs.append([])
                room[index] = self._bucket([sample])
            packs[index].append(sample)
            room[index] = room[index] - len(sample) if len(packs[index]) < self.slots else 0
        return packs

    def _bucket(self, pack: Sequence[Sample]) -> int:
        return self.buckets[bisect.bisect_left(self.buckets, sum(map(len, pack)))]
