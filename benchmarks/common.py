"""Timing, and the generated inputs of the speed benchmarks."""

import statistics
import time

import cv2
import numpy as np


def seconds(work, repeats=5, warm_up=1):
    """The median time of some work."""
    times = []
    for _ in range(warm_up + repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times[warm_up:])


def camera_like(count, height, width):
    """A drifting smooth scene with sensor noise, which compresses about as real frames do."""
    rng = np.random.default_rng(0)
    coarse = rng.integers(30, 226, (12, 12, 3), dtype="uint8")
    scene = cv2.resize(coarse, (width + 64, height), interpolation=cv2.INTER_CUBIC)
    noise = rng.integers(0, 6, (7, height, width, 3), dtype="uint8")
    for number in range(count):
        left = abs(number % 128 - 64)
        yield cv2.add(scene[:, left : left + width], noise[number % 7])


def phoenix_like(folder, clips):
    """A manifest of PNG frames at 256 px, with clip lengths spread as PHOENIX-2014's are."""
    rng = np.random.default_rng(0)
    (folder / "frames").mkdir()
    for number, frame in enumerate(camera_like(300, 256, 256)):
        cv2.imwrite(folder / "frames" / f"{number}.png", frame)
    lines = ["id,path,glosses,start,end"]
    for number, length in enumerate(rng.normal(140, 43, clips).clip(27, 299).astype(int)):
        start, label = (
            rng.integers(300 - length),
            " ".join(map(str, rng.integers(1295, size=length // 12))),
        )
        lines.append(f"{number},frames,{label},{start / 25},{(start + length) / 25}")
    (folder / "train.csv").write_text("\n".join(lines))
    return folder / "train.csv"
