"""The temporary file that an output is written to."""

import io
import os
import sys
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Any

from sparsecli.io.locks import still_named

SYNC_BYTES = 1 << 24
CACHED_BYTES = 1 << 27  # the rest of a large output would only push the input out of the system's cache


class OutputFile(io.FileIO):
    """A new file that goes to the disk as it grows. It remembers its first failure and reports success.

    HDF5 crashes the process when a write fails under it, so the failure is raised later, by `check`.
    """

    failure: OSError | None = None
    is_kept = False
    _unsynced = 0  # bytes
    _syncing: Thread | None = None

    def __init__(self, path: Path) -> None:
        super().__init__(str(path), "x+")
        self.path = path

    @property
    def is_named(self) -> bool:
        """If not, its name may by now be another run's unfinished file."""
        return still_named(self.fileno(), self.path)

    def keep_as(self, path: Path) -> None:
        """Give it a name under which it outlasts a failure."""
        if self.is_named:
            self.path, self.is_kept = self.path.replace(path), True

    def write(self, data: Any) -> int:
        view = memoryview(data)
        if view.nbytes and self.failure is None:
            rest = view.cast("B")
            try:
                while rest:
                    rest = rest[super().write(rest) :]
            except OSError as error:
                self.failure = error
        if self._unsynced >= SYNC_BYTES and not (self._syncing and self._syncing.is_alive()):
            self._unsynced, self._syncing = 0, Thread(target=self._sync_and_forget)
            self._syncing.start()
        self._unsynced += view.nbytes
        return view.nbytes

    def truncate(self, size: int | None = None) -> int:
        self._unsynced += 1
        self._attempt(super().truncate, size)
        return size or 0

    def start_sync(self) -> None:
        self._forget(0)

    def sync(self) -> None:
        """Wait until all is on the disk."""
        if self._unsynced:
            self._unsynced = 0
            self._attempt(os.fsync, self.fileno())
        if self._syncing:
            self._syncing.join()

    def check(self) -> None:
        if self.failure is not None:
            raise self.failure

    def close(self) -> None:
        if self._syncing:
            self._syncing.join()
        super().close()

    def _sync_and_forget(self) -> None:
        self._attempt(os.fsync, self.fileno())
        self._forget(CACHED_BYTES)

    def _forget(self, start: int) -> None:
        """Linux drops from its cache the pages that are on the disk, and starts writing the others."""
        if sys.platform == "linux":
            with suppress(OSError):  # it is only advice
                os.posix_fadvise(self.fileno(), start, 0, os.POSIX_FADV_DONTNEED)

    def _attempt(self, call: Any, *arguments: Any) -> None:
        try:
            call(*arguments)
        except OSError as error:
            self.failure = self.failure or error
