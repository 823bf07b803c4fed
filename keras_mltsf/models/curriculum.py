"""Parts of the model and its loss that act in only a part of the training."""

from typing import Any

import keras
import numpy as np

from keras_mltsf.settings import Learning

WAITING, RUNNING, OVER = 0.0, 1.0, 2.0
FADE = 0.1
"""The share of the epochs over which the recurrent branch comes in."""
MIRROR_START = 0.3


class Curriculum(keras.callbacks.Callback):
    """Starts with the label prior, then brings in the recurrent branch, GFE and mirror pairs.

    It is spread over the model's planned epochs, counted across calls of `fit`, so a loop of single
    epochs and a run that will be stopped early get the same. A shorter `fit` gets all of it. No
    stage ever goes back, so a trained model can be trained further as it is.
    """

    def on_train_begin(self, logs: dict[str, Any] | None = None) -> None:
        self._span = 0

    def on_epoch_begin(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        model, settings = self.model, self.model.settings.learning
        done = max(model.epochs_done, epoch)
        if not self._span:
            asked = self.params["epochs"] - epoch
            self._span = model.settings.training.epochs
            if asked > 1:
                self._span = min(self._span, done + asked)
        model.epochs_done = done + 1
        after = model.epochs_done / self._span
        prior = RUNNING if under_prior(settings, done, self._span) else OVER
        enhancement = RUNNING if after > settings.enhancement_start else WAITING
        is_new = model.is_new
        _raise_to(model.stages, [prior, enhancement])
        if model.context is not None:
            if is_new:
                model.context.strength.assign(0.0)
            strength = (after - settings.context_start) / FADE
            _raise_to(model.context.strength, 1.0 if after >= 1 else min(strength, 1.0))
        if model.mirror_pairs is not None:
            _raise_to(model.mirror_pairs.strength, after > MIRROR_START)


def under_prior(settings: Learning, done: int, epochs: int) -> bool:
    """Whether the label prior lasts into the epoch that follows so many. Never the last."""
    return done / epochs < settings.prior_end and done + 1 < epochs


def _raise_to(variable: keras.Variable, value: object) -> None:
    variable.assign(np.maximum(variable.numpy(), np.asarray(value, "float32")))
