"""Writing a file so that it appears whole or not at all."""

import fcntl
import io
import os
import stat
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from sparsecli.errors import SparsecliError

ABANDONED_SECONDS = 24 * 3600


class OutputFile(io.FileIO):
    """A file that remembers its first failed write and reports success.

    HDF5 crashes the process when a write fails under it, so the failure is raised later, by `check`.
    """

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        view = memoryview(data)
        if view.nbytes and self.failure is None:
            rest = view.cast("B")
            with self._remembering():
                while rest:
                    rest = rest[super().write(rest) :]
        return view.nbytes

    def truncate(self, size: int | None = None) -> int:
        with self._remembering():
            return super().truncate(size)
        return size or 0

    def check(self) -> None:
        if self.failure is not None:
            raise self.failure

    @contextmanager
    def _remembering(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.failure = self.failure or error


@contextmanager
def atomic_output(path: Path) -> Iterator[OutputFile]:
    """A temporary file beside `path` that replaces it if the block ends well. A link is written through."""
    target = Path(os.path.realpath(path))
    try:
        with _claim_temporary(target) as file:
            try:
                if target.exists():
                    with suppress(PermissionError):  # some file systems have no modes
                        os.fchmod(file.fileno(), stat.S_IMODE(target.stat().st_mode))
                yield file
                file.check()
                os.fsync(file.fileno())
                Path(file.name).replace(target)
            except BaseException:
                Path(file.name).unlink(missing_ok=True)
                file.check()  # a failed write is the cause of whatever followed it
                raise
    except OSError as error:
        raise SparsecliError(f"{path}: cannot be written: {error.strerror or error}") from error


def _claim_temporary(target: Path) -> OutputFile:
    """Create and lock the first free one of a series of names, so that killed runs leave no pile."""
    stem = f".sparsecli-{zlib.crc32(os.fsencode(target.name)):08x}"
    slots = count()
    while True:
        name = target.with_name(f"{stem}-{next(slots)}.tmp")
        _remove_if_abandoned(name)
        with suppress(FileExistsError):
            file = OutputFile(str(name), "x+")
            if _lock(file.fileno()) is not False and _still_named(file.fileno(), name):
                return file
            file.close()


def _remove_if_abandoned(name: Path) -> None:
    with suppress(OSError):
        descriptor = os.open(name, os.O_RDWR | os.O_NOFOLLOW)
        try:
            locked = _lock(descriptor)
            old = time.time() - os.fstat(descriptor).st_mtime > ABANDONED_SECONDS
            if (locked or (locked is None and old)) and _still_named(descriptor, name):
                name.unlink()
        finally:
            os.close(descriptor)


def _lock(descriptor: int) -> bool | None:
    """Whether the lock was had; None on storage that has no locks."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        return None
    return True


def _still_named(descriptor: int, name: Path) -> bool:
    return name.exists() and os.path.samestat(os.fstat(descriptor), name.stat())
