"""The stream protocol: prepared frames in, steps of log-probabilities out."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from keras_mltsf.decoding.card import ModelCard

State = dict[str, np.ndarray]
Step = Callable[[np.ndarray, np.ndarray, State], tuple[np.ndarray, State]]
"""From features (frames, width), validity (frames,) and state to (steps, classes) and new state."""


class Sequencer(Protocol):
    """One stream's way from frame features to log-probabilities."""

    def push(self, features: np.ndarray) -> list[np.ndarray]: ...

    def flush(self) -> list[np.ndarray]: ...


class Network(Protocol):
    """A Keras model or an exported build."""

    card: ModelCard
    lookahead_frames: int | None
    """The most frames that must follow a frame before its step comes out. None: the whole clip."""

    @property
    def folder(self) -> Path | None:
        """Of a build, which may carry files for its front end."""

    def encode(self, frames: np.ndarray, previous: np.ndarray) -> np.ndarray:
        """Each frame's features: the sequencer's, then any that templates are matched by."""

    def sequencer(self) -> Sequencer | None:
        """A taught build has none."""


def lookahead_frames(stride: int, delay: int) -> int:
    """A step's first frame waits for the rest of its step, and then for `delay` more steps."""
    return stride - 1 + delay * stride


class StepSequencer:
    """Drives a pure step function.

    Args:
        sizes: the numbers of frames that `step` takes, descending. The last is the stride.
        delay: steps by which the output lags.
    """

    def __init__(self, step: Step, state: State, sizes: Sequence[int], delay: int) -> None:
        self._step, self._state, self._sizes, self._delay = step, state, sizes, delay
        self._early = delay  # outputs still to be thrown away: they come from before the clip
        self._waiting: np.ndarray | None = None

    def push(self, features: np.ndarray) -> list[np.ndarray]:
        if self._waiting is not None:
            features = np.concatenate([self._waiting, features])
        return self._run(features, np.ones(len(features), np.float32))

    def flush(self) -> list[np.ndarray]:
        if self._waiting is None:
            return []
        stride, real = self._sizes[-1], len(self._waiting)
        features = np.pad(self._waiting, ((0, -real % stride + self._delay * stride), (0, 0)))
        return self._run(features, (np.arange(len(features)) < real).astype(np.float32))

    def _run(self, features: np.ndarray, valid: np.ndarray) -> list[np.ndarray]:
        steps: list[np.ndarray] = []
        for size in self._sizes:
            while len(features) >= size:
                log_probs, self._state = self._step(features[:size], valid[:size], self._state)
                steps.extend(log_probs)
                features, valid = features[size:], valid[size:]
        self._waiting = features
        early = min(self._early, len(steps))
        self._early -= early
        return steps[early:]


class MatchingSequencer:
    """Scores a card's templates at each frame, once the network, if any, has its step for it."""

    def __init__(self, card: ModelCard, network: Sequencer | None) -> None:
        self._card, self._network = card, network
        self._waiting: list[np.ndarray] = []

    def push(self, features: np.ndarray) -> list[np.ndarray]:
        if self._network is None:
            return list(self._card.scores(features, None))
        self._waiting.extend(features)
        return self._matched(self._network.push(features))

    def flush(self) -> list[np.ndarray]:
        return self._matched(self._network.flush()) if self._network else []

    def _matched(self, steps: list[np.ndarray]) -> list[np.ndarray]:
        count = len(steps) * self._card.stride
        ready, self._waiting = self._waiting[:count], self._waiting[count:]
        return list(self._card.scores(np.array(ready), np.array(steps))) if ready else []


def preceding(frames: np.ndarray, last: np.ndarray | None = None) -> np.ndarray:
    """The frame before each. A stream's first frame is its own, so it shows no motion."""
    return np.concatenate([frames[:1] if last is None else last, frames[:-1]])


class Stream:
    """One clip or live session going through a network, and through its card's templates."""

    def __init__(self, network: Network, card: ModelCard | None = None) -> None:
        card, sequencer = card or network.card, network.sequencer()
        self.frames, self._columns, self._network = 0, card.columns, network
        self._sequencer = (
            MatchingSequencer(card, sequencer) if card.templates or not sequencer else sequencer
        )
        self._previous: np.ndarray | None = None
        self._features: np.ndarray | None = None

    def push(self, frames: np.ndarray, skip: bool = False) -> np.ndarray:
        """Takes one or more frames at the model's size and returns the steps that are ready.

        Args:
            skip: spare the frame encoder, and use the last features again.
        """
        if skip and self._features is not None:
            features, self._previous = np.repeat(self._features, len(frames), axis=0), frames[-1:]
        else:
            features = self.encode(frames)
        self.frames += len(frames)
        return self._stacked(self._sequencer.push(features))

    def encode(self, frames: np.ndarray) -> np.ndarray:
        """The features of the next frames, without the rest of the network."""
        features = self._network.encode(frames, preceding(frames, self._previous))
        self._previous, self._features = frames[-1:], features[-1:]
        return features

    def flush(self) -> np.ndarray:
        return self._stacked(self._sequencer.flush())

    def _stacked(self, steps: list[np.ndarray]) -> np.ndarray:
        return np.array(steps, np.float32).reshape(-1, self._columns)
