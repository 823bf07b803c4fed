"""From sound to each language's probability, by Whisper on short windows of the speech in it."""

from collections.abc import Callable
from typing import Final

import numpy as np
from scipy.special import softmax

from keras_mltsf.lid.speechlike import are_speech
from keras_mltsf.lid.windows import likeliest_windows

NAME: Final = "whisper-tiny"
GRAPH = "whisper"
_CODES = """
en zh de es ru ko fr ja pt tr pl ca nl ar sv it id hi fi vi he uk el ms cs ro da hu ta no th ur hr
bg lt la mi ml cy sk te fa lv bn sr az sl kn et mk br eu is hy ne mn bs kk sq sw gl mr pa si km sn
yo so af oc ka be tg sd gu am yi lo uz fo ht ps tk nn mt sa lb my bo tl mg as tt haw ln ha ba jw su
"""
LANGUAGES = _CODES.split()

MAX_WINDOWS = 8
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
    shares, likenesses = [], []
    for window in likeliest_windows(samples, MAX_WINDOWS):
        logits = network(window.spectrogram[None])[0]
        languages, no_speech = logits[:-1], logits[-1]
        shares.append(softmax(languages + prior))
        likenesses.append(window.speechlike - NO_SPEECH_WEIGHT * (no_speech - languages.max()))
    spoken = are_speech(likenesses)
    return np.array(shares)[spoken].mean(0) if any(spoken) else None
