"""Writing a file so that it appears whole or not at all."""

import io
import os
import shutil
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from threading import Thread
from typing import Any

from sparsecli.errors import SparsecliError
from sparsecli.io.locks import lock, remove_if_abandoned, still_named

ABANDONED_SECONDS = 3600
SYNC_BYTES = 1 << 24  # so much is sent to the disk while the work goes on, and not left for the end
SWEPT_SLOTS = 3  # at least: runs that overlapped leave gaps in the series


class OutputFile(io.FileIO):
    """A temporary file that remembers its first failed write and reports success.

    HDF5 crashes the process when a write fails under it, so the failure is raised later, by `check`.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.is_kept = path, False
        self.failure: OSError | None = None
        self._unsynced, self._syncing = 0, Thread()
        super().__init__(path, "x+")

    def write(self, data: Any) -> int:
        view = memoryview(data)
        if view.nbytes and self.failure is None:
            rest = view.cast("B")
            with self._remembering():
                while rest:
                    rest = rest[super().write(rest) :]
        self._unsynced += view.nbytes
        if self._unsynced >= SYNC_BYTES and not self._syncing.is_alive():
            self._unsynced, self._syncing = 0, Thread(target=self._sync)
            self._syncing.start()
        return view.nbytes

    def truncate(self, size: int | None = None) -> int:
        with self._remembering():
            return super().truncate(size)
        return size or 0

    def check(self) -> None:
        if self.failure is not None:
            raise self.failure

    def sync(self) -> None:
        self._sync()
        self._await_syncing()
        self.check()

    def keep_as(self, path: Path) -> None:
        """Give it a name under which it outlasts a failure."""
        if self.is_named:
            self.path, self.is_kept = self.path.replace(path), True

    @property
    def is_named(self) -> bool:
        """If not, the name may by now be another run's unfinished file."""
        return still_named(self.fileno(), self.path)

    def close(self) -> None:
        self._await_syncing()
        super().close()

    def _sync(self) -> None:
        with self._remembering():
            os.fsync(self.fileno())

    def _await_syncing(self) -> None:
        if self._syncing.is_alive():
            self._syncing.join()

    @contextmanager
    def _remembering(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.failure = self.failure or error


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Blame `path` for a failure of the storage."""
    try:
        yield
    except OSError as error:
        raise SparsecliError(f"{path}: cannot be written: {error.strerror or error}") from error


@contextmanager
def atomic_output(path: Path) -> Iterator[OutputFile]:
    """A temporary file beside `path` that replaces it if the block ends well. A link is written through."""
    target = Path(os.path.realpath(path))
    with writing(path), _claim_temporary(target) as file:
        try:
            _copy_mode(target, file, stat.S_IRUSR | stat.S_IWUSR)  # the next run may have to lock it
            yield file
            file.check()
            _copy_mode(target, file)
            file.sync()
            if file.is_named:
                file.path.replace(target)
            else:  # where there are no locks, another run may take it for abandoned
                with atomic_output(path) as copy:
                    file.seek(0)
                    shutil.copyfileobj(file, copy)
        except BaseException:
            if file.is_named and not file.is_kept:
                file.path.unlink()
            file.check()  # a failed write is the cause of whatever followed it
            raise


def _copy_mode(target: Path, file: OutputFile, added: int = 0) -> None:
    with suppress(FileNotFoundError, PermissionError):  # some file systems have no modes
        os.fchmod(file.fileno(), stat.S_IMODE(target.stat().st_mode) | added)


def _claim_temporary(target: Path) -> OutputFile:
    """Create and lock the first free one of a series of names, so that killed runs leave no pile."""
    stem = f".sparsecli-{zlib.crc32(os.fsencode(target.name)):08x}"

    def names() -> Iterator[Path]:
        return (target.with_name(f"{stem}-{slot}.tmp") for slot in count())

    for slot, name in enumerate(names()):
        if slot >= SWEPT_SLOTS and not name.exists():
            break
        remove_if_abandoned(name, ABANDONED_SECONDS)
    free = names()
    while True:
        with suppress(FileExistsError):
            file = OutputFile(next(free))
            if lock(file.fileno()) is not False and file.is_named:
                return file
            file.close()
