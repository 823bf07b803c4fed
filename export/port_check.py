"""A whole client for a pixel build, written from docs/on-device.md alone, as a model for a port.

It imports nothing of keras_mltsf, and checks itself against the build's vectors:

    python export/port_check.py export/int8
"""

import itertools
import json
import sys
from pathlib import Path

import cv2
import numpy as np
from ai_edge_litert.interpreter import Interpreter


class Client:
    def __init__(self, folder):
        self.build = json.loads((folder / "build.json").read_text(encoding="utf-8"))
        self.card, self.graphs = self.build["card"], self.build["graphs"]
        self.encoder, self.step = (
            Interpreter(str(folder / graph["file"])).get_signature_runner(graph["signature"])
            for graph in (self.graphs["frame_encoder"], self.graphs["sequence_step"])
        )

    def prepare(self, rgb):
        wanted = self.card["preprocessing"]
        side, size = wanted["resize"], wanted["size"]
        height, width = rgb.shape[:2]
        columns = round(height * wanted["aspect"])
        left = int((width - columns) / 2)  # towards zero; negative means padding
        rgb = rgb[:, np.clip(left + np.arange(columns), 0, width - 1)]
        method = cv2.INTER_AREA if min(height, columns) >= side else cv2.INTER_LINEAR
        margin = (side - size) // 2
        return cv2.resize(rgb, (side, side), interpolation=method)[
            margin : margin + size, margin : margin + size
        ]

    def features(self, frames):
        previous = None
        for frame in frames:
            inputs = {"frame": frame[None].astype(np.float32)}
            if "previous" in self.graphs["frame_encoder"]["inputs"]:
                inputs["previous"] = inputs["frame"] if previous is None else previous
            previous = inputs["frame"]
            yield self.encoder(**inputs)["features"][0]

    def log_probs(self, features):
        specs, flush = self.graphs["sequence_step"]["inputs"], self.build["flush_steps"]
        state = {
            name: np.full(specs[name]["shape"], value, np.float32)
            for name, value in self.build["initial_state"].items()
        }
        features, stride = iter(features), self.card["stride"]
        groups = iter(lambda: list(itertools.islice(features, stride)), [])
        for number, group in enumerate(itertools.chain(groups, [[]] * flush)):
            inputs = {
                name: np.zeros(specs[name]["shape"], np.float32) for name in ("features", "valid")
            }
            for place, vector in enumerate(group):
                inputs["features"][0, place], inputs["valid"][0, place] = vector, 1
            outputs = self.step(**inputs, **state)
            state = {name: outputs[f"next_{name}"] for name in state}
            if number >= flush:
                yield outputs["log_probs"][0, 0]

    def glosses(self, rgb_frames):
        steps = self.log_probs(self.features(map(self.prepare, rgb_frames)))
        classes = [c for c, _ in itertools.groupby(int(step.argmax()) for step in steps) if c]
        if self.card["decoding"]["merge_repeats"]:
            classes = [c for c, _ in itertools.groupby(classes)]
        return [self.card["vocabulary"][c - 1] for c in classes]


def main(folder):
    client, expected = (
        Client(folder),
        json.loads((folder / "vectors" / "expected.json").read_text()),
    )
    raw, inputs = (
        [
            cv2.imread(folder / "vectors" / f"{name}_{n}.png", cv2.IMREAD_COLOR_RGB)
            for n in range(len(expected["features"]))
        ]
        for name in ("raw", "input")
    )
    np.testing.assert_allclose([client.prepare(frame).astype(int) for frame in raw], inputs, atol=2)
    spread = np.ptp(expected["features"])
    np.testing.assert_allclose(
        list(client.features(inputs)), expected["features"], atol=0.03 * spread
    )
    steps = list(client.log_probs(expected["features"]))
    np.testing.assert_allclose(np.exp(steps), np.exp(expected["log_probs"]), atol=0.02)
    print("Frames, features and log-probabilities match the vectors.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
