"""`.pose` files with MediaPipe's points, through pose-format."""

import struct
from pathlib import Path

import numpy as np

from keras_mltsf.errors import InputError
from keras_mltsf.tracking import layout

_HEAD = ["EYE_INNER", "EYE", "EYE_OUTER"]
_LIMBS = ["SHOULDER", "ELBOW", "WRIST", "PINKY", "INDEX", "THUMB"]
_LIMBS += ["HIP", "KNEE", "ANKLE", "HEEL", "FOOT_INDEX"]
_BODY = ["NOSE", *(f"{side}_{name}" for side in ("LEFT", "RIGHT") for name in _HEAD)]
_BODY += ["LEFT_EAR", "RIGHT_EAR", "MOUTH_LEFT", "MOUTH_RIGHT"]
_BODY += [f"{side}_{name}" for name in _LIMBS for side in ("LEFT", "RIGHT")]
_FINGERS = ["INDEX_FINGER", "MIDDLE_FINGER", "RING_FINGER", "PINKY"]
_HAND = ["WRIST", "THUMB_CMC", "THUMB_MCP", "THUMB_IP", "THUMB_TIP"]
_HAND += [f"{finger}_{joint}" for finger in _FINGERS for joint in ("MCP", "PIP", "DIP", "TIP")]
_PARTS = {
    "POSE_LANDMARKS": (_BODY, layout.BODY_BONES),
    "LEFT_HAND_LANDMARKS": (_HAND, layout.HAND_BONES),
    "RIGHT_HAND_LANDMARKS": (_HAND, layout.HAND_BONES),
}
_NAMES = [(part, name) for part, (names, _) in _PARTS.items() for name in names]


def read_pose(path: Path) -> tuple[np.ndarray, float, int, int]:
    """(frames, 75, 2 or 3) points in pixels, the frame rate, and the frame's height and width."""
    from pose_format import Pose

    try:
        pose = Pose.read(path.read_bytes())
    except (struct.error, ValueError, TypeError, IndexError, NotImplementedError) as error:
        raise InputError(f"not a readable .pose file ({error})") from None
    header, body = pose.header, pose.body
    stored = [(part.name, name) for part in header.components for name in part.points]
    places = {name: place for place, name in enumerate(stored)}
    if not any(name in places for name in _NAMES[layout.BODY_POINTS :]):
        parts = ", ".join(part.name for part in header.components)
        raise InputError(f"the file has no hands by MediaPipe Holistic, only {parts}")
    if not len(body.data):
        raise InputError("the file has no frames")
    people = np.flatnonzero((body.confidence > 0).any((0, 2)))
    if len(people) > 1:
        raise InputError(f"the file holds {len(people)} people; keep only the signer")
    points = np.full((len(body.data), layout.POINTS, min(body.data.shape[-1], 3)), np.nan)
    for person in people:
        data = np.ma.filled(body.data[:, person, :, :3], np.nan)
        for own, name in enumerate(_NAMES):
            if name in places:
                points[:, own] = data[:, places[name]]
    return points, float(body.fps), header.dimensions.height, header.dimensions.width


def write_pose(path: Path, points: np.ndarray, fps: float, height: int, width: int) -> None:
    """As pose-format stores Holistic's output: x and y in pixels, depth as a share of the width."""
    from pose_format import Pose
    from pose_format.numpy import NumPyPoseBody
    from pose_format.pose_header import (
        VERSION,
        PoseHeader,
        PoseHeaderComponent,
        PoseHeaderDimensions,
    )

    parts = [
        PoseHeaderComponent(part, names, bones, [(255, 0, 0)], "XYZC")
        for part, (names, bones) in _PARTS.items()
    ]
    data = (np.nan_to_num(points) * [height, height, height / width])[:, None].astype(np.float32)
    body = NumPyPoseBody(fps, data, np.isfinite(points[:, None, :, 0]).astype(np.float32))
    with path.open("wb") as file:
        Pose(PoseHeader(VERSION, PoseHeaderDimensions(width, height), parts), body).write(file)
