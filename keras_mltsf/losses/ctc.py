"""Connectionist Temporal Classification, equation 14."""

from collections.abc import Sequence
from typing import NamedTuple

from keras import ops

from keras_mltsf.layers.common import Tensor
from keras_mltsf.layers.devices import replica_mean


class Targets(NamedTuple):
    """The label of each clip in a batch, and the steps of the output that must spell it.

    Attributes:
        labels: (clips, glosses), padded with 0.
        lengths: (clips,) steps. 0 marks an unused slot.
        steps: (clips, steps) positions in the flattened rows, or None if each row is one clip.
    """

    labels: Tensor
    lengths: Tensor
    steps: Tensor | None = None

    @classmethod
    def of(cls, y: Tensor, log_probs: Tensor, lengths: Tensor) -> "Targets":
        """Reads (rows, glosses) labels, or the dictionary that `Batches` gives.

        That has "labels" (rows, slots, glosses) and "spans" (rows, slots, 2): the first step of
        each clip in the row, and its number of steps.
        """
        if not isinstance(y, dict):
            return cls(ops.cast(y, "int32"), lengths)
        labels, spans = (ops.cast(y[key], "int32") for key in ("labels", "spans"))
        rows, length = ops.shape(log_probs)[:2]
        steps = ops.minimum(spans[:, :, :1] + ops.arange(length, dtype="int32"), length - 1)
        steps = steps + length * ops.arange(rows, dtype="int32")[:, None, None]
        return cls(
            ops.reshape(labels, (-1, ops.shape(labels)[-1])),
            ops.reshape(spans[:, :, 1], (-1,)),
            ops.reshape(steps, (-1, length)),
        )

    def take(self, outputs: Tensor) -> Tensor:
        """(rows, steps, classes) to (clips, steps, classes)."""
        if self.steps is None:
            return outputs
        return ops.take(ops.reshape(outputs, (-1, outputs.shape[-1])), self.steps, axis=0)

    def inside(self, taken: Tensor) -> Tensor:
        """Which steps of a (clips, steps, ...) tensor belong to their clip."""
        return ops.arange(ops.shape(taken)[1], dtype="int32") < self.lengths[:, None]

    def label_lengths(self) -> Tensor:
        return ops.sum(ops.cast(self.labels > 0, "int32"), -1)

    def usable(self, classes: int) -> Tensor:
        """Whether a path can spell each label. CTC gives the others a loss near 709."""
        labels = self.labels
        repeats = ops.logical_and(ops.equal(labels[:, 1:], labels[:, :-1]), labels[:, 1:] > 0)
        needed = self.label_lengths() + ops.sum(ops.cast(repeats, "int32"), -1)
        return ops.logical_and(
            self.lengths >= ops.maximum(needed, 1), ops.max(labels, -1) < classes
        )

    def mean(self, losses: Tensor, usable: Tensor) -> Tensor:
        """The mean over usable clips, scaled so that the replicas' means average to the batch's."""
        share = replica_mean(ops.mean(ops.cast(usable, "float32")))
        return ops.mean(ops.where(usable, losses, 0.0)) / ops.maximum(share, 1e-9)


def ctc_loss(
    targets: Targets, heads: Sequence[Tensor], prior_weight: Tensor | None = None
) -> list[Tensor]:
    """For each head's (rows, steps, classes) log-probabilities, the mean loss of a clip.

    Only a clip's own steps count, and a label that cannot fit adds no loss and no gradient. The
    heads share one pass over time.

    Args:
        prior_weight: divide each class's probability by its batch mean to this power. The blank
            then loses its head start, so glosses spread over the frames that show them. Without
            this a new model may tie them to landmarks such as a clip's start, and stall.
    """
    usable = targets.usable(heads[0].shape[-1])
    labels, label_lengths, lengths = (
        ops.concatenate([x] * len(heads))
        for x in (
            ops.where(usable[:, None], targets.labels, 0),
            ops.where(usable, targets.label_lengths(), 0),
            ops.maximum(targets.lengths, 1),
        )
    )
    scores, correction = ops.stack([targets.take(head) for head in heads]), 0.0
    if prior_weight is not None:
        inside = ops.cast(targets.inside(scores[0]), "float32")
        mass = ops.mean(
            ops.exp(ops.stop_gradient(scores)) * inside[:, :, None], (1, 2), keepdims=True
        )
        prior = replica_mean(mass) / ops.maximum(replica_mean(ops.mean(inside)), 1e-9)
        scores = scores - prior_weight * ops.log(prior + 1e-6)
        # Keras normalises each step again. That is undone in the gradient but not in the value,
        # which so stays a negative log-likelihood.
        totals = ops.sum(ops.logsumexp(scores, -1) * inside, -1)
        correction = ops.stop_gradient(totals) - totals
    flat = ops.reshape(scores, (-1, ops.shape(scores)[2], scores.shape[-1]))
    losses = ops.reshape(ops.ctc_loss(labels, flat, label_lengths, lengths), (len(heads), -1))
    return [targets.mean(loss, usable) for loss in ops.unstack(losses + correction, len(heads))]
