"""What decoders emit, and the definition of a gloss's start, end and confidence."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from keras_mltsf.data.vocabulary import BLANK

REACH_SECONDS = 0.2
"""How far a gloss may extend beyond its steps. CTC marks a sign with a step or two, and signs
last about half a second."""


class Emission(NamedTuple):
    """A run of steps, `first` to `last` inclusive, on which the path shows one class."""

    label: int
    first: int
    last: int
    confidence: float


@dataclass(frozen=True)
class Gloss:
    """A recognised or aligned sign.

    Attributes:
        start, end: seconds. The steps that emit the gloss, widened on each side by
            `REACH_SECONDS`, or only to halfway where the next gloss is nearer than twice that.
        confidence: the highest probability that the model gives the gloss on those steps.
    """

    gloss: str
    start: float
    end: float
    confidence: float


class Search(Protocol):
    """Turns steps of log-probabilities into emissions, as soon as they cannot change."""

    settled: int
    """No emission that is still to come starts before this step."""

    def push(self, log_probs: np.ndarray) -> list[Emission]: ...

    def flush(self) -> list[Emission]: ...


class GreedySearch:
    """The likeliest class of each step."""

    def __init__(self) -> None:
        self.settled = 0
        self._step = 0
        self._open: list[Emission] = []

    def push(self, log_probs: np.ndarray) -> list[Emission]:
        return self.follow(log_probs.argmax(-1), log_probs)

    def follow(self, path: Iterable[int], log_probs: Iterable[np.ndarray]) -> list[Emission]:
        """Emissions along a given path."""
        done = []
        for label, row in zip(path, log_probs, strict=True):
            if self._open and self._open[0].label != label:
                done.append(self._open.pop())
            if label != BLANK:
                run = self._open[0] if self._open else Emission(int(label), self._step, 0, 0.0)
                self._open = [extended(run, self._step, row[label])]
            self._step += 1
        self.settled = self._open[0].first if self._open else self._step
        return done

    def flush(self) -> list[Emission]:
        done, self._open = self._open, []
        return done


def extended(run: Emission, step: int, log_prob: float) -> Emission:
    return Emission(run.label, run.first, step, max(run.confidence, min(1.0, math.exp(log_prob))))


class Timeline:
    """Gives emissions their times. A gloss is final once the next starts or is out of reach."""

    def __init__(self, glosses: Sequence[str], step_seconds: float, merge_repeats: bool) -> None:
        self._glosses, self._step_seconds, self._merge = glosses, step_seconds, merge_repeats
        self._reach = REACH_SECONDS / step_seconds
        self._waiting: Emission | None = None
        self._last_label = BLANK
        self._start = 0.0

    def push(self, emissions: Iterable[Emission], settled: int, origin: float) -> list[Gloss]:
        done = []
        for new in emissions:
            old = self._waiting
            if old and new.first - old.last - 1 >= 2 * self._reach:
                done += self._release(old.last + 1 + self._reach, origin)
                old = None
            if self._merge and new.label == self._last_label:
                if old:
                    confidence = max(old.confidence, new.confidence)
                    self._waiting = old._replace(last=new.last, confidence=confidence)
                continue
            start = (old.last + 1 + new.first) / 2 if old else max(0, new.first - self._reach)
            done += self._release(start, origin)
            self._waiting, self._start, self._last_label = new, start, new.label
        if self._waiting and settled - self._waiting.last - 1 >= 2 * self._reach:
            done += self._release(self._waiting.last + 1 + self._reach, origin)
        return done

    def flush(self, emissions: Iterable[Emission], seconds: float, origin: float) -> list[Gloss]:
        """Ends a stream that lasted so many seconds."""
        done = self.push(emissions, 0, origin)
        if self._waiting:
            end = min(self._waiting.last + 1 + self._reach, seconds / self._step_seconds)
            done += self._release(end, origin)
        return done

    def _release(self, end: float, origin: float) -> list[Gloss]:
        run, self._waiting = self._waiting, None
        if run is None:
            return []
        start, end = (round(origin + step * self._step_seconds, 3) for step in (self._start, end))
        return [Gloss(self._glosses[run.label - 1], start, end, round(run.confidence, 4))]
