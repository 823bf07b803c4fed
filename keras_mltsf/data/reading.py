"""Reading any clip at a model's frame rate."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from keras_mltsf.data.frames import (
    SourceFrame,
    is_array,
    is_pose,
    list_arrays,
    open_array,
    read_folder,
    read_track,
)
from keras_mltsf.data.landmark_files import read_landmarks
from keras_mltsf.data.manifest import Clip
from keras_mltsf.data.timing import Resampler
from keras_mltsf.errors import InputError

END_SLACK_SECONDS = 0.5
"""Annotations often run a little past the last frame."""


def resampled_frames(clip: Clip, fps: float) -> Iterator[SourceFrame]:
    yield from resampled(source_frames(clip, fps), clip, fps)


def resampled(source: Iterator[SourceFrame], clip: Clip, fps: float) -> Iterator[SourceFrame]:
    """The frame that each tick of the clip's span shows."""
    resampler: Resampler[SourceFrame] = Resampler(fps, clip.start)
    end = 0.0
    with closing(source) as frames:  # type: ignore[type-var]
        for frame in frames:
            if clip.end is not None and frame.time >= clip.end:
                end = clip.end
                break
            yield from resampler.push(frame.time, frame)
            end = frame.end
    if end <= clip.start or end < (clip.end or 0) - END_SLACK_SECONDS:
        wanted = f"end ({clip.end:g} s)" if clip.end else f"start ({clip.start:g} s)"
        raise InputError(f"the recording is over after {end:.2f} s, before the clip's {wanted}")
    yield from resampler.finish(min(end, clip.end or end))


def source_frames(clip: Clip, default_fps: float) -> Iterator[SourceFrame]:
    """Frames as stored, from `clip.start` or a little before."""
    if not clip.path.exists():
        raise InputError("no such file or folder")
    if clip.path.is_dir():
        if list_arrays(clip.path):
            return read_landmarks(clip, default_fps)
        return read_folder(clip, clip.fps or default_fps)
    if not clip.path.stat().st_size:
        raise InputError("the file is empty")
    if is_pose(clip.path) or (is_array(clip.path) and open_array(clip.path).ndim > 2):
        return read_landmarks(clip, default_fps)
    if is_array(clip.path):
        return read_track(clip, clip.fps or default_fps)
    from keras_mltsf.data.video import read_video  # PyAV is slow to load and not always needed

    return read_video(clip)


@contextmanager
def naming(clip: Clip) -> Iterator[None]:
    """Puts the clip's path in front of whatever goes wrong while it is read."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{clip.path}: {error}") from None
    except OSError as error:
        raise InputError(f"{clip.path}: {error.strerror}") from None
