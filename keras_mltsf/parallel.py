"""Work on all cores. Threads will do, as decoding and LiteRT leave Python's lock."""

import os
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from keras_mltsf.errors import InputError
from keras_mltsf.progress import with_progress

T = TypeVar("T")
R = TypeVar("R")


def cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_all_cores(work: Callable[[T], R], items: Sequence[T], description: str = "") -> list[R]:
    return list(as_they_come(work, items, description))


def as_they_come(
    work: Callable[[T], R], items: Sequence[T], description: str = ""
) -> Generator[R, None, None]:
    """The results in the items' order, each as soon as it is there."""
    pool = ThreadPoolExecutor(min(cores(), 16))
    try:
        yield from with_progress(pool.map(work, items), description, len(items))
    finally:
        pool.shutdown(cancel_futures=True)


def or_its_error(work: Callable[[T], R]) -> Callable[[T], R | InputError]:
    """So that one bad item does not stop the others."""

    def attempt(item: T) -> R | InputError:
        try:
            return work(item)
        except InputError as error:
            return error

    return attempt
