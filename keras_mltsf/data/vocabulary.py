"""Glosses and their class numbers."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

from keras_mltsf.errors import InputError

BLANK = 0


class Vocabulary:
    """Numbers glosses from 1. Class 0 is CTC's blank, and also pads labels."""

    def __init__(self, glosses: Iterable[str]) -> None:
        self.glosses = tuple(glosses)
        self._classes = {gloss: number for number, gloss in enumerate(self.glosses, 1)}
        if not self.glosses or len(self._classes) != len(self.glosses):
            raise InputError("a vocabulary needs at least one gloss, and each gloss only once")

    def __iter__(self) -> Iterator[str]:
        return iter(self.glosses)

    def __len__(self) -> int:
        return len(self.glosses)

    def __contains__(self, gloss: object) -> bool:
        return gloss in self._classes

    def encode(self, glosses: Iterable[str]) -> list[int]:
        try:
            return [self._classes[gloss] for gloss in glosses]
        except KeyError as error:
            raise InputError(f"the gloss {error} is not in the model's vocabulary") from None

    def decode(self, classes: Iterable[int]) -> list[str]:
        return [self.glosses[number - 1] for number in classes if number != BLANK]


def min_frames(glosses: Sequence[object], stride: int) -> int:
    """The shortest clip in which CTC can spell a label: repeats need a blank between them."""
    steps = len(glosses) + sum(a == b for a, b in itertools.pairwise(glosses))
    return max(1, (steps - 1) * stride + 1)
