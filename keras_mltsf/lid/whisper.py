"""From sound to each language's probability, by Whisper on short windows of the speech in it."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Final

import numpy as np
from scipy.special import softmax

from keras_mltsf.lid.speechlike import LIKELY, are_speech
from keras_mltsf.lid.windows import Window, likeliest_windows

NAME: Final = "whisper-tiny"
GRAPH = "whisper"
_CODES = """
en zh de es ru ko fr ja pt tr pl ca nl ar sv it id hi fi vi he uk el ms cs ro da hu ta no th ur hr
bg lt la mi ml cy sk te fa lv bn sr az sl kn et mk br eu is hy ne mn bs kk sq sw gl mr pa si km sn
yo so af oc ka be tg sd gu am yi lo uz fo ht ps tk nn mt sa lb my bo tl mg as tt haw ln ha ba jw su
"""
LANGUAGES = _CODES.split()

MAX_WINDOWS = 8
SURE = 0.7
"""At this probability it has heard enough, once that is half of the windows."""
SHIFT = -45
"""In frames. Whisper's doubts vary with where the speech lies, so a second hearing settles many."""
ENGLISH_DISCOUNT = 2.0
"""Off its logit. Two thirds of what Whisper heard was English, and it takes accents for that."""
CHOICE_ODDS = 50
"""How much likelier a language is beforehand for being among the user's choices."""
MIN_PROBABILITY = 0.2
NO_SPEECH_WEIGHT = 1 / 6
"""A window seems less like speech by this much of the no-speech logit's lead over languages."""


def probabilities(
    network: Callable[[np.ndarray], np.ndarray], samples: np.ndarray, chosen: np.ndarray
) -> np.ndarray | None:
    """Of `LANGUAGES`, or None if the samples, at 16 kHz, hold no speech.

    Args:
        chosen: a boolean for each language.
    """
    prior = np.log(CHOICE_ODDS) * chosen - ENGLISH_DISCOUNT * np.isin(LANGUAGES, "en")

    def hear(window: Window, shift: int = 0) -> tuple[np.ndarray, float]:
        logits = network(np.roll(window.spectrogram, shift, 0)[None])[0]
        languages, no_speech = logits[:-1], logits[-1]
        likeness = window.speechlike - NO_SPEECH_WEIGHT * (no_speech - languages.max())
        return softmax(languages + prior), likeness

    windows = likeliest_windows(samples, MAX_WINDOWS)
    windows = windows[1::2] + windows[::2]  # the first half now spans the recording
    shares, likenesses = [], []
    for share, likeness in map(hear, windows):
        shares.append(share)
        likenesses.append(likeness)
        if len(shares) >= len(windows) // 2 and min(likenesses) > LIKELY and _is_sure(shares):
            return np.mean(shares, 0)
    spoken = are_speech(likenesses)
    windows, shares = list(compress(windows, spoken)), list(compress(shares, spoken))
    if 0 < len(windows) <= 2 and not _is_sure(shares):
        shares += [hear(window, SHIFT)[0] for window in windows]
    return np.mean(shares, 0) if shares else None


def _is_sure(shares: Sequence[np.ndarray]) -> bool:
    return bool(np.mean(shares, 0).max() >= SURE)
