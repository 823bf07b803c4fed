"""Progress on standard error: a bar in a terminal, and otherwise a line now and then."""

import sys
import time
from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import TypeVar

T = TypeVar("T")

QUIET_SECONDS, LONGEST_QUIET_SECONDS = 5.0, 60.0


def with_progress(items: Iterable[T], description: str, total: int) -> Iterator[T]:
    """Yields the items. An empty description shows nothing."""
    if not description:
        return iter(items)
    return (_with_a_bar if sys.stderr.isatty() else _with_lines)(items, description, total)


def _with_lines(items: Iterable[T], description: str, total: int) -> Iterator[T]:
    start, due = time.monotonic(), QUIET_SECONDS
    for done, item in enumerate(items, 1):
        yield item
        spent = time.monotonic() - start
        if spent >= due and done < total:
            left = timedelta(seconds=round(spent / done * (total - done)))
            print(f"{description}: {done} of {total}, {left} left", file=sys.stderr, flush=True)
            due = spent + min(spent, LONGEST_QUIET_SECONDS)


def _with_a_bar(items: Iterable[T], description: str, total: int) -> Iterator[T]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    # Results that go to a file or a pipe must not be drawn above the bar instead.
    console, shared = Console(stderr=True), sys.stdout.isatty()
    with Progress(console=console, transient=True, redirect_stdout=shared) as progress:
        yield from progress.track(items, total, description=escape(description))
