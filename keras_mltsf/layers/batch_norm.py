"""Batch normalisation that is both masked and synchronised."""

from typing import Any

import keras
from keras import ops

from keras_mltsf.layers.common import Shape, Tensor, serializable
from keras_mltsf.layers.cpu_kernels import fused_batch_norm
from keras_mltsf.layers.devices import on_one_tensorflow_cpu, replica_mean


@serializable
class MaskedBatchNorm(keras.layers.Layer):
    """Normalises the last axis with statistics of the unmasked positions on all devices.

    Keras's own layer is masked or synchronised, never both. A batch whose statistics are not
    finite leaves the moving ones as they were.

    Example:
        >>> MaskedBatchNorm()(keras.ops.ones((2, 5, 8)), training=True).shape == (2, 5, 8)
        True
    """

    def __init__(self, momentum: float = 0.9, epsilon: float = 1e-5, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.momentum, self.epsilon = momentum, epsilon
        self.supports_masking = True

    def build(self, input_shape: Shape) -> None:
        def weight(name: str, initializer: str, trainable: bool) -> Tensor:
            return self.add_weight(
                shape=input_shape[-1:],
                initializer=initializer,
                trainable=trainable,
                autocast=False,
                aggregation="mean",
                name=name,
            )

        self.gamma, self.beta = weight("gamma", "ones", True), weight("beta", "zeros", True)
        self.mean, self.variance = weight("mean", "zeros", False), weight("variance", "ones", False)

    def call(self, x: Tensor, mask: Tensor | None = None, training: bool = False) -> Tensor:
        images = mask is None and len(x.shape) == 4
        if training and self.trainable and images and on_one_tensorflow_cpu():
            x, mean, variance = fused_batch_norm(x, self.gamma, self.beta, self.epsilon)
            self._remember(mean, variance)
            return x
        return self.affine(x, *self.coefficients(x, mask, training))

    def coefficients(
        self, x: Tensor, mask: Tensor | None = None, training: bool = False
    ) -> tuple[Tensor, Tensor]:
        """The scale and shift of each channel. In training this updates the moving statistics."""
        mean, variance = ops.convert_to_tensor(self.mean), ops.convert_to_tensor(self.variance)
        if training and self.trainable:
            mean, variance = _moments(x, mask)
            self._remember(mean, variance)
        scale = self.gamma * ops.rsqrt(variance + self.epsilon)
        return scale, ops.subtract(self.beta, mean * scale)

    def _remember(self, mean: Tensor, variance: Tensor) -> None:
        for moving, new in ((self.mean, mean), (self.variance, variance)):
            change = (1 - self.momentum) * ops.subtract(ops.stop_gradient(new), moving)
            moving.assign_add(ops.where(ops.isfinite(variance), change, 0.0))

    def affine(self, x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
        return ops.cast(ops.cast(x, "float32") * scale + shift, self.compute_dtype)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"momentum": self.momentum, "epsilon": self.epsilon}


def _moments(x: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor]:
    x = ops.cast(x, "float32")
    if mask is not None:  # zeros for whatever is masked, NaN too, and quicker than `blank_out`
        x = ops.divide_no_nan(x, ops.expand_dims(ops.cast(mask, "float32"), -1))
    axes = tuple(range(len(x.shape) - 1))
    raw = replica_mean(ops.stack([ops.mean(x, axes), ops.mean(ops.square(x), axes)]))
    if mask is not None:
        raw = raw / ops.maximum(replica_mean(ops.mean(ops.cast(mask, "float32"))), 1e-9)
    return raw[0], ops.relu(raw[1] - ops.square(raw[0]))
