"""Gloss Feature Enhancement (Cheng et al., ECCV 2020)."""

from keras import ops

from keras_mltsf.layers.common import Tensor
from keras_mltsf.losses.ctc import Targets

_NEVER = -1e30


def enhancement_loss(targets: Targets, log_probs: Tensor, head: Tensor) -> Tensor:
    """Cross-entropy of a head's log-probabilities against the model's best path for each label.

    Blank steps are weighted by the clip's share of steps that are not blank.
    """
    usable = targets.usable(log_probs.shape[-1])
    labels = ops.where(usable[:, None], targets.labels, 0)
    paths = best_paths(ops.stop_gradient(targets.take(log_probs)), labels, targets.lengths)
    steps = ops.cast(ops.maximum(targets.lengths, 1), "float32")[:, None]
    gloss_share = ops.sum(ops.cast(paths > 0, "float32"), 1, keepdims=True) / steps
    weights = ops.where(targets.inside(paths), ops.where(paths > 0, 1.0, gloss_share), 0.0) / steps
    picked = ops.take_along_axis(targets.take(head), paths[:, :, None], axis=-1)[:, :, 0]
    return targets.mean(-ops.sum(weights * picked, 1), usable)


def best_paths(log_probs: Tensor, labels: Tensor, lengths: Tensor) -> Tensor:
    """The class of each step on the likeliest path that spells each label: (clips, steps).

    This is `decoding.alignment.best_path` for a batch inside the training step.
    """
    clips, steps = ops.shape(log_probs)[:2]
    classes = ops.reshape(ops.stack([ops.zeros_like(labels), labels], -1), (clips, -1))
    classes = ops.pad(classes, ((0, 0), (0, 1)))  # blank, gloss, blank, ..., blank
    states = ops.arange(ops.shape(classes)[1], dtype="int32")[None, :]
    last = 2 * ops.sum(ops.cast(labels > 0, "int32"), 1, keepdims=True)
    skip_cost = ops.where(ops.not_equal(classes, _shift(classes, 2, 0)), 0.0, _NEVER)

    # Past its end a clip can only wait in its last blank, so all paths end in the same step.
    emitted = ops.matmul(log_probs, ops.one_hot(classes, log_probs.shape[-1], axis=1))
    inside = ops.arange(steps + 1, dtype="int32")[None, :, None] < lengths[:, None, None]
    waiting = ops.where(ops.equal(states, last), 0.0, _NEVER)
    emitted = ops.where(inside, ops.pad(emitted, ((0, 0), (0, 1), (0, 0))), waiting[:, None, :])

    def forward(scores: Tensor, row: Tensor) -> tuple[Tensor, Tensor]:
        moved = ops.maximum(_shift(scores, 1, _NEVER), _shift(scores, 2, _NEVER) + skip_cost)
        return ops.maximum(ops.maximum(scores, moved) + row, _NEVER), scores

    def backward(state: Tensor, before: Tensor) -> tuple[Tensor, Tensor]:
        back = state - states
        cost = ops.sum(ops.where(ops.equal(back, 0), skip_cost, 0.0), 1, keepdims=True)
        allowed = ops.where(ops.equal(back, 2), before + cost, before)
        allowed = ops.where(ops.logical_and(back >= 0, back <= 2), allowed, 3 * _NEVER)
        state = ops.cast(ops.argmax(allowed, 1, keepdims=True), "int32")
        return state, state

    start = ops.where(ops.equal(states + 0 * last, 0), 0.0, _NEVER)
    unroll = 8 if isinstance(steps, int) else 1
    _, history = ops.scan(forward, start, ops.transpose(emitted, (1, 0, 2)), unroll=unroll)
    _, visited = ops.scan(backward, last, history[1:], reverse=True, unroll=unroll)
    return ops.take_along_axis(classes, ops.transpose(visited[:, :, 0]), axis=1)


def _shift(x: Tensor, places: int, fill: float) -> Tensor:
    return ops.pad(x, ((0, 0), (places, 0)), constant_values=fill)[:, :-places]
