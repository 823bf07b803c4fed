"""A manifest's clips, checked and ready to be batched."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from keras_mltsf.data import cache, kept_frames
from keras_mltsf.data.choosing import choose_preset
from keras_mltsf.data.entries import fingerprint
from keras_mltsf.data.frontends import AnyFrontEnd, FrontEnd, survey
from keras_mltsf.data.manifest import Row, parse_manifest
from keras_mltsf.data.table import Problem
from keras_mltsf.data.vocabulary import Vocabulary, min_frames
from keras_mltsf.errors import InputError, refuse
from keras_mltsf.files import StrPath, cache_folder
from keras_mltsf.parallel import on_all_cores, or_its_error
from keras_mltsf.settings import AutoSettings, Settings, load_settings

MAX_TRAINING_FRAMES = 3000
SIZED_CLIPS = 8

T = TypeVar("T")
Frames = np.ndarray | kept_frames.KeptClip | cache.CachedClip


class DatasetVocabulary(Vocabulary):
    """A dataset's glosses together with its front end: all that a new model takes from clips."""

    def __init__(self, glosses: Iterable[str], preprocessing: AnyFrontEnd) -> None:
        super().__init__(glosses)
        self.preprocessing = preprocessing


class Dataset:
    """Reads and checks every clip of a manifest once, and keeps the prepared frames.

    Up to `training.memory_gib` they are kept exactly: video in the cache, and arrays in memory.
    Beyond that all go to the cache, video as JPEG.

    Args:
        settings: a preset's name, or the result of `load_settings`. `auto` picks as for a CPU.
        preprocessing: the front end; by default fitted to these clips. Give the training set's to
            a dev set.
        limit: keep only so many clips, evenly spaced.

    Example:
        >>> train = Dataset("train.csv", "tiny")
        >>> dev = Dataset("dev.csv", "tiny", train.preprocessing)
        >>> dev.frames(0).shape[1:]
        (36, 36, 3)
    """

    def __init__(
        self,
        manifest: StrPath,
        settings: Settings | str | None = None,
        preprocessing: AnyFrontEnd | None = None,
        limit: int | None = None,
    ) -> None:
        self.rows, problems = parse_manifest(manifest)
        if limit and len(self.rows) > limit:
            self.rows = [self.rows[i * len(self.rows) // limit] for i in range(limit)]
        settings = settings if isinstance(settings, Settings) else load_settings(settings)
        if isinstance(settings, AutoSettings):
            preset = (
                preprocessing.preset if preprocessing else choose_preset(self.rows, gpu=False)[0]
            )
            settings = settings.as_preset(preset)
        self.settings = settings
        self.preprocessing = preprocessing or survey(self.rows, self.settings)
        self.preprocessing.read_ahead([row.clip for row in self.rows])
        load = loader(self.rows, self.preprocessing, settings.training.memory_gib)
        self.clips, unreadable = map_rows(load, self.rows, f"Reading {manifest}")
        refuse(sorted(problems + unreadable, key=lambda problem: problem.row))
        self.lengths = [len(clip) for clip in self.clips]

    def __len__(self) -> int:
        return len(self.rows)

    def keep(self, indices: Sequence[int]) -> None:
        """Forgets all other clips."""
        self.rows = [self.rows[index] for index in indices]
        self.clips = [self.clips[index] for index in indices]
        self.lengths = [self.lengths[index] for index in indices]

    @property
    def bytes_in_memory(self) -> int:
        return sum(clip.nbytes for clip in self.clips if isinstance(clip, np.ndarray))

    @property
    def gloss_count(self) -> int:
        return sum(len(row.glosses) for row in self.rows)

    @property
    def vocabulary(self) -> DatasetVocabulary:
        glosses = {gloss for row in self.rows for gloss in row.glosses}
        return DatasetVocabulary(sorted(glosses), self.preprocessing)

    def prepared(self, index: int) -> np.ndarray:
        return all_of(self.clips[index])

    def frames(self, index: int) -> np.ndarray:
        """A whole clip, as the model sees it outside training."""
        return self.preprocessing.centre(self.prepared(index))


def loader(rows: Sequence[Row], front_end: FrontEnd, memory_gib: float) -> Callable[[Row], Frames]:
    """Reads one of a manifest's rows: exactly, or if all are too large, in the cache's codec."""

    def read(row: Row) -> Frames:
        frames = read_training_clip(row, front_end)
        return front_end.keep(row.clip, frames) or frames

    kept_frames.prune()
    samples, _ = map_rows(lambda row: all_of(read(row)), rows[:: len(rows) // SIZED_CLIPS + 1])
    if len(rows) * sum(frames.nbytes for frames in samples) <= memory_gib * 2**30 * len(samples):
        return read
    folder = cache_folder()

    def entry(row: Row) -> cache.CachedClip:
        return cache.CachedClip(row.clip, front_end, folder)

    present, _ = map_rows(lambda row: row.clip.path.exists() and entry(row).is_whole(), rows)
    size = sum(len(front_end.encode(frame)) for frames in samples for frame in frames)
    cache.require_space(folder, present.count(False) * size // len(samples))

    def read_through_cache(row: Row) -> Frames:
        if not row.clip.path.exists():
            return read(row)  # which names the problem
        cached = entry(row)
        if not cached.is_whole():
            cached.write(read_training_clip(row, front_end))
        return cached

    return read_through_cache


def fingerprint_of(frames: Frames) -> bytes:
    if isinstance(frames, cache.CachedClip):
        return frames.fingerprint()
    return fingerprint(all_of(frames))


def all_of(frames: Frames) -> np.ndarray:
    return np.asarray(frames[np.arange(len(frames))])


def read_training_clip(row: Row, front_end: FrontEnd, build: Path | None = None) -> np.ndarray:
    clip, frames = row.clip, []
    if ((clip.end or 0) - clip.start) * front_end.fps <= MAX_TRAINING_FRAMES:
        frames = list(itertools.islice(front_end.read(clip, build), MAX_TRAINING_FRAMES + 1))
    if not 0 < len(frames) <= MAX_TRAINING_FRAMES:
        raise InputError(
            f"{clip.path}: longer than the limit of {MAX_TRAINING_FRAMES} frames for training; "
            "cut it into sentences with the start and end columns"
        )
    return np.stack(frames)


def unlearnable(
    row: Row, frames: int, stride: int, front_end: FrontEnd, load: Callable[[], np.ndarray]
) -> Problem | None:
    """Why a model cannot learn from this clip, if it cannot."""
    fault = front_end.fault(load) if row.glosses else ""
    return row.problem(f"{row.clip.path}: {fault}") if fault else _too_short(row, frames, stride)


def _too_short(row: Row, frames: int, stride: int) -> Problem | None:
    needed = min_frames(row.glosses, stride)
    if frames >= needed:
        return None
    return row.problem(
        f"the label is too long for its clip: {len(row.glosses)} glosses need {needed} frames at "
        f"stride {stride}, and {row.id} has {frames}"
    )


def map_rows(
    work: Callable[[Row], T], rows: Sequence[Row], description: str = ""
) -> tuple[list[T], list[Problem]]:
    """Does the work on all cores. Returns the results, and the problems of rows that failed."""
    outcomes = list(zip(rows, on_all_cores(or_its_error(work), rows, description), strict=True))
    return (
        [outcome for _, outcome in outcomes if not isinstance(outcome, InputError)],
        [row.problem(outcome) for row, outcome in outcomes if isinstance(outcome, InputError)],
    )
