"""Keeping freed memory for the next training step."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -4, -8  # from glibc's malloc.h


def keep_freed_memory() -> None:
    """Stops glibc from returning each step's tensors to the system, for the rest of the process.

    Faulting their pages in again takes up to a third of a CPU's training time. It does most when
    called before the backend has started its threads, and nothing with another C library.
    """
    if platform.libc_ver()[0] == "glibc":
        for option, value in ((_TRIM_THRESHOLD, 2**31 - 1), (_MMAP_MAX, 0), (_ARENA_MAX, 1)):
            ctypes.CDLL(None).mallopt(option, value)
