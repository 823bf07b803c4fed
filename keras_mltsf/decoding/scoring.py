"""Word error rate: all errors over all reference glosses."""

import itertools
import string
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jiwer
import numpy as np

from keras_mltsf.decoding.protocols import PROTOCOLS
from keras_mltsf.errors import InputError

EMPTY = "[EMPTY]"
MAX_SCLITE_GLOSSES = 5000
RESAMPLES = 2000
USELESS_WER = 85
USELESS = "The model gets nearly every gloss wrong: it has learned next to nothing of these clips."
TOLERATED_ERRORS = 3
"""So many more errors are chance, however few the dev clips."""
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)

Pair = tuple[str | None, str | None]
"""A reference gloss and the hypothesis's gloss beside it. None marks a gap."""


@dataclass(frozen=True)
class ClipScore:
    id: str
    signer: str
    pairs: list[Pair]
    ignores_case: bool

    def same(self, said: str | None, heard: str | None) -> bool:
        return said == heard or bool(
            self.ignores_case and said and heard and _fold(said) == _fold(heard)
        )

    @cached_property
    def substitutions(self) -> int:
        return sum(None not in pair and not self.same(*pair) for pair in self.pairs)

    @cached_property
    def deletions(self) -> int:
        return sum(heard is None for _, heard in self.pairs)

    @cached_property
    def insertions(self) -> int:
        return sum(said is None for said, _ in self.pairs)

    @property
    def reference_glosses(self) -> int:
        return len(self.pairs) - self.insertions

    @property
    def errors(self) -> int:
        return self.substitutions + self.deletions + self.insertions


def score_clip(
    reference: Sequence[str],
    hypothesis: Sequence[str],
    protocol: str = "plain",
    id: str = "",
    signer: str = "",
) -> ClipScore:
    rules = PROTOCOLS[protocol]
    reference = rules.reference(reference)
    if rules.sclite:
        pairs = sclite_alignment(
            reference, rules.hypothesis(hypothesis) or [EMPTY] * bool(reference)
        )
    else:
        pairs = _edit_alignment(reference, rules.hypothesis(hypothesis))
    return ClipScore(id, signer, pairs, ignores_case=rules.sclite)


def wer(clips: Sequence[ClipScore]) -> float:
    """In percent. With no reference gloss at all, each false gloss counts as 100."""
    return 100 * sum(c.errors for c in clips) / max(1, sum(c.reference_glosses for c in clips))


def verdict(clips: Sequence[ClipScore]) -> str:
    """A sentence if the model is of no use on these clips, else nothing."""
    glosses = sum(clip.reference_glosses for clip in clips)
    if glosses and glosses == sum(clip.deletions for clip in clips):
        return "The model emits no gloss at all on these clips: it has learned nothing of them."
    return USELESS if glosses and wer(clips) >= USELESS_WER else ""


def wer_interval(clips: Sequence[ClipScore]) -> tuple[float, float]:
    """The 95% percentile interval from resampling whole clips, with a fixed seed."""
    counts = np.array([(clip.errors, clip.reference_glosses) for clip in clips])
    kinds, weights = np.unique(counts, axis=0, return_counts=True)
    draws = np.random.default_rng(0).multinomial(len(clips), weights / len(clips), RESAMPLES)
    errors, glosses = (draws @ kinds).T
    low, high = np.percentile(100 * errors / np.maximum(glosses, 1), [2.5, 97.5])
    return float(low), float(high)


def by_signer(clips: Sequence[ClipScore]) -> dict[str, list[ClipScore]]:
    groups: dict[str, list[ClipScore]] = {}
    for clip in clips:
        if clip.signer:
            groups.setdefault(clip.signer, []).append(clip)
    return dict(sorted(groups.items()))


def by_gloss(clips: Sequence[ClipScore]) -> dict[str, dict[str, Any]]:
    """What became of each gloss, and how often it was inserted. Most errors first."""
    found: dict[str, dict[str, Any]] = {}
    counts = ("references", "errors", "substitutions", "deletions", "insertions")
    for clip in clips:
        for said, heard in clip.pairs:
            own = found.setdefault(
                said or heard or "", dict.fromkeys(counts, 0) | {"taken_for": {}}
            )
            own["references"] += said is not None
            if clip.same(said, heard):
                continue
            own["errors"] += 1
            if said and heard:
                own["substitutions"] += 1
                own["taken_for"][heard] = own["taken_for"].get(heard, 0) + 1
            else:
                own["deletions" if said else "insertions"] += 1
    return dict(sorted(found.items(), key=lambda item: (-item[1]["errors"], item[0])))


def summarise(clips: Sequence[ClipScore]) -> dict[str, Any]:
    counts = ("substitutions", "deletions", "insertions", "reference_glosses")
    return {
        "wer": wer(clips),
        **{key: sum(getattr(clip, key) for clip in clips) for key in counts},
        "clips": len(clips),
        "wer_interval": wer_interval(clips),
        "wer_by_signer": {signer: wer(own) for signer, own in by_signer(clips).items()},
    }


def sclite_alignment(reference: Sequence[str], hypothesis: Sequence[str]) -> list[Pair]:
    """A substitution costs 4 and a gap 3. Ties go to the diagonal, then to the insertion."""
    if max(len(reference), len(hypothesis)) > MAX_SCLITE_GLOSSES:
        raise InputError(f"this protocol scores clips of at most {MAX_SCLITE_GLOSSES} glosses")
    folded = np.array([_fold(gloss) for gloss in hypothesis], str)
    gaps = 3 * np.arange(len(hypothesis) + 1, dtype=np.int32)
    costs = [gaps]
    for gloss in reference:
        row = costs[-1] + 3
        row[1:] = np.minimum(row[1:], costs[-1][:-1] + 4 * (folded != _fold(gloss)))
        costs.append(np.minimum.accumulate(row - gaps) + gaps)  # runs of insertions
    pairs: list[Pair] = []
    i, j = len(reference), len(hypothesis)
    while i or j:
        if (
            i
            and j
            and costs[i][j] == costs[i - 1][j - 1] + 4 * (_fold(reference[i - 1]) != folded[j - 1])
        ):
            i, j = i - 1, j - 1
            pairs.append((reference[i], hypothesis[j]))
        elif j and costs[i][j] == costs[i][j - 1] + 3:
            j -= 1
            pairs.append((None, hypothesis[j]))
        else:
            i -= 1
            pairs.append((reference[i], None))
    return pairs[::-1]


def _fold(gloss: str) -> str:
    return gloss.translate(_ASCII_LOWER)  # sclite ignores the case of ASCII letters only


def _edit_alignment(reference: Sequence[str], hypothesis: Sequence[str]) -> list[Pair]:
    pairs: list[Pair] = []
    for chunk in jiwer.process_words(" ".join(reference), " ".join(hypothesis)).alignments[0]:
        said = reference[chunk.ref_start_idx : chunk.ref_end_idx]
        heard = hypothesis[chunk.hyp_start_idx : chunk.hyp_end_idx]
        pairs += itertools.zip_longest(said, heard)
    return pairs
