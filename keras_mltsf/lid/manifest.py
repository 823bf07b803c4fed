"""Manifests of recordings, with their languages or with their phone labels."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from keras_mltsf.data.table import Problem, normalise, read_table, resolve_path
from keras_mltsf.errors import InputError, refuse
from keras_mltsf.lid.audio import HOP_SECONDS, Speech, analyse, read_audio
from keras_mltsf.lid.disguise import disguises
from keras_mltsf.lid.labels import read_phones
from keras_mltsf.lid.rhythm import CONSONANT, PAUSE, VOWEL
from keras_mltsf.progress import with_progress

T = TypeVar("T")


@dataclass(frozen=True)
class Recording:
    """A row of a manifest of speech to train on.

    Attributes:
        group: recordings that must share a fold: the group column, or else the speaker.
        disguised: copies with another pitch, tempo and line.
    """

    path: Path
    language: str
    speaker: str
    group: str
    speech: Speech
    disguised: Sequence[Speech]


def read_recordings(manifest: Path, seed: int = 0) -> list[Recording]:
    """From `path,language`, and optionally `speaker` and `group`."""
    rng = np.random.default_rng(seed)

    def read(cells: dict[str, str]) -> Recording:
        path = resolve_path(cells["path"], manifest)
        language, speaker, group = (normalise(cells[c]) for c in ("language", "speaker", "group"))
        samples = read_audio(path)[0]
        speech, disguised = analyse(samples), disguises(samples, rng)
        return Recording(path, language, speaker, group or speaker, speech, disguised)

    return _read_rows(manifest, ("path", "language"), ("speaker", "group"), read)


def read_judged(manifest: Path, judge: Callable[[Path], T]) -> list[tuple[str, T]]:
    """Each row's language, and what is made of its recording."""

    def read(cells: dict[str, str]) -> tuple[str, T]:
        return normalise(cells["language"]), judge(resolve_path(cells["path"], manifest))

    return _read_rows(manifest, ("path", "language"), ("speaker", "group"), read)


def read_labelled(
    manifest: Path, vowels: Collection[str], silences: Collection[str], tier: str = "phones"
) -> list[tuple[Speech, np.ndarray]]:
    """From `path,labels`: each recording with its frames' kinds. AH0 counts as AH."""

    def read(cells: dict[str, str]) -> tuple[Speech, np.ndarray]:
        samples, rate = read_audio(resolve_path(cells["path"], manifest))
        speech = analyse(samples)
        kinds = np.full(len(speech.mfcc), PAUSE, "U1")
        for start, end, phone in read_phones(resolve_path(cells["labels"], manifest), rate, tier):
            if not 0 <= start <= end < len(kinds) * HOP_SECONDS + 1:
                raise InputError(f"{phone!r} at {start:g} to {end:g} s lies outside the recording")
            if phone not in silences:
                vocalic = phone in vowels or phone.rstrip("012") in vowels
                kinds[round(start / HOP_SECONDS) : round(end / HOP_SECONDS)] = (
                    VOWEL if vocalic else CONSONANT
                )
        return speech, kinds

    return _read_rows(manifest, ("path", "labels"), (), read)


def _read_rows(
    manifest: Path,
    required: Sequence[str],
    optional: Sequence[str],
    read: Callable[[dict[str, str]], T],
) -> list[T]:
    table = read_table(manifest, required, optional)
    results, problems = [], list(table.problems)
    for number, cells in with_progress(table.rows, f"Reading {manifest}", len(table.rows)):
        try:
            refuse([f"empty {column}" for column in required if not cells[column]])
            results.append(read(cells))
        except InputError as error:
            problems.append(Problem(str(manifest), number, str(error)))
    refuse(problems)
    if not results:
        raise InputError(f"{manifest}: the manifest has no rows")
    return results
