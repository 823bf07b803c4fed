"""The front end for video frames, which the model sees as small square pictures."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import cv2
import numpy as np

from keras_mltsf.data import kept_frames
from keras_mltsf.data.frames import SourceFrame, is_array, is_pose
from keras_mltsf.data.frontends import framing
from keras_mltsf.data.frontends.base import (
    FrontEnd,
    Step,
    describe,
    numbers_of,
    once_a_frame,
    strip_ticks,
)
from keras_mltsf.data.frontends.framing import Place, find_signer, usual_place, window
from keras_mltsf.data.images import cut_box, is_rgb, load_box, resize, with_square_pixels
from keras_mltsf.data.manifest import Box, Clip, Row
from keras_mltsf.data.reading import source_frames
from keras_mltsf.errors import InputError
from keras_mltsf.setting_rules import IMAGE_MODELS
from keras_mltsf.settings import Augmentation, Input
from keras_mltsf.tracking import graphs, signer

SURVEYED_CLIPS = 16
DEGREES_PER_ZOOM = 40
"""A zoom of 0.1 comes with turns of up to 4 degrees."""
# A frame's aspect over the training clips':
SAME_SHAPE = 1.1
MOST_PADDED, MOST_CUT = 1 / 1.5, 2.0
"""Beyond these the signer would shrink, or half of the picture be lost."""
OVERSAMPLING, SMALLEST_DECODED = 2, 256
"""The decoder shrinks large frames to so many times their final size, and no further than so many
pixels. That hides its rounding, and its halving of the colours' resolution."""
_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 95)


class Pixels(FrontEnd, frozen=True, tag="pixels"):
    """Takes RGB frames of any size.

    Attributes:
        resize: frames are stretched to a square of this side,
        size: of which the model sees the central square of this side.
        aspect: width over height of the training clips. Other frames keep their height and are
            cut or padded at the sides to this shape first, so all are stretched alike,
        signer: unless this says where the training clips had theirs, and a body is found.
    """

    resize: int = 256
    size: int = 224
    aspect: float = 1.0
    signer: Place | None = None

    preset: ClassVar[str] = "edge"
    backbones: ClassVar[tuple[str, ...]] = IMAGE_MODELS
    dtype: ClassVar[str] = "uint8"
    int8_activations: ClassVar[bool] = True
    prepares_late_frames: ClassVar[bool] = True  # the next frame's motion is measured from it

    @classmethod
    def survey(cls, rows: Sequence[Row], wanted: Input) -> Self:
        if 2 * sum(is_array(row.clip.path) or is_pose(row.clip.path) for row in rows) > len(rows):
            raise InputError("these clips are not video; use the preset 'landmarks' or 'tracks'")
        shapes, pictures = [], []
        for row in rows[:: len(rows) // SURVEYED_CLIPS + 1]:
            with contextlib.suppress(InputError, OSError):
                frame = next(source_frames(row.clip, wanted.fps))
                if is_rgb(pixels := frame.load()):
                    pixels = cut_box(pixels, row.clip.crop)
                    height, width = pixels.shape[:2]
                    shapes.append((width * frame.pixel_aspect / height, max(width, height)))
                    pictures.append(with_square_pixels(pixels, frame.pixel_aspect))
        if not shapes:
            return cls(wanted.fps, wanted.resize, wanted.size)
        aspect, side = (sorted(values)[len(values) // 2] for values in zip(*shapes, strict=True))
        resize = wanted.resize if wanted.enlarge else min(wanted.resize, max(side, 40))
        size = wanted.size if resize == wanted.resize else resize * wanted.size // wanted.resize
        usual = [p for p, shape in zip(pictures, shapes, strict=True) if _alike(shape[0] / aspect)]
        place = usual_place(usual) if wanted.frame_signer else None
        return cls(wanted.fps, resize, size, aspect, place)

    @property
    def frame_shape(self) -> tuple[int, ...]:
        return self.size, self.size, 3

    def check(self, frame: np.ndarray, crop: Box | None) -> None:
        if not is_rgb(frame):
            raise InputError(f"the model takes uint8 RGB video frames, not {describe(frame)}")
        cut_box(frame, crop)

    def step(self, build: Path | None = None) -> Step:
        places: dict[tuple[int, ...], Place | None] = {}  # by shape: where the signer first stood

        def prepare(source: SourceFrame, crop: Box | None) -> np.ndarray:
            if source.shape is None:
                self.check(frame := source.load(), crop)
                source = dataclasses.replace(source, load=lambda: frame)
            shape = source.shape or source.load().shape[:2]
            ratio = shape[1] * source.pixel_aspect / shape[0] / self.aspect
            if crop or _alike(ratio):
                return self._centred(source, crop, crop[3] if crop else shape[0])
            if self.signer:
                place = places[shape] if shape in places else find_signer(_picture(source, 1))
                if place:
                    places[shape] = place
                    spare = self._spare(source, shape[0] * place[2] / self.signer[2])
                    part = window(_picture(source, spare), place, self.signer, self.aspect)
                    return resize(part, self.resize, self.resize)
            if not MOST_PADDED <= ratio <= MOST_CUT:
                raise InputError(
                    f"frames of {shape[1]}x{shape[0]} differ too much in shape from "
                    f"the training clips, whose width is {self.aspect:.2f} of their height; give "
                    "the signer's box with --crop or in the manifest's crop column"
                )
            places[shape] = None
            return self._centred(source, None, shape[0])

        return once_a_frame(prepare)

    def read(self, clip: Clip, build: Path | None = None) -> Iterator[np.ndarray]:
        kept = kept_frames.load(clip, self)
        return super().read(clip, build) if kept is None else iter(kept)

    def keep(self, clip: Clip, frames: np.ndarray) -> kept_frames.KeptClip | None:
        return kept_frames.save(clip, self, frames)

    def _spare(self, source: SourceFrame, height: float) -> float:
        """How many times a part of this height could shrink before it is resized."""
        needed = max(OVERSAMPLING * self.resize, SMALLEST_DECODED)
        return height * min(1, self.aspect / source.pixel_aspect) / needed

    def _centred(self, source: SourceFrame, crop: Box | None, full_height: int) -> np.ndarray:
        frame = load_box(source, crop, self._spare(source, full_height))
        height, width = frame.shape[:2]
        wanted = max(1, round(height * self.aspect / source.pixel_aspect))
        left = abs(width - wanted) // 2
        if width > wanted:
            frame = frame[:, left : left + wanted]
        elif width < wanted:
            frame = cv2.copyMakeBorder(
                frame, 0, 0, left, wanted - width - left, cv2.BORDER_REPLICATE
            )
        return resize(frame, self.resize, self.resize)

    def centre(self, frames: np.ndarray) -> np.ndarray:
        margin = (self.resize - self.size) // 2
        return frames[:, margin : margin + self.size, margin : margin + self.size]

    def mirrored(self, frames: Sequence[np.ndarray]) -> list[np.ndarray]:
        return [cv2.flip(frame, 1) for frame in frames]

    def restyle(
        self,
        frames: Sequence[np.ndarray] | np.ndarray,
        out: np.ndarray,
        augment: Augmentation,
        rng: np.random.Generator,
    ) -> None:
        size = self.size
        left, top = rng.integers(0, self.resize - size + 1, 2)
        warp = _warp(size, (left, top), augment.zoom, rng) if augment.zoom else None
        tint = _tint(augment.colour, rng) if augment.colour else None
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        for frame, target in zip(frames, out, strict=True):
            if warp is not None:
                cv2.warpAffine(frame, warp, (size, size), target, flags, cv2.BORDER_REPLICATE)
            else:
                target[:] = frame[top : top + size, left : left + size]
        if tint is not None:
            rows = out.reshape(-1, size, 3)
            cv2.transform(rows, tint, rows)

    def encode(self, frame: np.ndarray) -> bytes:
        return cv2.imencode(".jpg", cv2.cvtColor(frame, cv2.COLOR_RGB2BGR), _JPEG)[1].tobytes()

    def decode(self, data: np.ndarray) -> np.ndarray:
        return cv2.imdecode(data, cv2.IMREAD_COLOR_RGB)

    def strip(self, frames: np.ndarray, clip: Clip) -> np.ndarray:
        return np.concatenate(frames[strip_ticks(len(frames))], 1)

    def drawn_frames(self, count: int) -> np.ndarray:
        """A little wider than usual, and changed by any turn, mirror or swap of colours."""
        height = self.resize * 3 // 2
        width = int(height * self.aspect * (1 + SAME_SHAPE) / 2)
        pictures = np.full((count, height, width, 3), (40, 80, 160), np.uint8)
        pictures[:, : height // 3, : width // 2] = (200, 60, 30)
        for number, picture in enumerate(pictures):
            centre = (width * (12 + number) // 32, height * (20 - number) // 32)
            cv2.circle(picture, centre, self.resize // 6, (230, 190, 120), -1)
        return pictures

    def write_vectors(self, raw: np.ndarray, inputs: np.ndarray, folder: Path) -> dict[str, Any]:
        for name, images in (("raw", raw), ("input", inputs)):
            for number, image in enumerate(images):
                png = cv2.imencode(".png", image[..., ::-1], (cv2.IMWRITE_PNG_COMPRESSION, 9))[1]
                (folder / f"{name}_{number}.png").write_bytes(png.tobytes())
        return {}

    def tracker_graphs(self) -> Sequence[str]:
        return ("pose_detection", "pose_landmark_full") if self.signer else ()

    def constants(self) -> dict[str, float]:
        shapes = {"same_shape": SAME_SHAPE, "most_padded": MOST_PADDED, "most_cut": MOST_CUT}
        return shapes | (numbers_of(framing, graphs, signer) if self.signer else {})


def _picture(source: SourceFrame, spare: float) -> np.ndarray:
    return with_square_pixels(load_box(source, None, spare), source.pixel_aspect)


def _alike(ratio: float) -> bool:
    return 1 / SAME_SHAPE <= ratio <= SAME_SHAPE


def _tint(colour: float, rng: np.random.Generator) -> np.ndarray:
    """The affine map of a pixel's colour."""
    contrast, brightness = rng.uniform(-1, 1, 2) * colour
    cast = rng.uniform(-1, 1, 3) * colour / 4
    return np.c_[np.diag(1 + contrast + cast), np.full(3, 128 * (brightness - contrast))]


def _warp(size: int, corner: tuple[int, int], zoom: float, rng: np.random.Generator) -> np.ndarray:
    """The matrix from a pixel of the crop to its place in the prepared frame."""
    scale = np.exp(zoom * (rng.uniform(-1, 1) + rng.uniform(-0.3, 0.3, 2)))
    angle = np.radians(rng.uniform(-1, 1) * zoom * DEGREES_PER_ZOOM)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = turn * scale
    middle = np.full(2, (size - 1) / 2)
    return np.c_[linear, corner + middle - linear @ middle]
