"""Compares the tracker with MediaPipe Holistic: frames a CPU second, and raised hands found.

The baseline is a script that takes `OUT CLIP...`, writes `OUT/NAME.npy` in our layout at 15 fps,
and ends by printing "N frames, R a CPU second". It needs an environment of its own.

    python benchmarks/tracking.py TEST.csv --python mediapipe/bin/python --baseline holistic.py
"""

import argparse
import re
import subprocess
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from keras_mltsf.data import read_manifest, tracked
from keras_mltsf.data.reading import resampled_frames
from keras_mltsf.tracking.layout import SHOULDERS, WRISTS, hands_of


def track(clips):
    """Each clip's landmarks, and the frames a CPU second without decoding."""
    cv2.setNumThreads(1)  # as in the `mltsf` command
    found, spent = [], 0.0
    for clip in clips:
        frames = [frame.load() for frame in resampled_frames(clip, 15)]
        start = time.process_time()
        found.append(np.array(list(map(tracked.new_tracker(None), frames))))
        spent += time.process_time() - start
    return found, sum(map(len, found)) / spent


def raised(points):
    """(frames, 2): whether each wrist is less than a shoulder width below the shoulders."""
    width = np.linalg.norm(np.diff(points[:, SHOULDERS, :2], axis=1), axis=-1)
    return points[:, WRISTS, 1] - points[:, SHOULDERS, 1].mean(1, keepdims=True) < width


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("manifest")
    parser.add_argument("--python", required=True)
    parser.add_argument("--baseline", required=True)
    args = parser.parse_args()
    clips = [row.clip for row in read_manifest(args.manifest)]
    with tempfile.TemporaryDirectory() as scratch:
        command = [args.python, args.baseline, scratch, *(clip.path for clip in clips)]
        said = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        theirs = [np.load(Path(scratch, f"{clip.path.stem}.npy")) for clip in clips]
    their_rate = float(re.findall(r"([\d.]+) a CPU second", said)[-1])
    ours, our_rate = track(clips)

    pairs = [np.stack([a[: len(b)], b[: len(a)]]) for a, b in zip(ours, theirs, strict=True)]
    ours, theirs = np.concatenate(pairs, 1)
    up = raised(theirs)
    print(f"{len(up)} frames, {up.sum()} raised hands by Holistic's body")
    for name, points, rate in (("Ours", ours, our_rate), ("Holistic", theirs, their_rate)):
        share = 100 * np.isfinite(hands_of(points)[:, :, 0, 0])[up].mean()
        print(
            f"{name}: {rate:.1f} frames a CPU second ({rate / their_rate:.2f}x), {share:.1f}% found"
        )


if __name__ == "__main__":
    main()
