"""The same speech as if by another voice over another line, so that training learns neither."""

import numpy as np
import scipy.fft

from keras_mltsf.lid.audio import HOP, RATE, Speech, analyse

COPIES = 3
PITCH, TEMPO = 1.25, 1.15
"""The largest factors, up or down. Formants move with the pitch."""
LOW_CUT_HZ, HIGH_CUT_HZ = (50, 400), (2800, 4000)
NOISE_BELOW_DB = (15, 40)


def disguises(samples: np.ndarray, rng: np.random.Generator) -> list[Speech]:
    size = scipy.fft.next_fast_len(len(samples) + HOP, real=True)
    spectrum = scipy.fft.rfft(samples, size)
    return [_disguised(spectrum, size, rng) for _ in range(COPIES)]


def _disguised(spectrum: np.ndarray, size: int, rng: np.random.Generator) -> Speech:
    new_size = scipy.fft.next_fast_len(round(size * PITCH ** rng.uniform(-1, 1)), real=True)
    hertz = np.arange(len(spectrum)) * RATE / new_size + 1
    voice = scipy.fft.irfft(spectrum * _line(hertz, rng), new_size)
    noise = _noise(new_size, rng) * voice.std() * 10 ** (-rng.uniform(*NOISE_BELOW_DB) / 20)
    hop = round(HOP * new_size / size * TEMPO ** rng.uniform(-1, 1))
    return analyse((voice + noise).astype(np.float32), hop)


def _line(hertz: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The gains of a band-pass filter that is tilted by up to 3 dB an octave."""
    low, high = rng.uniform(*LOW_CUT_HZ), rng.uniform(*HIGH_CUT_HZ)
    passed = ((1 + (low / hertz) ** 4) * (1 + (hertz / high) ** 16)) ** -0.5
    return passed * (hertz / 500) ** rng.uniform(-0.5, 0.5)


def _noise(size: int, rng: np.random.Generator) -> np.ndarray:
    """Between white and brown, with a deviation of 1."""
    colour = (scipy.fft.rfftfreq(size, 1 / RATE) + 100) ** -rng.uniform(0, 1)
    noise = scipy.fft.irfft(scipy.fft.rfft(rng.normal(size=size)) * colour, size)
    return noise / noise.std()
