"""What the hands are doing, whoever signs and wherever they stand."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_mltsf.layers.common import Shape, Tensor, blank_out, serializable, validity
from keras_mltsf.tracking import layout
from keras_mltsf.tracking.layout import ELBOWS, EYES, INDEX_FINGERS, NOSE, SHOULDERS, WRISTS

HAND_WIDTH = 94
# In shoulder widths below the shoulders, a hand's features fade from full to nothing.
FADE_FROM, FADE_TO = 0.92, 1.25

# Distances between features are what `teach` compares, so each group has a weight. They were
# chosen on dev sets of three sign languages.
_WEIGHTS = {
    "raised": 1.2, "bones": [0.6, 0.6, 1.15] * 20, "gaps": 0.6, "stretch": 1.3, "palm": 1.6,
    "place": [3.2, 2.3], "face": 2.1, "other hand": 1.5, "velocity": 4.2, "forearm": 0.6,
}  # fmt: skip


@serializable
class LandmarkFeatures(keras.layers.Layer):
    """Each hand's shape, direction, place and movement, measured against the signer's body.

    Takes (batch, time, 75, 3): MediaPipe's 33 body points, the left hand's 21 and the right
    hand's 21, in any one unit for x, y and depth, with NaN or 0 where a point is missing. The
    shoulders, eyes and nose are needed. Returns (batch, time, 188): the left hand's features, then
    the right's, each starting with how far that hand is raised. A hanging hand and masked frames
    give zeros. It has no weights, and looks one frame back and never ahead.

    Example:
        >>> LandmarkFeatures()(keras.random.uniform((2, 5, 75, 3))).shape == (2, 5, 188)
        True
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})  # a finger's bones are small differences
        self.supports_masking = True

    def build(self, input_shape: Shape) -> None:
        if tuple(input_shape[2:]) != (layout.POINTS, 3):
            raise ValueError(f"Expected (batch, time, 75, 3). Received: shape={input_shape}")

    def call(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        x = ops.where(ops.isfinite(x), x, 0.0)
        pair = (x, ops.concatenate([x[:, :1], x[:, :-1]], 1))
        features = describe(*(ops.reshape(clip, (-1, layout.POINTS, 3)) for clip in pair))
        features = ops.reshape(features, (*ops.shape(x)[:2], 2 * HAND_WIDTH))
        return blank_out(features, validity(features, mask))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:2], 2 * HAND_WIDTH)


def describe(frame: Tensor, previous: Tensor) -> Tensor:
    """(frames, 75, 3), with 0 for missing, and the frames before them, to (frames, 188).

    It uses slices and arithmetic alone, which XNNPACK takes, and constants that fit in float16.
    """
    shoulders, nose = _flat(frame, SHOULDERS), _flat(frame, [NOSE])
    middle = ops.mean(shoulders, 1, keepdims=True)
    # The neck keeps its length when the signer turns aside, and the shoulders when they nod.
    neck = _length(middle - ops.mean(_flat(frame, EYES), 1, keepdims=True))
    unit = 0.3 * _length(shoulders[:, :1] - shoulders[:, 1:]) + 0.7 * layout.BUILD * neck

    centre, known = _centres(frame)
    before, known_before = _centres(previous)
    wrist, elbow = _flat(frame, WRISTS), _flat(frame, ELBOWS)
    place = (centre - middle) / unit
    height = ops.minimum(place, (wrist - middle) / unit + 1e3 * (1 - _known(wrist)))[..., 1:]
    raised = known * ops.minimum(ops.relu((FADE_TO - height) / (FADE_TO - FADE_FROM)), 1.0)
    velocity, forearm = known_before * (centre - before) / unit, (wrist - elbow) / unit
    groups = {
        "raised": ops.ones_like(raised),
        **_shapes(frame),
        "place": place - _constant([[0.4, 0.3], [-0.4, 0.3]]),
        "face": _nearness((centre - nose) / unit),
        "other hand": _nearness((centre - _swapped(centre)) / unit) * _swapped(raised),
        "velocity": velocity / (_length(velocity) + 0.08),
        "forearm": _known(wrist) * _known(elbow) * forearm / (_length(forearm) + 0.2),
    }
    weighted = [values * _constant(_WEIGHTS[name]) for name, values in groups.items()]
    halves = weighted[:5], weighted[5:]  # XNNPACK joins at most five tensors at once
    faded = [ops.concatenate(half, -1) * raised for half in halves]
    return ops.reshape(ops.concatenate(faded, -1), (-1, 2 * HAND_WIDTH))


def _shapes(frame: Tensor) -> dict[str, Tensor]:
    """Of each hand, whatever its size and place. Zeros for one that is missing."""
    hands = ops.reshape(frame[:, layout.BODY_POINTS :], (-1, layout.HAND_POINTS, 3))
    fingers = ops.reshape(hands[:, 1:] - hands[:, :1], (-1, 5, 4, 3))
    bones = ops.concatenate([fingers[:, :, :1], fingers[:, :, 1:] - fingers[:, :, :-1]], 2)
    roots, joints, tips = (ops.reshape(fingers[:, :, n : n + 1], (-1, 5, 3)) for n in (0, 1, 3))
    knuckles, joints = roots[:, 1:], joints[:, 1:4]
    size = ops.mean(_length(knuckles), 1, keepdims=True)
    from_thumb = ops.concatenate([tips[:, 1:], joints, knuckles[:, 3:]], 1) - tips[:, :1]
    gaps = ops.concatenate([from_thumb, tips[:, 2:] - tips[:, 1:-1]], 1)
    stretch = ops.concatenate([tips, tips[:, 1:] - knuckles], 1)
    index, little = knuckles[:, :1], knuckles[:, 3:]
    normal = _rolled(_rolled(little) * index - _rolled(index) * little) / ops.square(size)
    usual_stretch = [[1.2], [1.35], [1.35], [1.3], [1.2], [0.6], [0.6], [0.6], [0.55]]
    groups = {
        "bones": ops.reshape(bones / _length(bones), (-1, 20, 3)),
        "gaps": _length(gaps) / size - 0.6,
        "stretch": _length(stretch) / size - _constant(usual_stretch),
        "palm": normal / (_length(normal) + 0.1),
    }
    seen = _known(hands[:, :1] - hands[:, 9:10])
    return {
        name: ops.reshape(values * seen, (-1, 2, values.shape[1] * values.shape[2]))
        for name, values in groups.items()
    }


def _centres(frame: Tensor) -> tuple[Tensor, Tensor]:
    """Where each hand is, by its own points or else the body's, and whether that is known."""
    own = [_flat(frame, [hand.start + point for hand in layout.HANDS]) for point in (5, 8, 9, 12)]
    centre = (own[0] + own[1] + own[2] + own[3]) / 4
    for rough in (INDEX_FINGERS, WRISTS):
        centre = centre + (1 - _known(centre)) * _flat(frame, rough)
    return centre, _known(centre)


def _flat(frame: Tensor, points: list[int]) -> Tensor:
    return ops.concatenate([frame[:, point : point + 1, :2] for point in points], 1)


def _known(points: Tensor) -> Tensor:
    return ops.minimum(1e4 * ops.sum(ops.square(1e4 * points), -1, keepdims=True), 1.0)


def _length(vectors: Tensor) -> Tensor:
    """Never quite 0."""
    squared = ops.sum(ops.square(1e4 * vectors), -1, keepdims=True) + 1e-4
    return squared * ops.rsqrt(squared) * 1e-4


def _nearness(offsets: Tensor) -> Tensor:
    """The direction, strongest at half a shoulder width: near things need the finer measure."""
    return 2 * offsets / ops.square(_length(offsets) + 0.5)


def _swapped(hands: Tensor) -> Tensor:
    return ops.concatenate([hands[:, 1:], hands[:, :1]], 1)


def _rolled(vectors: Tensor) -> Tensor:
    return ops.concatenate([vectors[..., 1:], vectors[..., :1]], -1)


def _constant(values: object) -> Tensor:
    return ops.convert_to_tensor(np.array(values, "float32"))
