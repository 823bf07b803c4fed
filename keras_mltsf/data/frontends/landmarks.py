"""The front end for a signer's body and hands, tracked in video or read from files."""

import contextlib
import itertools
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from keras_mltsf.data import tracked
from keras_mltsf.data.frames import SourceFrame
from keras_mltsf.data.frontends import completing
from keras_mltsf.data.frontends.base import (
    FrontEnd,
    Step,
    describe,
    numbers_of,
    once_a_frame,
    strip_ticks,
)
from keras_mltsf.data.frontends.completing import Completer
from keras_mltsf.data.frontends.composing import Composer, turn
from keras_mltsf.data.images import cut_box, is_rgb
from keras_mltsf.data.landmark_files import holds_landmarks, read_landmarks
from keras_mltsf.data.manifest import Box, Clip, Row
from keras_mltsf.data.reading import naming, resampled, resampled_frames
from keras_mltsf.errors import InputError
from keras_mltsf.parallel import on_all_cores
from keras_mltsf.settings import Augmentation, Input, load_settings
from keras_mltsf.tracking import graphs, layout, model_files, signer, tracker
from keras_mltsf.tracking.drawing import draw_signer
from keras_mltsf.tracking.layout import POINTS

SURVEYED_CLIPS = 32
FLAT_SHARE = 0.1
"""Of packs, which lose their depth so that a model can also read files without it."""


class Landmarks(FrontEnd, frozen=True, tag="landmarks"):
    """Takes RGB frames, which it tracks, or (75, 3) rows as in `keras_mltsf.tracking.layout`.

    Attributes:
        depth: whether the training clips had it. If not, it is set to 0 everywhere.
    """

    depth: bool = True

    preset: ClassVar[str] = "landmarks"
    backbones: ClassVar[tuple[str, ...]] = ("landmarks",)
    has_poses: ClassVar[bool] = True

    @classmethod
    def survey(cls, rows: Sequence[Row], wanted: Input) -> Self:
        flat, sample = 0, rows[:: len(rows) // SURVEYED_CLIPS + 1]
        for row in sample:
            with contextlib.suppress(InputError, OSError):
                if holds_landmarks(row.clip.path):
                    points = np.array(list(cls(wanted.fps).landmarks(row.clip)))
                    flat += not np.nan_to_num(layout.hands_of(points)[..., 2]).any()
        return cls(wanted.fps, depth=2 * flat <= len(sample))

    @classmethod
    def usual(cls) -> Self:
        """At the rate of its preset."""
        return cls(load_settings(cls.preset).input.fps)

    @property
    def frame_shape(self) -> tuple[int, ...]:
        return POINTS, 3

    def check(self, frame: np.ndarray, crop: Box | None) -> None:
        if is_rgb(frame):
            cut_box(frame, crop)
        elif frame.shape != self.frame_shape or frame.dtype.kind != "f":
            raise InputError(
                f"the model takes uint8 RGB video frames or {POINTS} landmarks of 3 values, "
                f"not {describe(frame)}"
            )
        elif crop:
            raise InputError("landmarks cannot be cropped")

    def step(self, build: Path | None = None) -> Step:
        find, complete = self._finder(build), Completer()
        return lambda frame, crop: complete(self._flattened(find(frame, crop)))

    def source(self, clip: Clip) -> Iterator[SourceFrame]:
        if clip.path.exists() and holds_landmarks(clip.path):
            return resampled(read_landmarks(clip, self.fps), clip, self.fps)
        return resampled_frames(clip, self.fps)

    def landmarks(self, clip: Clip, build: Path | None = None) -> Iterator[np.ndarray]:
        """Each tick's row as it was found, with NaN for all that was not."""
        find = self._finder(build)
        with naming(clip):
            yield from tracked.through_cache(
                self._entry(clip), lambda: (find(frame, clip.crop) for frame in self.source(clip))
            )

    def read(self, clip: Clip, build: Path | None = None) -> Iterator[np.ndarray]:
        return map(Completer(), map(self._flattened, self.landmarks(clip, build)))

    def read_ahead(self, clips: Sequence[Clip], build: Path | None = None) -> None:
        def is_due(clip: Clip) -> bool:
            with contextlib.suppress(InputError, OSError):
                return bool((entry := self._entry(clip)) and not entry.exists())
            return False

        def track(clip: Clip) -> None:
            with contextlib.suppress(InputError):  # reading it again names the problem
                for _ in self.landmarks(clip, build):
                    pass

        due = list(filter(is_due, dict.fromkeys(clips)))
        if due:
            tracked.graphs(build)  # if they cannot be had, say so once
        if len(due) > 1:
            on_all_cores(track, due, "Tracking")

    def _entry(self, clip: Clip) -> Path | None:
        is_video = clip.path.exists() and not holds_landmarks(clip.path)
        return tracked.entry(clip, self.fps) if is_video else None

    def _finder(self, build: Path | None) -> Step:
        trackers: list[tracker.Tracker] = []

        def find(source: SourceFrame, crop: Box | None) -> np.ndarray:
            frame = source.load()
            self.check(frame, crop)
            if not is_rgb(frame):
                return np.where(np.isfinite(frame) & frame.any(1, keepdims=True), frame, np.nan)
            if not trackers:
                trackers.append(tracked.new_tracker(build))
            return trackers[0](tracked.picture(frame, crop, source.pixel_aspect))

        return once_a_frame(find)

    def _flattened(self, points: np.ndarray) -> np.ndarray:
        return points if self.depth else points * np.array([1, 1, 0], np.float32)

    def fault(self, load: Callable[[], np.ndarray]) -> str:
        return "no hand is found in it" if np.isnan(layout.hands_of(load())).all() else ""

    def centre(self, frames: np.ndarray) -> np.ndarray:
        """Graphs take 0 for a missing point, as delegates make no promise about NaN."""
        return np.nan_to_num(frames)

    def composer(self, augment: Augmentation, rng: np.random.Generator) -> Composer:
        return Composer(augment, rng)

    def mirrored(self, frames: Sequence[np.ndarray]) -> np.ndarray:
        return layout.mirrored(np.asarray(frames))

    def restyle(
        self,
        frames: Sequence[np.ndarray] | np.ndarray,
        out: np.ndarray,
        augment: Augmentation,
        rng: np.random.Generator,
    ) -> None:
        points = np.asarray(frames)
        stretch = np.exp(augment.zoom * rng.uniform(-1, 1, 3))
        stretch[2] *= self.depth and rng.random() > FLAT_SHARE
        lean = turn(np.array([0, 0, augment.zoom * rng.uniform(-0.5, 0.5)]))
        out[:] = self.centre(points @ (lean * stretch).astype(np.float32))

    def strip(self, frames: np.ndarray, clip: Clip) -> np.ndarray:
        ticks, pictures = strip_ticks(len(frames)).tolist(), {}
        for tick, source in enumerate(itertools.islice(self.source(clip), len(frames))):
            if tick in ticks and is_rgb(frame := source.load()):
                pictures[tick] = tracked.picture(frame, clip.crop, source.pixel_aspect)
        points = np.where(frames.any(-1, keepdims=True), frames, np.nan)
        return np.concatenate([draw_signer(points, tick, pictures.get(tick)) for tick in ticks], 1)

    def drawn_frames(self, count: int) -> np.ndarray:
        """A right hand that rises and opens, and is lost for a frame."""
        points = layout.nobody(count)
        points[:, layout.SHOULDERS] = [(0.8, 0.5, 0), (0.5, 0.52, 0)]
        for row, phase in zip(points, np.linspace(0, 1, count), strict=True):
            row[layout.HANDS[1]] = 0.08 * layout.open_hand([phase] * 5) + (0.5, 0.7 - phase / 4, 0)
        points[count // 2, layout.HANDS[1]] = np.nan
        return points

    def build_files(self, build: Path | None = None) -> dict[str, bytes]:
        try:
            files = model_files.model_files(build)
        except model_files.TrackerUnavailable as error:
            print(f"The build will not carry the tracker: {error}", file=sys.stderr)
            return {}
        return {f"{model_files.FOLDER}/{name}": content for name, content in files.items()}

    def tracker_graphs(self) -> Sequence[str]:
        return list(model_files.GRAPHS)

    def constants(self) -> dict[str, float]:
        return numbers_of(completing, graphs, layout, signer, tracker)
