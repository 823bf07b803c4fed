"""Glosses from files and from frames pushed one at a time."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from keras_mltsf.data.frames import SourceFrame
from keras_mltsf.data.manifest import Box, Clip
from keras_mltsf.data.timing import Resampler
from keras_mltsf.decoding.card import ModelCard
from keras_mltsf.decoding.chains import Candidate, OneSign
from keras_mltsf.decoding.emissions import Emission, Gloss
from keras_mltsf.errors import InputError
from keras_mltsf.files import StrPath
from keras_mltsf.runtime.stream import Network, Stream

CHUNK_FRAMES = 32
MAX_FIRST_GAP_SECONDS = 4.0
"""Even at 240 frames a second, times in milliseconds lie further apart."""

_Pushed = tuple[SourceFrame, Box | None, bool]


class _Session:
    """A stream with its decoder."""

    def __init__(
        self, network: Network, card: ModelCard, origin: float, one_sign: OneSign | None = None
    ) -> None:
        self.stream, self.origin, self._fps = Stream(network, card), origin, card.preprocessing.fps
        self._search, self._timeline = card.search(), card.timeline()
        self._one_sign = one_sign

    def push(self, frames: np.ndarray, skip: bool = False) -> list[Gloss]:
        emissions = self._decode(self.stream.push(frames, skip))
        return self._timeline.push(emissions, self._search.settled, self.origin)

    def flush(self) -> list[Gloss]:
        emissions = self._decode(self.stream.flush()) + self._search.flush()
        return self._timeline.flush(emissions, self.stream.frames / self._fps, self.origin)

    def _decode(self, steps: np.ndarray) -> list[Emission]:
        if self._one_sign:
            self._one_sign.push(steps)
        return self._search.push(steps)


class NetworkRecognizer:
    """Recognises with any network. `keras_mltsf.Recognizer` picks the network for a path.

    Threads may share one for files. A stream of `push` and `flush` belongs to one thread.
    """

    _prepared: np.ndarray | None
    _timed: bool | None
    _frames: int

    def __init__(self, network: Network, card: ModelCard | None = None) -> None:
        self.network, self.card = network, card or network.card
        self.reset()

    def transcribe(self, clip: StrPath | Clip, crop: Box | None = None) -> list[Gloss]:
        """The glosses of a video, frame folder, landmark file or track, timed from its start."""
        clip = dataclasses.replace(_as_clip(clip), crop=crop) if crop else _as_clip(clip)
        return self.transcribe_and_rank(clip, top=0)[0]

    def rank(self, clip: StrPath | Clip, top: int = 5) -> list[Candidate]:
        """The likeliest glosses of a clip that is known to hold one sign."""
        return self.transcribe_and_rank(_as_clip(clip), top)[1]

    def transcribe_and_rank(self, clip: Clip, top: int) -> tuple[list[Gloss], list[Candidate]]:
        """Both from one pass over the clip."""
        one_sign = OneSign(self.card.chains(), len(self.card.vocabulary) + 1) if top else None
        session = _Session(self.network, self.card, clip.start, one_sign)
        glosses = [gloss for chunk in self._chunks(clip) for gloss in session.push(chunk)]
        glosses += session.flush()
        return glosses, one_sign.ranking(self.card.vocabulary)[:top] if one_sign else []

    def read_ahead(self, clips: Sequence[Clip]) -> None:
        """Tracks clips on all cores, if the model needs that, before they are asked for in turn."""
        self.card.preprocessing.read_ahead(clips, self.network.folder)

    def log_probs(self, clip: StrPath | Clip) -> tuple[np.ndarray, int]:
        """A clip's (steps, classes) log-probabilities, and its number of frames."""
        steps, frames = self._steps(clip, self.card)
        return np.array(steps), frames

    def align(self, clip: StrPath | Clip, glosses: Sequence[str]) -> list[Gloss]:
        """Times for a clip's known glosses."""
        card = self.card
        if card.templates:  # they know a sign's parts in order, and so where a doubled sign divides
            found = self.transcribe(clip)
            if [own.gloss for own in found] == list(glosses):
                return found
        if self.network.sequencer():  # its classes are sharper than the best of many poses
            card = card.without_templates()
        steps, frames = self._steps(clip, card)
        return card.align(steps, tuple(glosses), frames, _as_clip(clip).start)

    def _steps(self, clip: StrPath | Clip, card: ModelCard) -> tuple[list[np.ndarray], int]:
        stream, by_class = Stream(self.network, card), card.log_probs
        steps = [s for chunk in self._chunks(_as_clip(clip)) for s in by_class(stream.push(chunk))]
        return [*steps, *by_class(stream.flush())], stream.frames

    def push(
        self,
        frame: np.ndarray,
        time: float | None = None,
        crop: Box | None = None,
        skip: bool = False,
    ) -> list[Gloss]:
        """Takes the next frame of a stream and returns the glosses that have become final.

        Args:
            frame: upright uint8 RGB of any size, (75, 3) landmarks, or a row of a track.
            time: when it was taken, in seconds. Without it, frames come at the model's rate.
            skip: when running late, neither track nor encode this frame, but reuse the last.
        """
        if self._timed not in (None, time is not None):
            raise InputError("give a time with every frame of a stream, or with none")
        frame = np.asarray(frame)
        self.card.preprocessing.check(frame, crop)
        if time is None:
            due = [(SourceFrame.of(frame), crop, skip)]
        elif self._frames == 1 and time - self._session.origin > MAX_FIRST_GAP_SECONDS:
            raise InputError(
                f"the second frame comes {time - self._session.origin:g} s after the first; "
                "give times in seconds, not milliseconds"
            )
        else:  # the frame waits for the next, and a camera may meanwhile reuse its memory
            due = self._resampler.push(time, (SourceFrame.of(frame.copy()), crop, skip))
        if self._timed is None:
            self._session.origin = time or 0.0
        self._timed = time is not None
        self._frames += 1
        return [gloss for item in due for gloss in self._tick(*item)]

    def _tick(self, frame: SourceFrame, crop: Box | None, late: bool) -> list[Gloss]:
        front_end = self.card.preprocessing
        if self._prepared is None or not late or front_end.prepares_late_frames:
            self._prepared = self._step(frame, crop)
        return self._session.push(front_end.centre(self._prepared[None]), late)

    def flush(self) -> list[Gloss]:
        """Ends the stream and returns its remaining glosses. The next frame starts a new one."""
        glosses = [g for item in self._resampler.finish() for g in self._tick(*item)]
        glosses += self._session.flush()
        self.reset()
        return glosses

    def reset(self) -> None:
        """Forgets the stream."""
        self._session = _Session(self.network, self.card, 0.0)
        self._resampler: Resampler[_Pushed] = Resampler(self.card.preprocessing.fps)
        self._step = self.card.preprocessing.step(self.network.folder)
        self._prepared = self._timed = None
        self._frames = 0

    def _chunks(self, clip: Clip) -> Iterator[np.ndarray]:
        frames = self.card.preprocessing.read(clip, self.network.folder)
        while chunk := list(itertools.islice(frames, CHUNK_FRAMES)):
            yield self.card.preprocessing.centre(np.stack(chunk))


def _as_clip(clip: StrPath | Clip) -> Clip:
    return clip if isinstance(clip, Clip) else Clip(Path(clip))
