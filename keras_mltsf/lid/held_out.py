"""Splitting recordings by speaker, and finding out whether a system carries over to new ones."""

from collections.abc import Callable, Sequence

import numpy as np
import scipy.optimize
import scipy.special
import scipy.stats
from sklearn.model_selection import StratifiedGroupKFold

from keras_mltsf.lid.description import HeldOut
from keras_mltsf.lid.manifest import Recording

CONFIDENCE = 0.95
MAX_SCALE = 50

Folds = list[tuple[np.ndarray, np.ndarray]]
Scorer = Callable[[Recording], np.ndarray | None]


def split(recordings: Sequence[Recording], groups: Sequence[str], count: int, seed: int) -> Folds:
    """Seen and unseen rows that share no group. None, unless every language is always seen."""
    languages = np.array([recording.language for recording in recordings])
    count = min(count, len(set(groups)), np.unique(languages, return_counts=True)[1].max())
    if count < 2:
        return []
    splitter = StratifiedGroupKFold(count, shuffle=True, random_state=seed)
    folds = [fold for fold in splitter.split(languages, languages, groups) if len(fold[1])]
    return folds if all(set(languages[seen]) == set(languages) for seen, _ in folds) else []


def hold_out(
    recordings: Sequence[Recording], fit: Callable[[list[Recording]], Scorer], seed: int
) -> HeldOut | None:
    """Trains on each half of the speakers and tries the other. None if there are no such halves."""
    speakers = [recording.speaker for recording in recordings]
    if not all(speakers) or not (halves := split(recordings, speakers, 2, seed)):
        return None
    languages, classes = np.unique([r.language for r in recordings], return_inverse=True)
    scores = np.zeros((len(recordings), len(languages)))
    for seen, unseen in halves:
        score = fit([recordings[row] for row in seen])
        for row in unseen:
            if (found := score(recordings[row])) is not None:
                scores[row] = found
    return judge(scores, classes, np.array(speakers))


def judge(scores: np.ndarray, classes: np.ndarray, speakers: np.ndarray) -> HeldOut:
    """A speaker's clips tend to be right or wrong together, so the t-test is over speakers."""
    count, right = scores.shape[1], scores.argmax(1) == classes
    shares = [
        [right[own & (speakers == speaker)].mean() for speaker in np.unique(speakers[own])]
        for own in (classes == number for number in range(count))
    ]
    accuracy = float(np.mean([np.mean(own) for own in shares]))
    error = np.sqrt(sum(np.var(own, ddof=1) / len(own) for own in shares)) / count
    at_least = accuracy - error * scipy.stats.t.ppf(CONFIDENCE, sum(map(len, shares)) - count)
    return HeldOut(
        speakers=len(set(speakers)),
        error_rate=100 * (1 - accuracy),
        chance=100 * (1 - 1 / count),
        beats_chance=bool(at_least > 1 / count + 1e-9),
        scale=_best_scale(scores, classes),
    )


def _best_scale(scores: np.ndarray, classes: np.ndarray) -> float:
    # As in Platt's scaling, soft targets keep a flawless few clips from meaning certainty.
    targets = np.eye(scores.shape[1])[classes] + 1 / len(scores)
    weights = targets / np.bincount(classes)[classes, None]

    def loss(scale: float) -> float:
        return -(weights * scipy.special.log_softmax(scale * scores, 1)).sum()

    return float(scipy.optimize.minimize_scalar(loss, bounds=(0, MAX_SCALE)).x)
