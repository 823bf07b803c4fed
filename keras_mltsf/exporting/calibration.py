"""Real frames for choosing the int8 ranges."""

from collections.abc import Iterator, Sequence

import numpy as np

from keras_mltsf.data.dataset import map_rows, read_training_clip
from keras_mltsf.data.manifest import Row
from keras_mltsf.errors import refuse
from keras_mltsf.exporting.tflite import Samples
from keras_mltsf.models import MLTSFNet
from keras_mltsf.runtime.stream import preceding

CLIPS = 48
FRAMES_PER_CLIP = 6


def calibration_samples(model: MLTSFNet, rows: Sequence[Row]) -> Samples:
    """Evenly spaced frames of evenly spaced clips, each with the frame before it."""
    preprocessing, motion = model.card.preprocessing, model.frame_encoder.motion
    rows = rows[:: len(rows) // CLIPS + 1]
    count = FRAMES_PER_CLIP * min(CLIPS // len(rows), 8)

    def pairs(row: Row) -> np.ndarray:
        frames = preprocessing.centre(read_training_clip(row, preprocessing))
        chosen = np.unique(np.linspace(0, len(frames) - 1, count).astype(int))
        return np.stack([frames[chosen], preceding(frames)[chosen]], 1)

    clips, problems = map_rows(pairs, rows)
    refuse(problems)
    found = np.concatenate(clips)
    # One black and one white pixel make the input's range exactly 0 to 255, a step for each level.
    found[0, :, 0, 0], found[0, :, 0, 1] = 0, 255

    def samples() -> Iterator[dict[str, np.ndarray]]:
        for pair in found:
            frame, previous = pair[:, None].astype(np.float32)
            yield {"frame": frame, "previous": previous} if motion else {"frame": frame}

    return samples
