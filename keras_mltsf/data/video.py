"""Decoding video with PyAV, upright and in RGB."""

import bisect
import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import av
import cv2
import numpy as np
from av.video.reformatter import Colorspace, Interpolation, VideoReformatter

from keras_mltsf.data.frames import SourceFrame, check_size, stamp
from keras_mltsf.data.manifest import Clip
from keras_mltsf.errors import InputError

# FFmpeg's matrix tags. Its scaler refuses some, such as bt2020c (10), so each is named here.
_MATRICES = {
    1: Colorspace.ITU709,
    4: Colorspace.FCC,
    7: Colorspace.SMPTE240M,
    9: Colorspace.BT2020,
    10: Colorspace.BT2020,
}
# PyAV 18 refuses tags that are not UTF-8 unless told; 19 takes them and lacks the argument.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__[:3] == "18." else {}
MISSING_SECONDS = 0.5
"""A video that ends earlier than it says by more than this has been cut off."""


def open_media(path: Any) -> Any:
    """Opens a local file. Playlists inside it cannot send FFmpeg to the network."""
    options = {"protocol_whitelist": "file"}
    return av.open(f"file:{path}", options=options, **_ANY_TAGS)


def read_video(clip: Clip) -> Iterator[SourceFrame]:
    """Frames from the last key frame before `clip.start` on. Time 0 is the file's first frame."""
    try:
        # Some containers seek past the time asked for; then try from further back.
        for margin in (0.0, 2.0, 20.0, clip.start):
            seek = max(0.0, clip.start - margin)
            with open_media(clip.path) as container:
                stamps = _stamps(stamp(clip.path)) if seek and clip.fps else []
                frames = _decode(
                    container, seek if stamps or not clip.fps else 0.0, clip.fps, stamps
                )
                first = next(frames, None)
                if first and (not seek or first.time <= clip.start):
                    yield first
                    yield from frames
                    return
        raise InputError("the video has no frames")
    except av.FFmpegError as error:
        raise InputError(f"not a readable video, or damaged ({error.strerror})") from None


def _video_stream(container: Any) -> Any:
    pictures = av.stream.Disposition.attached_pic
    stream = next((s for s in container.streams.video if not s.disposition & pictures), None)
    if stream is None or stream.codec_context is None:
        raise InputError("the file has no video stream that can be decoded")
    return stream


@functools.lru_cache(maxsize=16)
def _stamps(stamp: tuple[Path, int, int]) -> list[int]:
    """Each frame's timestamp, by which a frame's number can be sought. Empty if any lacks one."""
    with open_media(stamp[0]) as container:
        packets = container.demux(_video_stream(container))
        stamps = [packet.pts for packet in packets if packet.size and not packet.is_discard]
    return [] if None in stamps or len(set(stamps)) < len(stamps) else sorted(stamps)


def _decode(
    container: Any, seek: float, fps: float | None, stamps: list[int]
) -> Iterator[SourceFrame]:
    stream = _video_stream(container)
    if container.format.name.endswith(("image2", "_pipe")):
        raise InputError("this is a single image; name a video or a folder of frames")
    check_size(stream.codec_context.width, stream.codec_context.height)
    # Frame threads hide decoding errors; slice threads report them.
    stream.thread_type = "SLICE"
    period = 1 / float(fps or stream.guessed_rate or 25)
    origin = float((stream.start_time or 0) * stream.time_base)
    if seek and fps:
        container.seek(stamps[min(int(seek * fps), len(stamps) - 1)], stream=stream)
    elif seek:
        container.seek(int((origin + seek) / stream.time_base), stream=stream)
    convert = functools.partial(_to_rgb, VideoReformatter())
    pixel_aspect = float(stream.sample_aspect_ratio or 1)
    time, end, count = -period, 0.0, 0
    for count, frame in enumerate(container.decode(stream), 1):
        if count == 1 and seek and fps:
            time = (bisect.bisect_left(stamps, frame.pts) - 1) * period
        stamped = frame.time - origin if frame.time is not None and not fps else time + period
        if (count == 1 and not seek) or (count > 1 and stamped < time - MISSING_SECONDS):
            # The clock starts here, or starts again where two recordings were joined.
            origin, stamped = origin + stamped - end, end
        time = max(stamped, time)
        duration = float(frame.duration * stream.time_base) if frame.duration and not fps else 0
        end = time + (duration or period)
        check_size(frame.width, frame.height)
        turn, aspect, shape = _turn(frame), pixel_aspect, (frame.height, frame.width)
        if turn.transposes:
            aspect, shape = 1 / aspect, (frame.width, frame.height)
        yield SourceFrame(time, end, functools.partial(convert, frame, turn), aspect, shape)
    promised = _promised_seconds(stream)
    if count and count != stream.frames and not fps and end < promised - MISSING_SECONDS:
        raise InputError(f"the video is cut off: it stops at {end:.1f} s of {promised:.1f} s")


def _promised_seconds(stream: Any) -> float:
    tag = re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", ""))
    if tag and "matroska" in stream.container.format.name:  # measured from time 0
        hours, minutes, seconds = map(float, tag.groups())
        start = float((stream.start_time or 0) * stream.time_base)
        return 3600 * hours + 60 * minutes + seconds - start
    if stream.container.format.name == "avi":  # its duration is estimated from the file's size
        return float(stream.frames * stream.time_base)
    # Without a frame count, the duration is a guess or belongs to the whole file.
    return float(stream.duration * stream.time_base) if stream.frames and stream.duration else 0.0


class _Turn(NamedTuple):
    """What makes a stored frame upright: first the transposition, then the mirrors."""

    transposes: bool = False
    mirrors_x: bool = False
    mirrors_y: bool = False


def _turn(frame: Any) -> _Turn:
    display = frame.side_data.get("DISPLAYMATRIX")
    if display is None:
        return _Turn()
    # The matrix sends (x, y) to (a x + c y, b x + d y): quarter turns and mirrors.
    a, b, _, c, d = np.frombuffer(bytes(display), np.int32)[:5].tolist()
    return _Turn(True, c < 0, b < 0) if abs(b) > abs(a) else _Turn(False, a < 0, d < 0)


def _to_rgb(
    reformatter: VideoReformatter, frame: Any, turn: _Turn, shape: tuple[int, int] | None = None
) -> np.ndarray:
    """Upright, and of the given height and width. It shrinks before it converts and turns."""
    matrix = _MATRICES.get(frame.colorspace, Colorspace.ITU601)
    scaling: dict[str, Any] = {}
    if shape:
        height, width = shape[::-1] if turn.transposes else shape
        scaling = {"width": width, "height": height, "interpolation": Interpolation.AREA}
    rgb = reformatter.reformat(
        frame,
        format="rgb24",
        src_colorspace=matrix,
        dst_colorspace=matrix,
        src_color_range=frame.color_range,
        threads=1,
        **scaling,
    ).to_ndarray()
    if turn.transposes:
        rgb = cv2.transpose(rgb)
    if turn.mirrors_x:
        rgb = cv2.flip(rgb, 1)
    return cv2.flip(rgb, 0) if turn.mirrors_y else rgb
