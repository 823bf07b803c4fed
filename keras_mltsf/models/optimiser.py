"""The optimiser of the recipes, with their learning-rate schedules."""

import math
from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_mltsf.layers.common import Tensor, serializable
from keras_mltsf.layers.devices import sum_over_replicas
from keras_mltsf.settings import Training

WARM_UP_SHARE = 0.05
FIRST_RATE = 1 / 25
HALVINGS = (40 / 60, 45 / 60, 50 / 60, 55 / 60)
"""Section 5.2 halves the rate after these shares of its epochs."""


@serializable
class GuardedAdam(keras.optimizers.Adam):
    """Adam that clips the whole batch's gradient, and takes it for zero if it is not finite.

    Keras's own clipping would act on each `tf.distribute` replica's part alone. The learning rate
    is the schedule's peak, so Keras's callbacks can still change it. Only `MLTSFNet.fit` knows how
    far a run has come; without it, the rate stays at that peak.

    Args:
        kernel_decay: decoupled weight decay, which spares biases and norms.
    """

    def __init__(
        self,
        *args: Any,
        clip_norm: float = 5.0,
        kernel_decay: float = 0.0,
        schedule: str = "cosine",
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        self.clip_norm, self.kernel_decay, self.schedule = clip_norm, kernel_decay, schedule

    def follow(self, training: Training) -> None:
        self.learning_rate, self.schedule = training.learning_rate, training.schedule
        self.clip_norm, self.kernel_decay = training.clip_norm, training.weight_decay

    def build(self, variables: Any) -> None:
        if not self.built:
            super().build(variables)
            self.clock = self.add_variable((3,), aggregation="only_first_replica", name="clock")

    def set_clock(self, progress: float, pace: float, warm_up: float) -> None:
        """All are shares of the run: done by now, done in each step, and spent warming up."""
        self.clock.assign([progress - pace * int(self.iterations.numpy()), pace, warm_up])

    def share_of_peak(self) -> Tensor:
        start, pace, warm_up = ops.unstack(ops.convert_to_tensor(self.clock))
        progress = ops.clip(start + pace * ops.cast(self.iterations, "float32"), 0.0, 1.0)
        if self.schedule == "halving":  # half a step on, so that rounding decides nothing
            return 0.5 ** sum(ops.cast(progress + pace / 2 > at, "float32") for at in HALVINGS)
        rising = FIRST_RATE + (1 - FIRST_RATE) * progress / ops.maximum(warm_up, 1e-9)
        falling = (1 + ops.cos(math.pi * (progress - warm_up) / (1 - warm_up))) / 2
        return ops.where(progress < warm_up, rising, falling)

    def apply(self, grads: Sequence[Tensor], trainable_variables: Any = None) -> None:
        # A gather's gradient may be sparse on TensorFlow, and that of an unused weight None.
        known = [ops.convert_to_tensor(g, sparse=False) for g in grads if g is not None]
        known, replicas = sum_over_replicas(known)
        norm = ops.sqrt(sum(ops.sum(ops.square(g)) for g in known))
        scale = self.clip_norm / ops.maximum(norm, self.clip_norm) / replicas  # Adam sums again
        guarded = (ops.where(ops.isfinite(norm), g * scale, 0.0) for g in known)
        super().apply([g if g is None else next(guarded) for g in grads], trainable_variables)

    def update_step(self, gradient: Tensor, variable: Any, learning_rate: Tensor) -> None:
        rate = ops.multiply(learning_rate, self.share_of_peak())
        if self.kernel_decay and len(variable.shape) > 1:
            self.assign_sub(variable, ops.multiply(variable, rate * self.kernel_decay))
        super().update_step(gradient, variable, rate)

    def get_config(self) -> dict[str, Any]:
        own = ("clip_norm", "kernel_decay", "schedule")
        return super().get_config() | {name: getattr(self, name) for name in own}


class Schedule(keras.callbacks.Callback):
    """Spreads a `GuardedAdam`'s schedule over this `fit`.

    Calls of a single epoch share one schedule of the model's planned epochs, and then start again.
    """

    def on_train_begin(self, logs: dict[str, Any] | None = None) -> None:
        self._is_single: bool | None = None

    def on_epoch_begin(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        model, epochs, steps = self.model, self.params["epochs"], self.params["steps"]
        planned = model.settings.training.epochs
        if self._is_single is None:
            self._is_single = epochs - epoch == 1
        if self._is_single:
            epoch, epochs = max(model.epochs_done, epoch) % planned, planned
        # A limit of 1,000 epochs for early stopping must not stretch the warm-up.
        warm_up = WARM_UP_SHARE * min(1, planned / epochs)
        optimiser = recipe_optimiser(model)
        assert optimiser is not None
        if not optimiser.built:
            optimiser.build(model.trainable_variables)
        if steps:
            optimiser.set_clock(epoch / epochs, 1 / (epochs * steps), warm_up)
        else:  # the data does not say how long an epoch is
            optimiser.set_clock((epoch + 0.5) / epochs, 0.0, warm_up)


def recipe_optimiser(model: keras.Model) -> GuardedAdam | None:
    """The model's, also from inside the wrapper that float16 adds."""
    optimiser = getattr(model, "optimizer", None)
    optimiser = getattr(optimiser, "inner_optimizer", optimiser)
    return optimiser if isinstance(optimiser, GuardedAdam) else None
