"""The optimiser and learning-rate schedules of the recipes."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_mltsf.layers.common import Tensor, serializable
from keras_mltsf.settings import Training
from keras_mltsf.training import distribution

WARM_UP_SHARE = 0.05


@serializable
class GuardedAdam(keras.optimizers.Adam):
    """Adam that clips the whole batch's gradient, and takes it for zero if it is not finite.

    Keras's own clipping would act on each `tf.distribute` replica's part alone.
    """

    def __init__(self, *args: Any, clip_norm: float = 5.0, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.clip_norm = clip_norm

    def apply(self, grads: Sequence[Tensor], trainable_variables: Any = None) -> None:
        # A gather's gradient may be sparse on TensorFlow, and that of an unused weight None.
        known = [ops.convert_to_tensor(g, sparse=False) for g in grads if g is not None]
        known, replicas = distribution.sum_over_replicas(known)
        norm = ops.sqrt(sum(ops.sum(ops.square(g)) for g in known))
        scale = self.clip_norm / ops.maximum(norm, self.clip_norm) / replicas  # Adam sums again
        guarded = (ops.where(ops.isfinite(norm), g * scale, 0.0) for g in known)
        super().apply([g if g is None else next(guarded) for g in grads], trainable_variables)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"clip_norm": self.clip_norm}


def learning_rate(training: Training, epoch_steps: int) -> Any:
    steps, schedules = training.epochs * epoch_steps, keras.optimizers.schedules
    if training.schedule == "cosine":
        warm_up = max(1, int(WARM_UP_SHARE * steps))
        return schedules.CosineDecay(
            training.learning_rate / 25,
            max(1, steps - warm_up),
            warmup_target=training.learning_rate,
            warmup_steps=warm_up,
        )
    # Section 5.2 halves the rate after 40, 45, 50 and 55 of its 60 epochs.
    boundaries = [steps * epoch // 60 - 1 for epoch in (40, 45, 50, 55)]
    rates = [training.learning_rate / 2**halvings for halvings in range(5)]
    return schedules.PiecewiseConstantDecay(boundaries, rates)


def make_optimiser(training: Training, epoch_steps: int, model: keras.Model) -> GuardedAdam:
    optimiser = GuardedAdam(
        learning_rate(training, epoch_steps),
        weight_decay=training.weight_decay or None,
        clip_norm=training.clip_norm,
    )
    optimiser.exclude_from_weight_decay([w for w in model.trainable_weights if len(w.shape) < 2])
    optimiser.build(model.trainable_variables)
    return optimiser
