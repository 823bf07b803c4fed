"""Parts of the model and its loss that act in only a part of the training."""

from typing import Any

import keras
import numpy as np

WAITING, RUNNING, OVER = 0.0, 1.0, 2.0
FADE = 0.1
"""The share of the epochs over which the recurrent branch comes in."""


class Curriculum(keras.callbacks.Callback):
    """Starts with the label prior, then brings in the recurrent branch and GFE.

    No stage ever goes back, so a trained model can be trained further as it is.
    """

    def on_epoch_begin(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        model, settings = self.model, self.model.architecture
        before, after = epoch / self.params["epochs"], (epoch + 1) / self.params["epochs"]
        prior = RUNNING if before < settings.prior_end and after < 1 else OVER
        enhancement = RUNNING if after > settings.enhancement_start else WAITING
        _raise_to(model.stages, [prior, enhancement])
        if model.context is not None:
            strength = (after - settings.context_start) / FADE
            _raise_to(model.context.strength, 1.0 if after == 1 else min(strength, 1.0))


def _raise_to(variable: keras.Variable, value: object) -> None:
    variable.assign(np.maximum(variable.numpy(), np.asarray(value, "float32")))
