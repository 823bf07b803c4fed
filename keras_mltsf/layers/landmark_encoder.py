"""The frame encoder for landmarks."""

from keras import ops

from keras_mltsf.layers.common import Shape, Tensor, serializable
from keras_mltsf.layers.frame_encoder import FrameEncoder
from keras_mltsf.layers.landmark_features import HAND_WIDTH, describe


@serializable
class LandmarkEncoder(FrameEncoder):
    """A `FrameEncoder` whose backbone gets the `LandmarkFeatures` of (batch, time, 75, 3).

    Missing points are 0. Without `motion`, the hands' velocities are left at zero.

    Example:
        >>> import keras
        >>> encoder = LandmarkEncoder(keras.layers.Dense(8), motion=True)
        >>> encoder(keras.random.uniform((2, 5, 75, 3))).shape == (2, 5, 8)
        True
    """

    def backbone_shape(self, frame_shape: Shape) -> Shape:
        return (2 * HAND_WIDTH,)

    def backbone_input(self, frame: Tensor, previous: Tensor | None, training: bool) -> Tensor:
        return ops.stop_gradient(describe(frame, frame if previous is None else previous))
