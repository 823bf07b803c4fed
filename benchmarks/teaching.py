"""Times `teach`, and teaches half of the signs to see what becomes of the other half.

python benchmarks/teaching.py EXAMPLES.csv TEST.csv
"""

import argparse
import dataclasses
import random
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
from common import seconds
from runs import mltsf

from keras_mltsf import Recognizer, teach
from keras_mltsf.data.frontends import Landmarks
from keras_mltsf.data.manifest import Clip, read_manifest, write_manifest
from keras_mltsf.data.reading import resampled_frames
from keras_mltsf.decoding.scoring import wer
from keras_mltsf.runtime.evaluation import hypotheses, score_rows

DRAWS, MANY_SIGNS = 5, 1000


def taught(rows, folder):
    write_manifest(folder / "examples.csv", rows)
    teach(folder / "examples.csv", folder / "build", overwrite=True)
    return Recognizer(folder / "build", threads=1)


def wer_of(recognizer, rows):
    return wer(score_rows(rows, hypotheses(recognizer, rows), "plain"))


def untaught_signs(examples, test, folder):
    """Both halves of several random divisions are taught in turn."""
    glosses, results = sorted({row.glosses for row in examples}), []
    for draw in range(DRAWS):
        order = random.Random(draw).sample(glosses, len(glosses))
        for half in (order[::2], order[1::2]):
            recognizer = taught([row for row in examples if row.glosses in half], folder)
            others = hypotheses(recognizer, [row for row in test if row.glosses not in half])
            own = wer_of(recognizer, [row for row in test if row.glosses in half])
            results.append((own, 100 * statistics.mean(map(bool, others))))
    own, named = zip(*results, strict=True)
    print(f"All signs taught: WER {wer_of(taught(examples, folder), test):.1f}")
    print(
        f"Half taught, {len(results)} halves: WER {statistics.mean(own):.1f} on them; "
        f"{statistics.mean(named):.1f}% of the other clips get a gloss "
        f"({min(named):.0f} to {max(named):.0f})"
    )


def many_signs(examples, test, folder):
    """Invents signs by bending the examples, and pushes the test clips' frames one at a time."""
    rng, rows = np.random.default_rng(0), []
    for number in range(MANY_SIGNS):
        row, path = examples[number % len(examples)], folder / f"{number}.npy"
        points = np.array(list(Landmarks.usual().landmarks(row.clip)))
        points[:, 33:] += rng.normal(0, 0.005, (42, 3))
        np.save(path, points)
        rows.append(dataclasses.replace(row, id=path.stem, clip=Clip(path), glosses=(path.stem,)))
    start = time.perf_counter()
    recognizer = taught(rows, folder)
    print(f"Teaching {MANY_SIGNS} signs: {time.perf_counter() - start:.1f} s")
    fps, count, spent = recognizer.card.preprocessing.fps, 0, 0.0
    for row in test[:10]:
        frames = [frame.load() for frame in resampled_frames(row.clip, fps)]
        start = time.perf_counter()
        for frame in frames:
            recognizer.push(frame)
        recognizer.flush()
        count, spent = count + len(frames), spent + time.perf_counter() - start
    print(f"Recognising them, with the tracker: {count / spent:.0f} frames/s; {fps:g} is real time")


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("examples")
    parser.add_argument("test")
    parser.add_argument("--no-timing", action="store_true")
    args = parser.parse_args()
    examples, test = read_manifest(args.examples), read_manifest(args.test)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        untaught_signs(examples, test, folder)
        if not args.no_timing:
            command = ["teach", args.examples, "--out", folder / "build", "--overwrite"]
            print(f"mltsf teach, once tracked: {seconds(lambda: mltsf(*command)):.2f} s")
            many_signs(examples, test, folder)


if __name__ == "__main__":
    main()
