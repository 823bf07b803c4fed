"""Parts of the model that join in only after some training."""

from typing import Any

import keras

FADE = 0.1
"""The share of the epochs over which the recurrent branch comes in."""


class Curriculum(keras.callbacks.Callback):
    """Fades the recurrent branch in and switches Gloss Feature Enhancement on.

    Neither is ever turned down again, so a trained model can be trained further as it is.
    """

    def on_epoch_begin(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        model, progress = self.model, (epoch + 1) / self.params["epochs"]
        if model.context is not None:
            start = model.architecture.context_start
            strength = 1.0 if progress >= min(start + FADE, 1) else (progress - start) / FADE
            model.context.strength.assign(max(float(model.context.strength.numpy()), strength))
        if model.enhancement is not None and progress > model.architecture.enhancement_start:
            model.enhancement_on.assign(1.0)
