"""The front end for any keypoints or ready-made features, a row of numbers a frame."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import cv2
import numpy as np

from keras_mltsf.data.frames import SourceFrame, is_array
from keras_mltsf.data.frontends.base import FrontEnd, Step, describe
from keras_mltsf.data.manifest import Box, Clip, Row
from keras_mltsf.data.reading import resampled_frames
from keras_mltsf.errors import InputError
from keras_mltsf.settings import Augmentation, Input

SURVEYED_CLIPS = 500


class Tracks(FrontEnd, frozen=True, tag="tracks"):
    """Takes rows of a `(frames, features)` array. A missing value keeps its last known one.

    Attributes:
        mean, scale: of each feature in the training clips.
    """

    mean: tuple[float, ...] = (0.0,)
    scale: tuple[float, ...] = (1.0,)

    preset: ClassVar[str] = "tracks"
    backbones: ClassVar[tuple[str, ...]] = ("dense",)

    @classmethod
    def survey(cls, rows: Sequence[Row], wanted: Input) -> Self:
        if not any(is_array(row.clip.path) for row in rows):
            raise InputError("the preset 'tracks' needs (frames, features) .npy clips, not video")
        sums: dict[int, np.ndarray] = {}  # by number of features: count, sum and sum of squares
        for row in rows[:: len(rows) // SURVEYED_CLIPS + 1]:
            if not is_array(row.clip.path):
                continue
            with contextlib.suppress(InputError, OSError):
                track = np.array([f.load() for f in resampled_frames(row.clip, wanted.fps)], float)
                if track.ndim == 2:
                    known = np.isfinite(track)
                    track[~known] = 0
                    totals = np.stack([known.sum(0), track.sum(0), (track**2).sum(0)])
                    sums[track.shape[1]] = sums.get(track.shape[1], 0) + totals
        count, total, squares = max(
            sums.values(), key=lambda s: s[0].max(), default=np.zeros((3, 1))
        )
        mean = total / np.maximum(count, 1)
        scale = np.sqrt(np.maximum(squares / np.maximum(count, 1) - mean**2, 0))
        scale[scale <= 1e-6 * np.maximum(np.abs(mean), 1)] = 1  # a constant feature
        return cls(wanted.fps, tuple(mean.tolist()), tuple(scale.tolist()))

    @property
    def frame_shape(self) -> tuple[int, ...]:
        return (len(self.mean),)

    def check(self, frame: np.ndarray, crop: Box | None) -> None:
        if frame.shape != self.frame_shape:
            raise InputError(
                f"the model takes tracks of {len(self.mean)} features, not {describe(frame)}"
            )
        if crop:
            raise InputError("a track cannot be cropped")

    def step(self, build: Path | None = None) -> Step:
        known = np.array(self.mean, np.float32)

        def fill(source: SourceFrame, crop: Box | None) -> np.ndarray:
            nonlocal known
            row = source.load()
            self.check(row, crop)
            known = np.where(np.isfinite(row), row, known).astype(np.float32)
            return known

        return fill

    def mirrored(self, frames: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        """Which features are sideways is unknown. Released runs may still have `flip` set."""
        return frames

    def restyle(
        self,
        frames: Sequence[np.ndarray] | np.ndarray,
        out: np.ndarray,
        augment: Augmentation,
        rng: np.random.Generator,
    ) -> None:
        track, features = np.asarray(frames), out.shape[1]
        centre = track.mean(0)
        gain = 1 + augment.zoom * rng.uniform(-1, 1, features)
        shift = rng.normal(size=features) + 0.1 * rng.normal(size=track.shape)
        out[:] = centre + gain * (track - centre) + augment.noise * shift * self.scale

    def strip(self, frames: np.ndarray, clip: Clip) -> np.ndarray:
        """Each feature over time, in grey."""
        standard = (frames - frames.mean(0)) / (frames.std(0) + 1e-6)
        grey = (128 + 48 * standard.T).clip(0, 255).astype(np.uint8)
        return cv2.resize(np.dstack([grey] * 3), (768, 96), interpolation=cv2.INTER_AREA)

    def drawn_frames(self, count: int) -> np.ndarray:
        wave = np.sin(np.arange(count)[:, None] / 3 + np.arange(len(self.mean)))
        return (self.mean + wave * self.scale).astype(np.float32)

    def encoder_options(self) -> dict[str, Any]:
        return {"mean": self.mean, "scale": self.scale}
