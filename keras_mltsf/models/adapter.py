"""A Keras model behind the runtime's stream protocol."""

import functools
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np

from keras_mltsf.errors import InputError
from keras_mltsf.models.network import MLTSFNet
from keras_mltsf.runtime.recognizer import CHUNK_FRAMES
from keras_mltsf.runtime.stream import Sequencer, State, StepSequencer, lookahead_frames


class _Compiled(keras.Model):
    """A part of a model, which `predict_on_batch` compiles on whichever backend is in use."""

    def __init__(self, model: MLTSFNet, function: Callable[..., Any]) -> None:
        super().__init__(name="part", autocast=False)
        self.model, self.function = model, function

    def build(self, input_shape: Any) -> None:
        pass

    def call(self, inputs: Any) -> Any:
        return self.function(*inputs)


class KerasNetwork:
    def __init__(self, model: MLTSFNet) -> None:
        self.model, self.card = model, model.card
        self._lock = threading.Lock()
        self.folder: Path | None = None
        # One for each shape, so that each keeps a static graph.
        self._compiled = functools.cache(lambda function, _: _Compiled(model, function))
        self.lookahead_frames: int | None = None
        if not (model.fusion and model.fusion.cannot_stream):
            self._chain = model.backbone.stream_chain()
            self.lookahead_frames = lookahead_frames(self._chain.stride, self._chain.delay)

    def _run(self, function: Callable[..., Any], size: int, *inputs: Any) -> Any:
        with self._lock:  # JAX takes a model's variables away while it runs
            return self._compiled(function, size).predict_on_batch(inputs)

    def encode(self, frames: np.ndarray, previous: np.ndarray) -> np.ndarray:
        encode, size = self.model.stream_features, 1 if len(frames) == 1 else CHUNK_FRAMES
        inputs = [frames, previous] if self.model.needs_previous else [frames]
        parts = []
        for start in range(0, len(frames), size):
            chosen = np.minimum(np.arange(start, start + size), len(frames) - 1)
            parts.append(self._run(encode, size, *(x[chosen] for x in inputs)))
        return np.concatenate(parts)[: len(frames)].astype(np.float32)

    def sequencer(self) -> Sequencer:
        if self.lookahead_frames is None:
            return _WholeClip(self._whole)
        shapes = self._chain.state_shapes
        state = {name: np.zeros((1, *shape), np.float32) for name, shape in shapes.items()}
        return StepSequencer(self._step, state, [CHUNK_FRAMES, self.card.stride], self._chain.delay)

    def _step(
        self, features: np.ndarray, valid: np.ndarray, state: State
    ) -> tuple[np.ndarray, State]:
        step, features = self.model.stream_step, features[:, : self.model.frame_encoder.width]
        log_probs, state = self._run(step, len(features), features[None], valid[None], state)
        return log_probs[0], state

    def _whole(self, features: np.ndarray) -> np.ndarray:
        size = max(64, 1 << (len(features) - 1).bit_length())
        padded = np.pad(
            features[:, : self.model.frame_encoder.width], ((0, size - len(features)), (0, 0))
        )
        mask = np.arange(size) < len(features)
        outputs = self._run(self.model.sequence, size, padded[None], mask[None])
        return outputs["log_probs"][0, : outputs["lengths"][0]]


class _WholeClip:
    """For models that cannot stream: everything comes with the flush."""

    MAX_FRAMES = 16384

    def __init__(self, run: Callable[[np.ndarray], np.ndarray]) -> None:
        self._run = run
        self._features: list[np.ndarray] = []

    def push(self, features: np.ndarray) -> list[np.ndarray]:
        self._features.extend(features)
        if len(self._features) > self.MAX_FRAMES:
            raise InputError(f"a model that cannot stream takes at most {self.MAX_FRAMES} frames")
        return []

    def flush(self) -> list[np.ndarray]:
        return list(self._run(np.stack(self._features))) if self._features else []
