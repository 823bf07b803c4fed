"""Bringing timestamped frames to a fixed rate."""

import math
from typing import Generic, TypeVar

from keras_mltsf.errors import InputError

MAX_GAP_SECONDS = 600

T = TypeVar("T")


class Resampler(Generic[T]):
    """Tick n shows the last frame that came before `origin + (n + 1/2) / fps`.

    Args:
        origin: the time of tick 0. By default, that of the first frame.
    """

    def __init__(self, fps: float, origin: float | None = None) -> None:
        self.fps, self.origin = fps, origin
        self._ticks = 0
        self._time = -math.inf
        self._held: list[T] = []

    def push(self, time: float, frame: T) -> list[T]:
        """Takes a frame, and returns what the ticks before it show."""
        if not math.isfinite(time) or time < self._time:
            raise InputError(f"frame times must not go back, but {time:g} follows {self._time:g}")
        if self._held and time - self._time > MAX_GAP_SECONDS:
            raise InputError(
                f"a gap of {time - self._time:g} s between two frames is over the limit of "
                f"{MAX_GAP_SECONDS} s"
            )
        if self.origin is None:
            self.origin = time
        shown = self._until(time) if self._held else []
        self._time, self._held = time, [frame]
        return shown

    def finish(self, end: float | None = None) -> list[T]:
        """What the remaining ticks show. By default the last frame lasts one tick."""
        if not self._held:
            return []
        shown = self._until(self._time + 1 / self.fps if end is None else end)
        return shown if self._ticks else self._held

    def _until(self, time: float) -> list[T]:
        assert self.origin is not None
        # The margin settles frames that fall exactly between two ticks, as at 50 fps.
        ticks = math.floor((time - self.origin) * self.fps + 0.5 + 1e-6)
        count = max(0, ticks - self._ticks)
        self._ticks += count
        return self._held * count
