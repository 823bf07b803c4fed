"""Progress bars, on standard error and only in a terminal."""

import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def with_progress(items: Iterable[T], description: str, total: int) -> Iterator[T]:
    """Yields the items. An empty description draws no bar."""
    if not (description and sys.stderr.isatty()):
        yield from items
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    # Results that go to a file or a pipe must not be drawn above the bar instead.
    console, shared = Console(stderr=True), sys.stdout.isatty()
    with Progress(console=console, transient=True, redirect_stdout=shared) as progress:
        yield from progress.track(items, total, description=escape(description))
