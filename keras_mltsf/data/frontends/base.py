"""What every front end provides."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar, Self

import msgspec
import numpy as np

from keras_mltsf.data.frames import SourceFrame
from keras_mltsf.data.frontends.composing import Composer
from keras_mltsf.data.kept_frames import KeptClip
from keras_mltsf.data.manifest import Box, Clip, Row
from keras_mltsf.data.reading import naming, resampled_frames
from keras_mltsf.settings import Augmentation, Input

Step = Callable[[SourceFrame, Box | None], np.ndarray]
"""From the frame of each tick, and a crop, to a prepared frame. It may remember earlier ticks."""

STRIP_FRAMES = 8


class FrontEnd(msgspec.Struct, frozen=True, tag_field="kind"):
    """All that depends on the kind of input. Its fields are stored with the model.

    A *prepared* frame is what datasets keep. The model sees its `centre`, or in training a
    restyled copy.
    """

    fps: float = 25.0

    preset: ClassVar[str]
    """One that suits it."""
    backbones: ClassVar[tuple[str, ...]]
    dtype: ClassVar[str] = "float32"
    int8_activations: ClassVar[bool] = False
    """Whether its frame encoder bears them. Coordinates span too wide a range."""
    prepares_late_frames: ClassVar[bool] = False
    has_poses: ClassVar[bool] = False
    """Whether templates can be made of its frames."""

    @classmethod
    def survey(cls, rows: Sequence[Row], wanted: Input) -> Self:
        """Learns from the training clips. Unreadable ones are left for the full check to report."""
        raise NotImplementedError

    @property
    def frame_shape(self) -> tuple[int, ...]:
        raise NotImplementedError

    def check(self, frame: np.ndarray, crop: Box | None) -> None:
        """Raises `InputError` if a step could not take this frame."""
        raise NotImplementedError

    def step(self, build: Path | None = None) -> Step:
        """A new stream's step. It may use files that the build carries."""
        raise NotImplementedError

    def source(self, clip: Clip) -> Iterator[SourceFrame]:
        """The frame of each tick."""
        return resampled_frames(clip, self.fps)

    def read(self, clip: Clip, build: Path | None = None) -> Iterator[np.ndarray]:
        """Prepared frames, one at a time, so that memory does not grow with the clip's length."""
        step = self.step(build)
        with naming(clip):
            for frame in self.source(clip):
                yield step(frame, clip.crop)

    def read_ahead(self, clips: Sequence[Clip], build: Path | None = None) -> None:
        """Does on all cores whatever makes reading these clips quicker afterwards."""

    def keep(self, clip: Clip, frames: np.ndarray) -> KeptClip | None:
        """Stores a whole clip's prepared frames, if they are large and slow to read again."""
        return None

    def fault(self, load: Callable[[], np.ndarray]) -> str:
        """Why no sign could be seen in a clip's prepared frames, if there is a reason."""
        return ""

    def centre(self, frames: np.ndarray) -> np.ndarray:
        """The part of prepared frames, `(time, ...)`, that the model sees outside training."""
        return frames

    def composer(self, augment: Augmentation, rng: np.random.Generator) -> Composer | None:
        """For one pack. Without one, single signs are joined by cuts and taught by CTC."""
        return None

    def mirrored(self, frames: Sequence[np.ndarray]) -> Sequence[np.ndarray] | np.ndarray:
        """Prepared frames as if the signer used the other hand."""
        raise NotImplementedError

    def restyle(
        self,
        frames: Sequence[np.ndarray] | np.ndarray,
        out: np.ndarray,
        augment: Augmentation,
        rng: np.random.Generator,
    ) -> None:
        """Writes prepared frames to `out` as the model sees them, all changed in one random way."""
        raise NotImplementedError

    def encode(self, frame: np.ndarray) -> bytes:
        """A prepared frame for the frame cache."""
        return frame.tobytes()

    def decode(self, data: np.ndarray) -> np.ndarray:
        return data.view(self.dtype).reshape(self.frame_shape)

    def strip(self, frames: np.ndarray, clip: Clip) -> np.ndarray:
        """An RGB picture of what the model sees of a clip's first frames."""
        raise NotImplementedError

    def drawn_frames(self, count: int) -> np.ndarray:
        """Made-up frames for a step, which reveal no training clip."""
        raise NotImplementedError

    def write_vectors(self, raw: np.ndarray, inputs: np.ndarray, folder: Path) -> dict[str, Any]:
        """Stores frames before and after the front end, or returns them for `expected.json`."""
        return {"raw": raw.tolist(), "inputs": inputs.tolist()}

    def encoder_options(self) -> dict[str, Any]:
        """Arguments for the frame encoder's layer."""
        return {}

    def build_files(self, build: Path | None = None) -> dict[str, bytes]:
        """The files that it adds to a build, by relative path. An earlier build may have them."""
        return {}

    def tracker_graphs(self) -> Sequence[str] | None:
        """The names of those that its step may run on video. None if it takes no video."""
        return None

    def constants(self) -> dict[str, float]:
        """The numbers that a port of its step needs, beyond its fields."""
        return {}


def numbers_of(*modules: ModuleType) -> dict[str, float]:
    """The modules' numeric constants, by their names in lower case."""
    return {
        name.lower(): value
        for module in modules
        for name, value in vars(module).items()
        if name.isupper() and isinstance(value, int | float)
    }


def once_a_frame(step: Step) -> Step:
    """Reuses the result while a slow source shows one frame for several ticks."""
    last: list[Any] = [None, None]

    def remembering(frame: SourceFrame, crop: Box | None) -> np.ndarray:
        if frame is not last[0]:
            last[:] = frame, step(frame, crop)
        return last[1]

    return remembering


def strip_ticks(count: int) -> np.ndarray:
    return np.linspace(0, count - 1, STRIP_FRAMES).astype(int)


def describe(frame: np.ndarray) -> str:
    if frame.ndim == 1:
        return f"a track of {len(frame)} features"
    if frame.ndim == 2 and frame.dtype.kind == "f":
        return f"{len(frame)} landmarks of {frame.shape[1]} values"
    return f"{frame.dtype} frames of shape {frame.shape}"
