"""Linear maps of a pixel's channels, in a form that is exact and quick as int8."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from keras import ops

from keras_mltsf.layers.common import Tensor

PIXELS_AT_ONCE = 4
"""One pixel has too few channels to fill a vector register."""


def mix_colours(
    images: Sequence[Tensor],
    matrix: np.ndarray,
    shift: np.ndarray,
    activation: Callable[[Tensor], Tensor] = lambda x: x,
) -> Tensor:
    """`activation(concatenate(images) @ matrix + shift)`, which converts to one TFLite op.

    TFLite runs elementwise ops in place, so that its calibration gives their input the range of
    their output too, which wastes most int8 levels. A matrix product is spared that.

    Args:
        images: each (batch, ..., channels), all of one shape.
    """
    *pixels, channels = images[0].shape[1:]
    columns = pixels[-1] if pixels else 1
    group = math.gcd(columns, PIXELS_AT_ONCE)
    # The batch keeps its size throughout, as the OpenGL delegate demands.
    grouped = (-1, math.prod(pixels[:-1]), columns // group, group * channels)
    blocks = [np.kron(np.eye(group), part) for part in np.split(matrix, len(images))]
    x = ops.concatenate([ops.reshape(image, grouped) for image in images], -1)
    x = ops.conv(x, ops.convert_to_tensor(np.concatenate(blocks)[None, None].astype("float32")))
    x = activation(ops.add(x, np.tile(shift, group).astype("float32")))
    return ops.reshape(x, (-1, *pixels, len(shift)))
