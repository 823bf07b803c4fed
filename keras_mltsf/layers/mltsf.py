"""The paper's fusion block: CFS, PTC and CMA together."""

from collections.abc import Sequence
from typing import Any

from keras import ops

from keras_mltsf.layers.cfs import ContentAwareFeatureSelector
from keras_mltsf.layers.cma import ContentDependentMultiScaleAggregator
from keras_mltsf.layers.common import (
    Shape,
    Tensor,
    blank_out,
    channels_of,
    keep_valid,
    one_of,
    pad_time,
    positive,
    serializable,
    trim_time,
    validity,
)
from keras_mltsf.layers.cpu_kernels import map_in_turn
from keras_mltsf.layers.ptc import PositionAwareTemporalConvolver
from keras_mltsf.layers.sparse_attention import SparseAttention
from keras_mltsf.layers.streaming import State, WindowLayer

BLOCK_FRAMES = 512
"""Of a clip at a time. At the paper's size, each frame's regions take 0.4 MB."""


@serializable
class MultiScaleLocalTemporalSimilarityFusion(WindowLayer):
    """mLTSF, equations 5 to 12: fuses each frame with the most similar frames near it.

    Takes and returns (batch, time, channels). Masked frames affect nothing and come out as zeros.
    Looks `max(region_sizes)` frames ahead. Outside training, a long clip is fused block by block.

    Args:
        region_sizes: the k of each scale.
        residual: add the input back. The paper does not, and trains worse for it.
        selector, similarity: see `CFS`.
        fuser: "convolution" for `PTC`, or "attention" for `SparseAttention`.
        positions, convolutions, pooling: see `PTC`.
        aggregation: see `CMA`.

    Example:
        >>> import keras
        >>> from keras_mltsf.layers import MLTSF
        >>> MLTSF(region_sizes=(6, 4))(keras.random.normal((2, 30, 8))).shape == (2, 30, 8)
        True
    """

    def __init__(
        self,
        region_sizes: int | Sequence[int] = (16, 12, 8),
        residual: bool = True,
        selector: str = "content",
        similarity: str = "dot",
        fuser: str = "convolution",
        positions: bool = True,
        convolutions: bool = True,
        pooling: str = "max",
        aggregation: str = "dynamic",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.region_sizes, self.residual = positive("region_sizes", region_sizes), residual
        self.fuser = one_of("fuser", fuser, ("convolution", "attention"))
        self.positions, self.convolutions, self.pooling = positions, convolutions, pooling
        policy = self.dtype_policy
        self.cfs = ContentAwareFeatureSelector(self.region_sizes, selector, similarity)
        self.fusers = [
            PositionAwareTemporalConvolver(positions, convolutions, pooling, dtype=policy)
            if fuser == "convolution"
            else SparseAttention(dtype=policy)
            for _ in self.region_sizes
        ]
        self.cma = ContentDependentMultiScaleAggregator(aggregation, dtype=policy)
        self.left_context = self.right_context = self.cfs.reach
        if selector == "global":
            self.cannot_stream = "the global selector compares each frame with the whole clip"

    def build(self, input_shape: Shape) -> None:
        self.channels = channels_of(input_shape)
        self.cfs.build(input_shape)
        for fuser, k in zip(self.fusers, self.region_sizes, strict=True):
            fuser.build([input_shape, (*input_shape[:2], k)])
        self.cma.build([input_shape] * (len(self.fusers) + 1))

    def call(self, x: Tensor, mask: Tensor | None = None, training: bool = False) -> Tensor:
        time, reach = ops.shape(x)[1], self.cfs.reach
        if training or self.cannot_stream or (isinstance(time, int) and time <= BLOCK_FRAMES):
            return super().call(x, mask, training)
        blocks = -(-time // BLOCK_FRAMES)
        size, valid = -(-time // blocks), validity(x, mask)
        padded = [pad_time(t, reach, reach + blocks) for t in (blank_out(x, valid), valid)]

        def fuse(number: Tensor) -> list[Tensor]:
            places = number * size + ops.arange(size + 2 * reach, dtype="int32")
            window, own = (ops.take(t, places, axis=1) for t in padded)
            return [self.core(self.prepare(window), own)]

        (fused,) = map_in_turn(fuse, blocks, [self.compute_dtype])
        fused = ops.reshape(ops.swapaxes(fused, 0, 1), (ops.shape(x)[0], -1, self.channels))
        return fused[:, :time]

    def prepare(self, x: Tensor) -> State:
        return {"frames": x} | {f"scale{i}": f.prepare(x) for i, f in enumerate(self.fusers)}

    def prepared_widths(self) -> dict[str, int]:
        scales = {f"scale{i}": fuser.prepared_width for i, fuser in enumerate(self.fusers)}
        return {"frames": self.channels} | scales

    def core(self, window: State, valid: Tensor, training: bool = False) -> Tensor:
        reach = self.cfs.reach
        chosen = self.cfs.select(window["frames"], valid)
        scales = [
            fuser.fuse(window[f"scale{i}"], valid, chosen[i], reach)
            for i, fuser in enumerate(self.fusers)
        ]
        x = trim_time(window["frames"], reach, reach)
        fused = self.cma([x, *scales])
        return keep_valid(x + fused if self.residual else fused, trim_time(valid, reach, reach))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "region_sizes": list(self.region_sizes),
            "residual": self.residual,
            "selector": self.cfs.selector,
            "similarity": self.cfs.similarity,
            "fuser": self.fuser,
            "positions": self.positions,
            "convolutions": self.convolutions,
            "pooling": self.pooling,
            "aggregation": self.cma.aggregation,
        }
