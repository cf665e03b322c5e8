"""Keeping freed blocks for the next ones, which glibc would hand back to the system and fault in again."""

import ctypes
import platform

TRIM_THRESHOLD, MMAP_THRESHOLD = -1, -3  # as malloc.h numbers them
LARGEST_KEPT = 1 << 25  # where glibc's own thresholds end up in a process that has run for a while


def keep_freed_memory() -> None:
    if platform.libc_ver()[0] == "glibc":
        library = ctypes.CDLL(None)
        library.mallopt(MMAP_THRESHOLD, LARGEST_KEPT)
        library.mallopt(TRIM_THRESHOLD, 2 * LARGEST_KEPT)
