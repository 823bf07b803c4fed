"""The preset `auto`: picking a preset by what the clips hold and what the machine can do."""

import contextlib
import itertools
from collections.abc import Sequence

import numpy as np

from keras_mltsf.data.frames import is_array
from keras_mltsf.data.frontends import Landmarks
from keras_mltsf.data.landmark_files import holds_landmarks
from keras_mltsf.data.manifest import Clip, Row
from keras_mltsf.errors import InputError
from keras_mltsf.parallel import on_all_cores
from keras_mltsf.tracking.layout import SHOULDERS, hands_of
from keras_mltsf.tracking.model_files import TrackerUnavailable

SAMPLED_CLIPS = 8
SAMPLED_FRAMES = 150
# The tracker sees a hand in many things now and then. A clip shows hands if one is found in so many
# frames in a row with the shoulders in view, or else, as in a close-up, in this share of them all.
HAND_FRAMES, CLOSE_UP_SHARE = 8, 0.75
SENTENCES_FOR_PIXELS = 2000
"""From here on a corpus has the size of those on which pixel models are known to learn."""


def choose_preset(rows: Sequence[Row], gpu: bool) -> tuple[str, str]:
    """A preset's name, and the reason for it."""
    signed = [row.clip for row in rows if row.glosses] or [row.clip for row in rows]
    clips = signed[:: len(signed) // SAMPLED_CLIPS + 1]
    if 2 * sum(map(_is_landmarks, clips)) > len(clips):
        return "landmarks", "the clips are landmarks"
    if 2 * sum(is_array(clip.path) for clip in clips) > len(clips):
        return "tracks", "the clips are arrays of features"
    sentences = sum(len(row.glosses) > 1 for row in rows)
    if gpu and sentences >= SENTENCES_FOR_PIXELS:
        return "base", f"{sentences} sentences and a GPU are enough to learn from pixels"
    shown = [found for found in on_all_cores(_shows_hands, clips) if found is not None]
    if 2 * sum(shown) >= len(shown):
        return "landmarks", f"hands are found in {sum(shown)} of {len(shown)} sampled clips"
    reason = f"hands are found in only {sum(shown)} of {len(shown)} sampled clips, and there is"
    return ("edge", f"{reason} a GPU") if gpu else ("tiny", f"{reason} no GPU")


def _is_landmarks(clip: Clip) -> bool:
    with contextlib.suppress(InputError, OSError):
        return holds_landmarks(clip.path)
    return False


def _shows_hands(clip: Clip) -> bool | None:
    """None for a clip that cannot be read, which the full check will report."""
    front_end = Landmarks.usual()
    try:
        points = np.array(list(itertools.islice(front_end.landmarks(clip), SAMPLED_FRAMES)))
    except TrackerUnavailable as error:
        raise InputError(f"{error}. The presets on pixels do without them") from None
    except InputError:
        return None
    hand = np.isfinite(hands_of(points)).any((1, 2, 3))
    signer = hand & (points[:, SHOULDERS, 1] < 1).all(1)
    longest = max((len(list(run)) for seen, run in itertools.groupby(signer) if seen), default=0)
    return bool(longest >= HAND_FRAMES or hand.mean() >= CLOSE_UP_SHARE)
