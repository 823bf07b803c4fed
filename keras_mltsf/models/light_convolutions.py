"""MobileNet's two convolutions, as plain arithmetic on JAX and when training on a GPU.

XLA hands every convolution to cuDNN and tries out its algorithms for each shape, which for a
MobileNet takes minutes. A product and a sum of shifted slices compute the same function. The
product also trains faster on a CPU, so every backend trains with it.
"""

import itertools

import keras
from keras import ops

from keras_mltsf.layers.common import Tensor, serializable
from keras_mltsf.layers.devices import on_a_tensorflow_gpu


@serializable
class Pointwise(keras.layers.Conv2D):
    """A 1x1 convolution of stride 1 without bias."""

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        if not training and keras.backend.backend() != "jax":
            return super().call(x)
        return ops.matmul(x, self.kernel[0, 0])


@serializable
class Depthwise(keras.layers.DepthwiseConv2D):
    """A square depthwise convolution without bias."""

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        if keras.backend.backend() != "jax" and not (training and on_a_tensorflow_gpu()):
            return super().call(x)
        size, stride = self.kernel_size[0], self.strides[0]
        if self.padding == "same":
            margins = size // 2, size // 2
            x = ops.pad(x, ((0, 0), margins, margins, (0, 0)))
        height, width = (side - size + 1 for side in x.shape[1:3])
        total = sum(
            ops.cast(x[:, i : height + i : stride, j : width + j : stride], "float32")
            * ops.cast(self.kernel[i, j, :, 0], "float32")
            for i, j in itertools.product(range(size), repeat=2)
        )
        return ops.cast(total, x.dtype)
