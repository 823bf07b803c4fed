"""Learning which glosses turn into others in a mirror, such as LEFT and RIGHT."""

import math

import keras
from keras import ops

from keras_mltsf.layers.common import Shape, Tensor

MOST_GLOSSES = 2500
"""It has a weight for every pair. Beyond this, only the unmirrored majority decides."""
SPEED = 20
"""Adam moves a weight by about 0.5 in a short run, and a pair needs its logits to move by 10."""
HEAD_START = 3.0
"""At first, 95% of each gloss stays itself."""


class MirrorPairs(keras.layers.Layer):
    """Maps what a mirrored row looks like to the glosses of its label. Used in training only.

    The network never learns that a row is mirrored, so it reads left-handed signers as it reads
    mirrored clips, and is not punished for taking a mirrored LEFT for RIGHT.

    Attributes:
        strength: 0 until `Curriculum` lets it learn. Sooner, it would excuse every mistake.
    """

    def build(self, input_shape: Shape) -> None:
        self.glosses = (input_shape[-1] or 0) - 1
        self.logits = self.add_weight((self.glosses,) * 2, "zeros", name="logits")
        self.strength = self.add_weight((), "zeros", trainable=False, name="strength")

    def call(self, log_probs: Tensor, mirrored: Tensor) -> Tensor:
        """Takes (rows, steps, classes), and (rows,) that are 1 or 0."""
        own = (math.log(self.glosses) + HEAD_START) * ops.eye(self.glosses)
        shares = ops.softmax(own + SPEED * self.strength * self.logits)
        top = ops.stop_gradient(ops.max(log_probs[..., 1:], -1, keepdims=True))
        mapped = top + ops.log(ops.matmul(ops.exp(log_probs[..., 1:] - top), shares) + 1e-20)
        mapped = ops.concatenate([log_probs[..., :1], mapped], -1)
        return ops.where(ops.reshape(mirrored, (-1, 1, 1)) > 0, mapped, log_probs)
