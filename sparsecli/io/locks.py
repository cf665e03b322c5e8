"""Telling the files of a live run from those that a killed one left, on storage with or without locks."""

import fcntl
import os
import time
from contextlib import suppress
from pathlib import Path


def lock(descriptor: int) -> bool | None:
    """Whether the lock was had; None on storage that has no locks."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        return None
    return True


def still_named(descriptor: int, name: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), name.stat())
    except FileNotFoundError:
        return False


def remove_if_abandoned(name: Path, idle_seconds: float) -> None:
    """Where there are no locks, a file is abandoned once it has not been written for `idle_seconds`."""
    with suppress(OSError):
        descriptor = os.open(name, os.O_RDWR | os.O_NOFOLLOW)
        try:
            locked = lock(descriptor)
            is_idle = time.time() - os.fstat(descriptor).st_mtime > idle_seconds
            if (locked or (locked is None and is_idle)) and still_named(descriptor, name):
                name.unlink()
        finally:
            os.close(descriptor)
