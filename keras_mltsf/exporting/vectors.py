"""Inputs and outputs for checking a port. They are drawn, so they reveal no training clip."""

from pathlib import Path

import cv2
import msgspec
import numpy as np

from keras_mltsf.runtime.build import LiteRTNetwork
from keras_mltsf.runtime.stream import Stream

FOLDER = "vectors"
FRAMES = 10


def write_vectors(build: Path) -> None:
    network, folder = LiteRTNetwork(build, threads=1), build / FOLDER
    preprocessing = network.card.preprocessing
    folder.mkdir()
    if preprocessing.takes_tracks:
        wave = np.sin(np.arange(FRAMES)[:, None] / 3 + np.arange(len(preprocessing.mean)))
        raw = (preprocessing.mean + wave * preprocessing.scale).astype(np.float32)
    else:
        raw = np.stack([_picture(number, preprocessing.resize) for number in range(FRAMES)])
    frames = preprocessing.centre(np.stack([preprocessing.prepare(frame) for frame in raw]))
    stream = Stream(network)
    expected = {
        "features": network.encode(frames, np.concatenate([frames[:1], frames[:-1]])).tolist(),
        "log_probs": np.concatenate([stream.push(frames), stream.flush()]).tolist(),
    }
    if preprocessing.takes_tracks:
        expected["raw"] = raw.tolist()
    else:
        for name, images in (("raw", raw), ("input", frames)):
            for number, image in enumerate(images):
                png = cv2.imencode(".png", image[..., ::-1], (cv2.IMWRITE_PNG_COMPRESSION, 9))[1]
                (folder / f"{name}_{number}.png").write_bytes(png.tobytes())
    (folder / "expected.json").write_bytes(msgspec.json.encode(expected))


def _picture(number: int, side: int) -> np.ndarray:
    """Wide, and changed by any turn, mirror or swap of colours."""
    height, width = side * 3 // 2, side * 2
    picture = np.full((height, width, 3), (40, 80, 160), np.uint8)
    picture[: height // 3, : width // 2] = (200, 60, 30)
    centre = (width * (12 + number) // 32, height * (20 - number) // 32)
    return cv2.circle(picture, centre, side // 6, (230, 190, 120), -1)
