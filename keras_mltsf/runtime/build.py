"""A build behind the stream protocol, on LiteRT."""

import io
import os
import threading
from pathlib import Path

import numpy as np

from keras_mltsf.formats import read_record
from keras_mltsf.runtime.description import (
    DESCRIPTION_FILE,
    ENCODER,
    NEXT,
    POSES_FILE,
    STEP,
    Description,
    checked_bytes,
    open_graph,
)
from keras_mltsf.runtime.stream import Sequencer, State, StepSequencer


class LiteRTNetwork:
    def __init__(self, folder: Path, threads: int | None = None) -> None:
        self.folder = folder
        self.description = description = read_record(
            folder / DESCRIPTION_FILE, "build", Description
        )
        self.card = description.card
        self.lookahead_frames: int | None = description.lookahead_frames
        threads = threads or min(os.cpu_count() or 1, 4)
        self._graphs = {n: open_graph(folder, g, threads) for n, g in description.graphs.items()}
        self._lock = threading.Lock()  # an interpreter has one set of buffers
        self._motion = "previous" in description.graphs[ENCODER].inputs
        if self.card.templates:
            content = checked_bytes(folder, POSES_FILE, description.files[POSES_FILE])
            self.card = self.card.with_poses(np.load(io.BytesIO(content)).tobytes())
        files = [DESCRIPTION_FILE, *description.files]
        files += [graph.file for graph in description.graphs.values()]
        self.bytes = sum((folder / f).stat().st_size for f in files if (folder / f).exists())

    def _run(self, graph: str, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        with self._lock:
            return self._graphs[graph](**inputs)

    def encode(self, frames: np.ndarray, previous: np.ndarray) -> np.ndarray:
        features = []
        for frame, before in zip(frames, previous, strict=True):
            motion = {"previous": before[None].astype(np.float32)} if self._motion else {}
            features.append(
                self._run(ENCODER, frame=frame[None].astype(np.float32), **motion)["features"]
            )
        return np.concatenate(features)

    def sequencer(self) -> Sequencer | None:
        if STEP not in self._graphs:
            return None
        inputs, initial = self.description.graphs[STEP].inputs, self.description.initial_state
        state = {name: np.full(inputs[name].shape, initial[name], np.float32) for name in initial}
        return StepSequencer(self._step, state, [self.card.stride], self.description.flush_steps)

    def _step(
        self, features: np.ndarray, valid: np.ndarray, state: State
    ) -> tuple[np.ndarray, State]:
        width = self.description.graphs[STEP].inputs["features"].shape[-1]
        outputs = self._run(
            STEP, features=features[None, :, :width].copy(), valid=valid[None], **state
        )
        return outputs["log_probs"][0], {name: outputs[NEXT + name] for name in state}
