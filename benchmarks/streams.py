"""How a trained model holds up beyond single clips. Prints one JSON line.

python benchmarks/streams.py MODEL TEST.csv [--times word_times.csv]
"""

import argparse
import json
from collections import defaultdict

import numpy as np

from keras_mltsf import Recognizer
from keras_mltsf.data import read_manifest
from keras_mltsf.data.reading import resampled_frames
from keras_mltsf.data.table import read_table
from keras_mltsf.decoding.scoring import score_clip, wer

IDLE_POSES, SENSOR_NOISE = 10, 2.0


def pushed(recognizer, frames, skip_every=0):
    glosses = []
    for number, frame in enumerate(frames, 1):
        glosses += recognizer.push(frame, skip=bool(skip_every and number % skip_every == 0))
    return [gloss.gloss for gloss in glosses + recognizer.flush()]


def held(frame, count, rng):
    noise = rng.normal(0, SENSOR_NOISE, (31, *frame.shape))
    noisy = (
        (frame + noise).clip(0, 255).round().astype("uint8") if frame.ndim == 3 else frame + noise
    )
    return (noisy[index] for index in rng.integers(len(noisy), size=count))


def boundary_errors(recognizer, rows, clips, path):
    """Mean absolute errors of starts and ends, in seconds: ours, and two evenly spaced guesses."""
    truth, errors = defaultdict(list), defaultdict(list)
    for _, cells in read_table(path, ("id", "start", "end")).rows:
        truth[cells["id"]].append((float(cells["start"]), float(cells["end"])))
    for row, frames in zip(rows, clips, strict=True):
        true = np.array(truth[row.id])
        guesses = {"aligned": [(g.start, g.end) for g in recognizer.align(row.clip, row.glosses)]}
        whole = (0, len(frames) / recognizer.card.preprocessing.fps)
        for name, span in (
            ("even_over_clip", whole),
            ("even_over_true_span", (true[0, 0], true[-1, 1])),
        ):
            edges = np.linspace(*span, len(true) + 1)
            guesses[name] = np.c_[edges[:-1], edges[1:]]
        for name, guess in guesses.items():
            errors[name] += np.abs(guess - true).ravel().tolist()
    return {name: np.mean(values) for name, values in errors.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("model")
    parser.add_argument("manifest")
    parser.add_argument("--times", help="a CSV of id,start,end with a row for each gloss")
    args = parser.parse_args()
    recognizer, rows, rng = (
        Recognizer(args.model),
        read_manifest(args.manifest),
        np.random.default_rng(0),
    )
    fps = recognizer.card.preprocessing.fps
    clips = [[frame.load() for frame in resampled_frames(row.clip, fps)] for row in rows]

    def separate(skip_every):
        pairs = zip(rows, clips, strict=True)
        return wer(
            [score_clip(row.glosses, pushed(recognizer, clip, skip_every)) for row, clip in pairs]
        )

    joined = pushed(recognizer, (frame for clip in clips for frame in clip))
    poses = [clip[0] for clip in clips[:: max(1, len(clips) // IDLE_POSES)]]
    result = {
        "wer": separate(0),
        "wer_third_skipped": separate(3),
        "wer_joined": wer([score_clip([g for row in rows for g in row.glosses], joined)]),
        "idle_glosses_per_minute": np.mean(
            [len(pushed(recognizer, held(p, round(60 * fps), rng))) for p in poses]
        ),
    }
    if args.times:
        result |= boundary_errors(recognizer, rows, clips, args.times)
    print(json.dumps({key: round(float(value), 3) for key, value in result.items()}))


if __name__ == "__main__":
    main()
