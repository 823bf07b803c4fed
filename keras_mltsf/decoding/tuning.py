"""Choosing the language model's weight and the gloss bonus on dev clips."""

import itertools
from collections.abc import Sequence

import numpy as np

from keras_mltsf.decoding.card import ModelCard
from keras_mltsf.decoding.scoring import score_clip, wer

LM_WEIGHTS = (0.0, 0.3, 0.6, 1.0, 2.0)
BONUS_RATIOS = (0.0, 1.0, 2.0, 3.0)
"""The bonus makes up for what the language model charges, so it grows with the weight."""
TUNING_BEAM = 8
TUNING_CLIPS = 200


def tune(card: ModelCard, clips: Sequence[tuple[Sequence[str], np.ndarray]]) -> ModelCard:
    """The card with the best pair for some glosses and outputs. Ties go to the smaller pair."""
    clips = clips[:: len(clips) // TUNING_CLIPS + 1]
    beam = card.decoding.beam if card.decoding.beam > 1 else TUNING_BEAM

    def dev_wer(pair: tuple[float, float]) -> float:
        trial = card.with_decoding(beam=beam, lm_weight=pair[0], gloss_bonus=pair[1])
        return wer([score_clip(r, trial.decode(o), card.decoding.protocol) for r, o in clips])

    grid = itertools.product(LM_WEIGHTS, BONUS_RATIOS)
    weight, bonus = min(((w, ratio * max(w, 0.5)) for w, ratio in grid), key=dev_wer)
    return card.with_decoding(lm_weight=weight, gloss_bonus=bonus)
