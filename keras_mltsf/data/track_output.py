"""A clip's landmarks as a file, or drawn on its video."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from keras_mltsf.data.frontends import Landmarks
from keras_mltsf.data.images import is_rgb
from keras_mltsf.data.manifest import Clip
from keras_mltsf.data.pose_files import write_pose
from keras_mltsf.data.reading import naming
from keras_mltsf.data.tracked import picture
from keras_mltsf.data.writing import write_video
from keras_mltsf.files import atomic_file
from keras_mltsf.outputs import Outputs
from keras_mltsf.tracking.drawing import draw_skeleton

BACKDROP = np.full((540, 960, 3), 40, np.uint8)
"""For landmarks that come without video."""


def write_landmarks(
    clip: Clip, front_end: Landmarks, outputs: Outputs, path: Path, overlay: Path | None
) -> str:
    """Writes `.npy` or `.pose`, by the path's suffix. Returns what is amiss, if anything."""
    points = np.array(list(front_end.landmarks(clip)), np.float32)
    with outputs.writing(path), atomic_file(path) as partial:
        if path.suffix == ".pose":
            write_pose(partial, points, front_end.fps, *next(_pictures(clip, front_end)).shape[:2])
        else:
            np.save(partial, points)
    if overlay:
        drawn = map(draw_skeleton, _pictures(clip, front_end), points)
        with outputs.writing(overlay), atomic_file(overlay) as partial:
            even = (frame[: len(frame) // 2 * 2, : frame.shape[1] // 2 * 2] for frame in drawn)
            write_video(partial, map(np.ascontiguousarray, even), round(front_end.fps))
    return front_end.fault(points.view)


def _pictures(clip: Clip, front_end: Landmarks) -> Iterator[np.ndarray]:
    with naming(clip):
        for source in front_end.source(clip):
            frame = source.load()
            yield picture(frame, clip.crop, source.pixel_aspect) if is_rgb(frame) else BACKDROP
