"""Writing a file so that it appears whole or not at all."""

import io
import os
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from sparsecli.errors import SparsecliError
from sparsecli.io.locks import lock, remove_if_abandoned, still_named

ABANDONED_SECONDS = 3600
SWEPT_SLOTS = 3  # at least: runs that overlapped leave gaps in the series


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
        name = Path(file.name)
        try:
            _copy_mode(target, file, stat.S_IRUSR | stat.S_IWUSR)  # the next run may have to lock it
            yield file
            file.check()
            _copy_mode(target, file)
            os.fsync(file.fileno())
            if not still_named(file.fileno(), name):  # the name may now be another run's unfinished file
                raise OSError("its temporary file was removed; run again")
            name.replace(target)
        except BaseException:
            if still_named(file.fileno(), name):
                name.unlink()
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
            file = OutputFile(str(name := next(free)), "x+")
            if lock(file.fileno()) is not False and still_named(file.fileno(), name):
                return file
            file.close()
