"""Scores models on clips that are filmed otherwise, and counts glosses where nobody signs.

The changed clips are kept in `--out`, so further models are scored quickly.

    python benchmarks/robustness.py TEST.csv MODEL... --out changed
"""

import argparse
import dataclasses
import itertools
from pathlib import Path

import cv2
import numpy as np
from common import camera_like

from keras_mltsf import Recognizer
from keras_mltsf.data.manifest import Clip, read_manifest
from keras_mltsf.data.reading import resampled_frames
from keras_mltsf.data.writing import write_video
from keras_mltsf.decoding.scoring import wer
from keras_mltsf.files import atomic_file
from keras_mltsf.parallel import on_all_cores
from keras_mltsf.runtime.evaluation import hypotheses, score_rows

FPS, REST_SECONDS = 15, 4


def frames(clip, fps=FPS):
    return (frame.load() for frame in resampled_frames(clip, fps))


def padded(frame, aspect):
    """With black bars, and at most 1,280 px a side."""
    height, width = frame.shape[:2]
    rows, columns = (
        max(0, round(n / 2)) for n in (width / aspect - height, height * aspect - width)
    )
    frame = cv2.copyMakeBorder(frame, rows, rows, columns, columns, cv2.BORDER_CONSTANT)
    scale = min(1, 1280 / max(frame.shape))
    size = [2 * round(side * scale / 2) for side in frame.shape[1::-1]]
    return cv2.resize(frame, size, interpolation=cv2.INTER_AREA)


def with_bystander(clip, other):
    """Another clip's signer, a third smaller, signs beside this one."""
    for frame, second in zip(frames(clip), itertools.cycle(list(frames(other))), strict=False):
        height, width = len(frame) // 3 * 2, len(frame) // 6 * 4
        second = cv2.resize(second, None, fx=height / len(second), fy=height / len(second))
        second = second[:height, max(0, second.shape[1] - width) // 2 :][:, :width]
        side = np.zeros((len(frame), width, 3), np.uint8)
        side[-len(second) :, : second.shape[1]] = second
        yield np.concatenate([frame, side], 1)


def resting(clip):
    """The clip's first frames, before the sign starts, to and fro."""
    first = list(itertools.islice(frames(clip), 3))
    return itertools.islice(itertools.cycle(first + first[1:2]), REST_SECONDS * FPS)


CHANGES = {
    "mirrored": (FPS, lambda clip, _: (cv2.flip(frame, 1) for frame in frames(clip))),
    "portrait": (FPS, lambda clip, _: (padded(frame, 9 / 16) for frame in frames(clip))),
    "landscape": (FPS, lambda clip, _: (padded(frame, 21 / 9) for frame in frames(clip))),
    "10 fps": (10, lambda clip, _: frames(clip, 10)),
    "24 fps": (24, lambda clip, _: frames(clip, 24)),
    "bystander": (FPS, with_bystander),
    "resting": (FPS, lambda clip, _: resting(clip)),
}


def stored(path, make, fps):
    if not path.exists():
        with atomic_file(path) as partial:
            write_video(partial, make(), fps)
    return Clip(path)


def changed_rows(rows, name, out):
    fps, change = CHANGES[name]

    def write(number):
        row, other = rows[number], rows[(number + len(rows) // 2) % len(rows)]
        clip = stored(out / name / f"{number}.mp4", lambda: change(row.clip, other.clip), fps)
        return dataclasses.replace(row, clip=clip)

    return on_all_cores(write, range(len(rows)), name)


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("manifest")
    parser.add_argument("models", nargs="+")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--every", type=int, default=1, help="take only every so many clips")
    args = parser.parse_args()
    rows = read_manifest(args.manifest)[:: args.every]
    sets = {"as filmed": rows} | {name: changed_rows(rows, name, args.out) for name in CHANGES}
    rests = sets.pop("resting")
    empty = stored(args.out / "absent.mp4", lambda: camera_like(60 * FPS, 540, 960), FPS)

    print(f"| Model | {' | '.join(sets)} | resting, a minute | absent, a minute |")
    print("|---" * (len(sets) + 3) + "|")
    for model in args.models:
        recognizer = Recognizer(model)
        cells = [
            wer(score_rows(own, hypotheses(recognizer, own), "plain")) for own in sets.values()
        ]
        cells.append(sum(map(len, hypotheses(recognizer, rests))) * 60 / REST_SECONDS / len(rests))
        cells.append(len(recognizer.transcribe(empty)))
        print(f"| {model} | {' | '.join(f'{cell:.1f}' for cell in cells)} |", flush=True)


if __name__ == "__main__":
    main()
