"""Whisper's input: a log-mel spectrogram of sound at 16 kHz."""

import numpy as np
import scipy.fft

RATE, HOP, BANDS = 16_000, 160, 80
DECIBELS = 40
"""In one unit of the spectrogram."""
_FFT = 400
_DECADES = 8
"""Of power below the loudest value, at which the rest is cut off."""


def log_mel(samples: np.ndarray) -> np.ndarray:
    """(frames, 80), with a frame centred on every 160th sample."""
    padded = np.pad(samples, _FFT // 2, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, _FFT)[::HOP][:-1]
    power = np.abs(scipy.fft.rfft(frames * _TAPER)) ** 2
    levels = np.log10(np.maximum(power @ _MEL_BANK, 1e-10))
    return (np.maximum(levels, levels.max() - _DECADES) + 4) / 4


def _mel_bank() -> np.ndarray:
    """Slaney's triangles of equal area: 15 mels to 1 kHz, then 27 for each factor of 6.4."""
    mels = np.linspace(0, 15 + 27 * np.log(RATE / 2 / 1000) / np.log(6.4), BANDS + 2)
    edges = 1000 * np.where(mels < 15, mels / 15, 6.4 ** ((mels - 15) / 27))
    hertz = scipy.fft.rfftfreq(_FFT, 1 / RATE)
    triangles = [
        np.interp(hertz, edges[n : n + 3], (0, 2 / (edges[n + 2] - edges[n]), 0))
        for n in range(BANDS)
    ]
    return np.stack(triangles, 1).astype(np.float32)


_MEL_BANK = _mel_bank()
_TAPER = np.hanning(_FFT + 1)[:-1].astype(np.float32)
