"""From a stored or pushed frame to what the model sees. Training and the runtime share it."""

import cv2
import msgspec
import numpy as np

from keras_mltsf.data.frames import check_size
from keras_mltsf.data.manifest import Box
from keras_mltsf.errors import InputError


class Preprocessing(msgspec.Struct, frozen=True):
    """What a model expects of its input.

    Attributes:
        resize: frames are stretched to a square of this side,
        size: of which the model sees the central square of this side.
        aspect: width over height of the training clips. Other frames keep their height and are
            cut or padded at the sides to this shape first, so all are stretched alike.
        mean, scale: of each feature of a track. Empty for video.
    """

    fps: float = 25.0
    resize: int = 256
    size: int = 224
    aspect: float = 1.0
    mean: tuple[float, ...] = ()
    scale: tuple[float, ...] = ()

    @property
    def takes_tracks(self) -> bool:
        return bool(self.mean)

    @property
    def frame_shape(self) -> tuple[int, ...]:
        return (len(self.mean),) if self.takes_tracks else (self.size, self.size, 3)

    @property
    def dtype(self) -> str:
        return "float32" if self.takes_tracks else "uint8"

    def prepare(
        self,
        frame: np.ndarray,
        before: np.ndarray | None = None,
        crop: Box | None = None,
        pixel_aspect: float = 1.0,
    ) -> np.ndarray:
        """An RGB frame at `resize`, or a row of a track with its missing points filled.

        Args:
            before: the prepared frame before this one. A missing point keeps its value there.
        """
        if self.takes_tracks:
            if frame.shape != self.frame_shape:
                raise InputError(
                    f"the model takes tracks of {len(self.mean)} features, not {_name(frame)}"
                )
            known = self.mean if before is None else before
            return np.where(np.isfinite(frame), frame, known).astype(np.float32)
        if frame.ndim != 3 or frame.shape[2] != 3 or frame.dtype != np.uint8 or not frame.size:
            raise InputError(f"the model takes uint8 RGB video frames, not {_name(frame)}")
        check_size(frame.shape[1], frame.shape[0])
        frame = cut_box(frame, crop)
        height, width = frame.shape[:2]
        wanted = max(1, round(height * self.aspect / pixel_aspect))
        left = abs(width - wanted) // 2
        if width > wanted:
            frame = frame[:, left : left + wanted]
        elif width < wanted:
            frame = cv2.copyMakeBorder(
                frame, 0, 0, left, wanted - width - left, cv2.BORDER_REPLICATE
            )
        return resize(frame, self.resize)

    def centre(self, frames: np.ndarray) -> np.ndarray:
        """The part of prepared frames, `(time, ...)`, that the model sees outside training."""
        if self.takes_tracks:
            return frames
        margin = (self.resize - self.size) // 2
        return frames[:, margin : margin + self.size, margin : margin + self.size]


def resize(frame: np.ndarray, side: int) -> np.ndarray:
    """Averages over areas when both axes shrink; otherwise interpolates linearly."""
    method = cv2.INTER_AREA if min(frame.shape[:2]) >= side else cv2.INTER_LINEAR
    return cv2.resize(frame, (side, side), interpolation=method)


def cut_box(frame: np.ndarray, box: Box | None) -> np.ndarray:
    if box is None:
        return frame
    left, top, width, height = box
    if min(left, top, width - 1, height - 1) < 0 or (
        left + width > frame.shape[1] or top + height > frame.shape[0]
    ):
        raise InputError(
            f"the crop box '{left} {top} {width} {height}' (left top width height) leaves the "
            f"{frame.shape[1]}x{frame.shape[0]} frame"
        )
    return frame[top : top + height, left : left + width]


def _name(frame: np.ndarray) -> str:
    if frame.ndim == 1:
        return f"a track of {len(frame)} features"
    return f"{frame.dtype} frames of shape {frame.shape}"


def with_square_pixels(frame: np.ndarray, pixel_aspect: float) -> np.ndarray:
    if pixel_aspect == 1:
        return frame
    return cv2.resize(frame, (round(frame.shape[1] * pixel_aspect), frame.shape[0]))
