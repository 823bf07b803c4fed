"""Writing frames as a video."""

from collections.abc import Iterable
from pathlib import Path

import av
import numpy as np


def write_video(
    path: Path, frames: Iterable[np.ndarray], fps: int = 25, keyframes: int = 250
) -> None:
    """Stores RGB frames, whose sides must be even, as H.264 with a key frame every so many."""
    with av.open(str(path), "w") as container:
        options = {"crf": "18", "preset": "veryfast", "g": str(keyframes)}
        stream = container.add_stream("libx264", fps, options)
        for number, frame in enumerate(frames):
            if not number:
                stream.height, stream.width = frame.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())
