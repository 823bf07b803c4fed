"""Content-aware Feature Selector."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_mltsf.layers.common import (
    Shape,
    Tensor,
    blank_out,
    channels_of,
    one_of,
    pad_time,
    positive,
    serializable,
    trim_time,
    validity,
)

_LOWEST = float(np.finfo(np.float32).min)


@serializable
class ContentAwareFeatureSelector(keras.layers.Layer):
    """CFS, equations 5 to 7: for each frame, the k frames within k steps that are most like it.

    Takes (batch, time, channels). Returns the chosen frames' offsets in time order, int32
    (batch, time, k), or a list of those for a list of region sizes. A tie goes to the nearer
    frame, then the earlier. Masked frames are chosen only when a clip has fewer than k, and `PTC`
    ignores them. Looks k frames ahead, and takes time linear in the clip's length.

    Args:
        region_sizes: k, or several.
        selector: "content" is the paper's. Its Table 5 also has "centre", the k nearest frames,
            and "global", the most similar in the whole clip.
        similarity: "dot" is the paper's. "cosine" does not favour frames with large features.

    Example:
        >>> offsets = ContentAwareFeatureSelector(4)(keras.random.normal((2, 30, 8)))
        >>> offsets.shape == (2, 30, 4)
        True
    """

    def __init__(
        self,
        region_sizes: int | Sequence[int] = 16,
        selector: str = "content",
        similarity: str = "dot",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs | {"autocast": False})  # ranking is always in float32
        self.region_sizes = positive("region_sizes", region_sizes)
        self.selector = one_of("selector", selector, ("content", "centre", "global"))
        self.similarity = one_of("similarity", similarity, ("dot", "cosine"))
        self.reach = max(self.region_sizes)
        self._single = isinstance(region_sizes, int)

    def build(self, input_shape: Shape) -> None:
        channels_of(input_shape)

    def call(self, x: Tensor, mask: Tensor | None = None) -> Tensor | list[Tensor]:
        valid = validity(x, mask)
        padded = (pad_time(t, self.reach, self.reach) for t in (blank_out(x, valid), valid))
        return self._unwrap(self.select(*padded))

    def select(self, window: Tensor, valid: Tensor) -> list[Tensor]:
        """Offsets, for each region size, of all but the `reach` frames at each end."""
        x = ops.stop_gradient(ops.cast(window, "float32"))
        if self.similarity == "cosine":
            x = x * ops.rsqrt(ops.sum(ops.square(x), -1, keepdims=True) + 1e-12)
        if self.selector == "global":
            return self._select_anywhere(x, valid)
        reach = self.reach
        shifts = [(shift, 2 * reach - shift) for shift in range(2 * reach + 1)]
        present = ops.stack([trim_time(ops.cast(valid, "float32"), *s) for s in shifts], -1)
        scores = present
        if self.selector == "content":
            # One like reduction for each offset, so that equal frames tie exactly.
            centre = trim_time(x, reach, reach)
            scores = ops.stack([ops.sum(centre * trim_time(x, *s), -1) for s in shifts], -1)
            scores = ops.where(present > 0.5, scores, _LOWEST)
        return [_top(scores[:, :, reach - k : reach + k + 1], k) for k in self.region_sizes]

    def _select_anywhere(self, x: Tensor, valid: Tensor) -> list[Tensor]:
        scores = ops.einsum("btc,bjc->btj", trim_time(x, self.reach, self.reach), x)
        scores = ops.where(valid[:, None, :], scores, _LOWEST)
        own = ops.arange(ops.shape(scores)[1], dtype="int32")[None, :, None] + self.reach
        best = ops.cast(ops.top_k(scores, self.reach)[1], "int32")
        return [ops.sort(best[:, :, :k], axis=-1) - own for k in self.region_sizes]

    def compute_output_spec(self, x: Tensor, mask: Tensor | None = None) -> Any:
        shapes = [(*x.shape[:2], k) for k in self.region_sizes]
        return self._unwrap([keras.KerasTensor(shape, "int32") for shape in shapes])

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor | None) -> Any:
        return self._unwrap([previous_mask] * len(self.region_sizes))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "region_sizes": self._unwrap(list(self.region_sizes)),
            "selector": self.selector,
            "similarity": self.similarity,
        }

    def _unwrap(self, values: list[Any]) -> Any:
        return values[0] if self._single else values


def _top(scores: Tensor, k: int) -> Tensor:
    """Offsets of the k best of 2k + 1 scores.

    Ranks come from comparing every pair, which settles ties alike on every backend and in TFLite.
    """
    offsets = np.arange(-k, k + 1)
    place = 2 * np.abs(offsets) + (offsets > 0)
    wins_tie = ops.convert_to_tensor(place[None, :] < place[:, None])
    own, rival = ops.expand_dims(scores, -1), ops.expand_dims(scores, -2)
    beaten = ops.logical_or(rival > own, ops.logical_and(ops.equal(rival, own), wins_tie))
    chosen = ops.sum(ops.cast(beaten, "float32"), -1) < k
    so_far = ops.expand_dims(ops.cumsum(ops.cast(chosen, "float32"), axis=-1), -2)
    passed = so_far <= ops.arange(k, dtype="float32")[:, None]
    return ops.cast(ops.sum(ops.cast(passed, "float32"), -1), "int32") - k
