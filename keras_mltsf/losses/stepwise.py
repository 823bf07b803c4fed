"""Cross-entropy for steps whose gloss is known, as in a composed sentence."""

from keras import ops

from keras_mltsf.layers.common import Tensor
from keras_mltsf.layers.devices import replica_mean

UNKNOWN = -1
SMOOTHING = 0.1
STEPS_A_CLIP = 10
"""CTC sums over a clip, so beside it the mean loss of a step counts as so many steps."""


def stepwise_loss(classes: Tensor, log_probs: Tensor) -> Tensor:
    """From (rows, steps) classes, or `UNKNOWN`, and (rows, steps, classes) log-probabilities."""
    classes = ops.cast(classes, "int32")
    known = ops.cast(classes > UNKNOWN, "float32")
    own = ops.take_along_axis(log_probs, ops.maximum(classes, 0)[..., None], -1)[..., 0]
    losses = -(1 - SMOOTHING) * own - SMOOTHING * ops.mean(log_probs, -1)
    share = ops.maximum(replica_mean(ops.mean(known)), 1e-9)
    return STEPS_A_CLIP * ops.mean(losses * known) / share
