"""Generated sounds, and Debian's recorded ones where they are installed."""

import wave
from pathlib import Path

import numpy as np
import pytest

from keras_mltsf.lid.audio import read_audio
from keras_mltsf.lid.rhythm import Interval

ASTERISK = Path("/usr/share/asterisk")
VOICES = {"en": "en_US_f_Allison", "es": "es_MX_f_Allison", "it": "it_IT_m_Carlo"}


def recorded(folder):
    if not (found := sorted((ASTERISK / folder).glob("*.wav"))):
        pytest.skip(f"needs {ASTERISK / folder}, from the Debian packages in .ci/run")
    return found


def prompts(language, count):
    """Of 3 to 10 s."""
    found = [p for p in recorded(f"sounds/{VOICES[language]}") if 48e3 < p.stat().st_size < 160e3]
    return found[:: len(found) // count][:count]


def music():
    """Half a minute of each piece."""
    return [samples_of(path)[: 30 * 16000] for path in recorded("moh")]


def samples_of(path):
    return read_audio(path, 16000)[0]


def ringtone(seconds_a_note, harmonics):
    times = np.arange(round(16000 * seconds_a_note)) / 16000
    notes = np.random.default_rng(0).choice([0, 2, 4, 5, 7, 9, 12], round(6 / seconds_a_note))
    phases = np.concatenate([2 * np.pi * 330 * 2 ** (note / 12) * times for note in notes])
    return 0.2 * sum(np.sin(n * phases) / n for n in range(1, harmonics + 1))


def noises():
    hiss, times = np.random.default_rng(0).normal(0, 0.1, 80000), np.arange(80000) / 16000
    return {
        "nothing": np.zeros(0),
        "silence": np.zeros(80000),
        "hiss": hiss,
        "gusts": hiss * np.sin(4 * times) ** 2,
        "hum": 0.5 * np.sin(2 * np.pi * 100 * times),
        "a syllable": babble("slow", 0)[0][:6000],
    }


def babble(language, seed, rate=16000):
    """Buzzes and hisses in turn, and their intervals. The "languages" differ in rhythm."""
    rng, sounds, phones, now = np.random.default_rng(seed), [], [], 0.0
    while now < 3:
        for phone, mean in zip(
            "as", (0.24, 0.07) if language == "slow" else (0.08, 0.13), strict=True
        ):
            count = round(rate * mean * rng.uniform(0.8, 1.2))
            times = np.arange(count) / rate
            buzz = sum(np.sin(2 * np.pi * 130 * n * times) / (1 + abs(n - 5)) for n in range(1, 14))
            sounds.append(
                0.1 * buzz if phone == "a" else 0.02 * np.diff(rng.normal(size=count + 1))
            )
            phones.append(Interval(now, now + count / rate, phone))
            now += count / rate
    return np.concatenate(sounds), phones


def write_wav(path, samples, rate=16000, channels=1):
    with wave.open(str(path), "wb") as file:
        file.setparams((channels, 2, rate, 0, "NONE", ""))
        file.writeframes((samples * 32767).astype("<i2").repeat(channels).tobytes())
    return path
