"""Work on all cores. Threads will do, as decoding and LiteRT leave Python's lock."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from keras_mltsf.progress import with_progress

T = TypeVar("T")
R = TypeVar("R")


def cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_all_cores(work: Callable[[T], R], items: Sequence[T], description: str = "") -> list[R]:
    pool = ThreadPoolExecutor(min(cores(), 16))
    try:
        return list(with_progress(pool.map(work, items), description, len(items)))
    finally:
        pool.shutdown(cancel_futures=True)
