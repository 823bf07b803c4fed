"""Timing a network the way a phone runs it: one frame at a time."""

import itertools
import time

import numpy as np

from keras_mltsf.runtime.stream import Network, Stream

MIN_STEPS = 12


def measure(network: Network, seconds: float = 2.0) -> dict[str, float]:
    """Frames a second, and the time that pushing one frame takes, on random frames.

    Every `stride`-th frame also runs the sequence step, so the 99th percentile includes one.
    """
    preprocessing, stride = network.card.preprocessing, network.card.stride
    shape = (7, 1, *preprocessing.frame_shape)
    frames = itertools.cycle(
        np.random.default_rng(0).integers(0, 256, shape).astype(preprocessing.dtype)
    )
    stream = Stream(network)
    for _ in range(2 * stride):
        stream.push(next(frames))
    latencies: list[float] = []
    deadline = time.perf_counter() + seconds
    while (
        len(latencies) < MIN_STEPS * stride
        or len(latencies) % stride
        or time.perf_counter() < deadline
    ):
        start = time.perf_counter()
        stream.push(next(frames))
        latencies.append(time.perf_counter() - start)
    median, worst = np.percentile(latencies, [50, 99]) * 1000
    return {
        "fps": round(len(latencies) / sum(latencies), 1),
        "latency_ms_p50": round(float(median), 3),
        "latency_ms_p99": round(float(worst), 3),
    }
