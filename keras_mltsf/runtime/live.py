"""Recognising a camera, or a file at its real pace, without falling behind."""

import contextlib
import queue
import threading
import time
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field

import cv2
import numpy as np

from keras_mltsf.data.frontends import FrontEnd
from keras_mltsf.data.images import with_square_pixels
from keras_mltsf.data.manifest import Box, Clip
from keras_mltsf.data.reading import naming
from keras_mltsf.decoding.emissions import Gloss
from keras_mltsf.errors import InputError
from keras_mltsf.runtime.recognizer import NetworkRecognizer

MAX_LAG_SECONDS = 0.25
"""Frames older than this when their turn comes are skipped."""
QUEUED_FRAMES = 64
CAMERA_PATIENCE_SECONDS = 5

Frames = Generator[tuple[float, np.ndarray], None, None]
"""Seconds since the source started, and the frame."""


@dataclass
class Status:
    """How far a live stream has come.

    Attributes:
        glosses: those that became final with the latest frame.
        lag: seconds from that frame's capture until it was done.
    """

    frames: int = 0
    skipped: int = 0
    seconds: float = 0.0
    lag: float = 0.0
    glosses: list[Gloss] = field(default_factory=list)


def camera_frames(camera: int | str) -> Frames:
    """Opens the camera at once: macOS asks for permission only on the main thread."""
    capture = cv2.VideoCapture(camera)
    if not capture.read()[0]:
        capture.release()
        raise InputError(f"camera {camera} gives no picture; is it there, free and permitted?")

    def frames() -> Frames:
        start = None
        try:
            while (picture := capture.read())[0]:
                start = start or time.monotonic()
                yield time.monotonic() - start, cv2.cvtColor(picture[1], cv2.COLOR_BGR2RGB)
            raise InputError(f"camera {camera} stopped giving pictures")
        finally:
            capture.release()

    return frames()


def paced_frames(clip: Clip, front_end: FrontEnd) -> Frames:
    start, fps = None, front_end.fps
    with naming(clip):
        for tick, frame in enumerate(front_end.source(clip)):
            pixels = with_square_pixels(frame.load(), frame.pixel_aspect)
            start = start or time.monotonic()
            time.sleep(max(0.0, start + tick / fps - time.monotonic()))
            yield tick / fps, pixels


def follow(
    recognizer: NetworkRecognizer, source: Frames, stop: threading.Event, crop: Box | None = None
) -> Iterator[Status]:
    """Reports after each frame, and after the flush once the source ends or is stopped."""
    if recognizer.network.lookahead_frames is None:
        raise InputError("this model needs the whole clip, so it cannot run live")
    _warm_up(recognizer)
    arrivals: queue.Queue[tuple[float, np.ndarray] | Exception | None] = queue.Queue()
    reader = threading.Thread(target=_capture, args=(source, arrivals, stop), daemon=True)
    reader.start()
    status, start, failure = Status(), None, None
    try:
        while not stop.is_set():
            try:
                arrival = arrivals.get(timeout=0.1)
            except queue.Empty:
                continue
            if not isinstance(arrival, tuple):
                failure = arrival
                break
            status.seconds, frame = arrival
            start = start or time.monotonic() - status.seconds
            late = time.monotonic() - start - status.seconds > MAX_LAG_SECONDS
            status.glosses = recognizer.push(frame, status.seconds, crop, skip=late)
            status.frames, status.skipped = status.frames + 1, status.skipped + late
            status.lag = time.monotonic() - start - status.seconds
            yield status
    finally:  # a thread that is still inside OpenCV when Python exits aborts the process
        stop.set()
        reader.join(CAMERA_PATIENCE_SECONDS)
    status.glosses = recognizer.flush()
    yield status
    if failure:
        raise failure


def _warm_up(recognizer: NetworkRecognizer) -> None:
    """The first frames are slow, as graphs are traced and weights packed."""
    preprocessing = recognizer.card.preprocessing
    with contextlib.suppress(InputError):  # not every front end takes pictures
        recognizer.push(np.zeros((64, 64, 3), np.uint8), crop=(0, 0, 64, 64))
    for frame in preprocessing.drawn_frames(recognizer.card.stride):
        recognizer.push(frame)
    recognizer.reset()


def _capture(source: Frames, arrivals: queue.Queue, stop: threading.Event) -> None:
    ending: Exception | None = None
    try:
        with contextlib.closing(source):
            for arrival in source:
                if stop.is_set():
                    return
                # If even skipping is too slow, frames are dropped and their neighbours repeated.
                if arrivals.qsize() < QUEUED_FRAMES:
                    arrivals.put(arrival)
    except Exception as error:  # raised again in the caller's thread
        ending = error
    arrivals.put(ending)
