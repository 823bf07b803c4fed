"""Times `align`, spans and a language model at a usual size and at many times that, under a cap.

python benchmarks/growth.py
"""

import itertools
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from keras_mltsf.data import Clip
from keras_mltsf.data.reading import resampled_frames
from keras_mltsf.data.writing import write_video

STORED = Path(__file__).parents[1] / "tests" / "fixtures" / "v1"
BUILD, LABEL = STORED / "int8", "FIST-CIRCLE OPEN-RISE OPEN-RISE OPEN-SWEEP"
CAP_BYTES = 2_500_000_000
FRAMES = [cv2.resize(f.load(), (40, 40)) for f in resampled_frames(Clip(STORED / "clip.mp4"), 25)]


def measure(name, *args):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (CAP_BYTES, CAP_BYTES))

    start = time.perf_counter()
    command = [sys.executable, "-m", "keras_mltsf", *map(str, args), "--threads", "1"]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, preexec_fn=cap)
    _, status, usage = os.wait4(process.pid, 0)
    cells = [name, f"{time.perf_counter() - start:.1f}", f"{usage.ru_maxrss / 1000:.0f}"]
    print(f"| {' | '.join(cells)} |{' failed' if status else ''}", flush=True)


def spans(folder, name, path, count):
    length = len(FRAMES) / 25
    rows = [f"{n},{path},{LABEL},{n * length},{(n + 1) * length},25" for n in range(count)]
    (folder / "m.csv").write_text("\n".join(["id,path,glosses,start,end,fps", *rows]))
    measure(f"`evaluate`, {count} spans of {name}", "evaluate", BUILD, folder / "m.csv")


def main(folder):
    print("| | Seconds | Peak MB |\n|---|---|---|")
    for minutes in (6, 60):
        repeats = minutes * 60 * 25 // len(FRAMES)
        write_video(folder / "v.mp4", FRAMES * repeats)
        (folder / "m.csv").write_text(f"id,path,glosses\na,v.mp4,{' '.join([LABEL] * repeats)}")
        measure(f"`align`, {minutes} minutes", "align", BUILD, folder / "m.csv")
    for count in (16, 160):
        spans(folder, "a video with an `fps` column", "v.mp4", count)
    for count in (16, 160):
        (frames := folder / str(count)).mkdir()
        for number, frame in enumerate(FRAMES * count):
            cv2.imwrite(frames / f"{number}.png", frame[..., ::-1])
        spans(folder, "a frame folder", frames, count)
    words = [*sorted(set(LABEL.split())), *(f"W{number}" for number in range(130))]
    for count in (200_000, 2_000_000):
        grams = itertools.islice(itertools.product(words, repeat=3), count)
        with (folder / "lm.arpa").open("w") as file:
            file.writelines(["\\1-grams:\n", *(f"-2 {word}\n" for word in words), "\\3-grams:\n"])
            file.writelines(f"{-np.random.random():.5f} {' '.join(gram)}\n" for gram in grams)
            file.write("\\end\\\n")
        name = f"`transcribe --lm`, {(folder / 'lm.arpa').stat().st_size / 1e6:.0f} MB of ARPA"
        measure(name, "transcribe", BUILD, STORED / "clip.mp4", "--lm", folder / "lm.arpa")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
