"""From any recording to MFCCs, and which of them are speech."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
import scipy.fft

from keras_mltsf.data.video import open_media
from keras_mltsf.errors import InputError

RATE = 8000
HOP_SECONDS = 0.01
COEFFICIENTS = 13
MAX_SECONDS = 1800

HOP, _WINDOW, _FFT, _BANDS = 80, 200, 256, 24
GATE_DB = 32.0
"""Frames this far below the loud ones are silent."""
FLOOR_DB = -65.0
"""Of full scale. Quieter frames are always silent."""
MIN_SWING_DB = 10.0
"""Speech rises and falls with each syllable; hum and hiss do not."""


@dataclass(frozen=True)
class Speech:
    """A recording as features.

    Attributes:
        mfcc: (frames, 13), standardised over the frames that are not silent. Frame n is centred on
            (n + 1/2) hundredths of a second.
        audible: (frames,) booleans.
        mean: (13,), which standardising took out, as it did `spread`.
    """

    mfcc: np.ndarray
    audible: np.ndarray
    mean: np.ndarray
    spread: np.ndarray

    @property
    def spoken(self) -> np.ndarray:
        return self.mfcc[self.audible]

    def pieces(self, frames: int) -> list["Speech"]:
        """Consecutive parts with at least so many audible frames each, or else the whole."""
        places = np.array_split(np.flatnonzero(self.audible), max(1, self.audible.sum() // frames))
        spans = (slice(place[0], place[-1] + 1) for place in places)
        return [Speech(self.mfcc[s], self.audible[s], self.mean, self.spread) for s in spans]


def read_audio(path: Path, rate: int = RATE) -> tuple[np.ndarray, int]:
    """Mono samples at that rate, and the file's own rate."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    try:
        with open_media(path) as container:
            if not container.streams.audio:
                raise InputError(f"{path}: the file has no sound")
            stream, seconds = container.streams.audio[0], [np.zeros(0, np.float32)]
            stated = (container.duration or 0) / av.time_base
            for second in _resampled(container.decode(stream), rate):
                if max(stated, len(seconds)) > MAX_SECONDS:
                    raise InputError(f"{path}: longer than the limit of {MAX_SECONDS} s")
                seconds.append(second.to_ndarray()[0])
            return np.nan_to_num(np.concatenate(seconds), posinf=0, neginf=0), stream.rate
    except av.FFmpegError as error:
        raise InputError(f"{path}: not a readable recording ({error.strerror})") from None


def _resampled(frames: Iterable[av.AudioFrame], rate: int) -> Iterator[av.AudioFrame]:
    """A second at a time. In joined files, the rate and the channels can change midway."""
    for _, alike in itertools.groupby(frames, lambda f: (f.sample_rate, f.layout.nb_channels)):
        resampler = av.AudioResampler("flt", "mono", rate, frame_size=rate)
        for frame in _joined(alike):
            yield from resampler.resample(frame)


def _joined(frames: Iterable[av.AudioFrame]) -> Iterator[av.AudioFrame | None]:
    """Longer frames, as each call of the resampler is slow, and then the None that flushes it."""
    waiting = av.AudioFifo()
    for frame in frames:
        frame.pts = None  # or the queue refuses gaps
        waiting.write(frame)
        if waiting.samples >= frame.sample_rate:
            yield waiting.read()
    if waiting.samples:
        yield waiting.read()
    yield None


def read_speech(path: Path) -> Speech:
    return analyse(read_audio(path)[0])


def analyse(samples: np.ndarray, hop: int = HOP) -> Speech:
    """The features of samples at `RATE`. Another hop changes the tempo."""
    mfcc, audible = np.zeros((0, COEFFICIENTS)), np.zeros(0, bool)
    mean, spread = np.zeros(COEFFICIENTS), np.ones(COEFFICIENTS)
    if len(samples) >= _WINDOW:
        padded = np.pad(samples, (_WINDOW - hop) // 2, "reflect")
        frames = np.lib.stride_tricks.sliding_window_view(padded, _WINDOW)[::hop]
        frames = frames - frames.mean(1, keepdims=True)
        mfcc, levels = _mfcc(frames), decibels(frames)
        audible = audible_among(levels)
        audible &= _swings(levels, audible)
    if audible.any():
        mean, spread = mfcc[audible].mean(0), mfcc[audible].std(0) + 1e-6
    return Speech(((mfcc - mean) / spread).astype(np.float32), audible, mean, spread)


def decibels(frames: np.ndarray) -> np.ndarray:
    """Each row's level, relative to full scale."""
    return 10 * np.log10(frames.var(1) + 1e-12)


def audible_among(levels: np.ndarray) -> np.ndarray:
    return levels > max(np.percentile(levels, 99) - GATE_DB, FLOOR_DB)


def _swings(levels: np.ndarray, audible: np.ndarray) -> bool:
    if not len(span := np.flatnonzero(audible)):
        return False
    return bool(np.ptp(np.percentile(levels[span[0] : span[-1] + 1], [5, 95])) > MIN_SWING_DB)


def _mfcc(frames: np.ndarray) -> np.ndarray:
    power = np.abs(scipy.fft.rfft(frames * _TAPER, _FFT)) ** 2 @ _MEL_BANK
    # A floor that follows the level makes digital silence look like a quiet room.
    floored = power + 1e-6 * power.mean() + 1e-20
    return scipy.fft.dct(np.log(floored), norm="ortho")[:, :COEFFICIENTS]


def _mel_bank() -> np.ndarray:
    """Triangles from 100 to 3,800 Hz, evenly spaced in mels, with pre-emphasis folded in."""
    hertz = scipy.fft.rfftfreq(_FFT, 1 / RATE)
    edges = np.geomspace(700 + 100, 700 + 3800, _BANDS + 2) - 700
    triangles = [np.interp(hertz, edges[n : n + 3], (0, 1, 0)) for n in range(_BANDS)]
    emphasis = np.abs(1 - 0.97 * np.exp(-2j * np.pi * hertz / RATE)) ** 2
    return (triangles * emphasis).T.astype(np.float32)


_MEL_BANK = _mel_bank()
_TAPER = np.hamming(_WINDOW).astype(np.float32)
