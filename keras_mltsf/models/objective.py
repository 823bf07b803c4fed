"""The loss of `MLTSFNet`, from its parts."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_mltsf.layers.common import Tensor
from keras_mltsf.losses import Targets, ctc_loss, enhancement_loss, stepwise_loss
from keras_mltsf.models.curriculum import RUNNING


def total_loss(model: Any, y: Any, outputs: dict[str, Tensor], training: bool) -> Tensor:
    """`y` is (batch, glosses) labels, or the dictionary that `Batches` gives."""
    settings, loss = model.settings.learning, 0.0
    heads = [outputs[name] for name in ("log_probs", "auxiliary") if name in outputs]
    if isinstance(y, dict) and "steps" in y:
        weighted = zip((1.0, settings.auxiliary_weight), heads, strict=False)
        loss += sum(weight * stepwise_loss(y["steps"], head) for weight, head in weighted)
    if not isinstance(y, dict) or "labels" in y:
        loss += _sentence_loss(model, y, outputs, heads, training)
    if training and settings.l2:  # equation 15; halved, so that the gradient is l2 * weight
        kernels = (w for w in model.trainable_weights if len(w.shape) > 1)
        loss += settings.l2 / 2 * sum(ops.sum(ops.square(w)) for w in kernels)
    loss = ops.reshape(sum(model.losses, loss), (1,))
    return _ShareOfReplica(name="loss", dtype="float32")(loss, loss)


def _sentence_loss(
    model: Any, y: Any, outputs: dict[str, Tensor], heads: list[Tensor], training: bool
) -> Tensor:
    settings, log_probs = model.settings.learning, outputs["log_probs"]
    targets = Targets.of(y, log_probs, outputs["lengths"])
    prior_runs, enhancement_runs = ops.unstack(ops.equal(model.stages, RUNNING))
    prior_weight = None
    if training and settings.prior_weight:
        prior_weight = ops.where(prior_runs, settings.prior_weight, 0.0)
    loss, *auxiliary = ctc_loss(targets, heads, prior_weight)
    if auxiliary:
        loss += settings.auxiliary_weight * auxiliary[0]
    if "enhancement" in outputs:
        weight = ops.where(enhancement_runs, settings.enhancement_weight, 0.0)
        loss += weight * enhancement_loss(targets, log_probs, outputs["enhancement"])
    known = ops.logical_and(targets.labels >= 0, targets.labels <= len(model.card.vocabulary))
    return loss + ops.where(ops.all(known), 0.0, np.nan)  # a graph cannot raise an error


class _ShareOfReplica(keras.losses.Loss):
    """Passes a loss through Keras's reduction, which divides it among `tf.distribute` replicas."""

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return y_pred
