"""Writing a file so that it appears whole or not at all."""

import os
import shutil
import stat
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from itertools import count
from pathlib import Path
from threading import Semaphore

from sparsecli.core.context import bound
from sparsecli.errors import SparsecliError
from sparsecli.io.locks import lock, remove_if_abandoned
from sparsecli.io.output_file import OutputFile

ABANDONED_SECONDS = 3600
SWEPT_SLOTS = 3  # at least: runs that overlapped leave gaps in the series

_waiting: ContextVar[list[tuple[OutputFile, ExitStack]] | None] = ContextVar("waiting", default=None)
_room_to_wait = Semaphore(128)  # open files, among all the threads


@contextmanager
def atomic_output(path: Path) -> Iterator[OutputFile]:
    """A temporary file beside `path` that replaces it if the block ends well. A link is written through."""
    with ExitStack() as ending:
        yield (file := ending.enter_context(_replacing(path)))
        if (waiting := _waiting.get()) is not None and _room_to_wait.acquire(blocking=False):
            ending.callback(_room_to_wait.release)
            file.check()
            file.start_sync()
            waiting.append((file, ending.pop_all()))


@contextmanager
def outputs_together() -> Iterator[None]:
    """The outputs of this block appear at its end, having shared one wait for the disk."""
    waiting: list[tuple[OutputFile, ExitStack]] = []
    with ExitStack() as endings:
        try:
            with bound(_waiting, waiting):
                yield
        finally:
            for file, ending in waiting:
                endings.callback(ending.close)
                file.sync()


def followed(path: Path) -> Path:
    """Where a link leads, even if no file is there yet."""
    return Path(os.path.realpath(path)) if path.is_symlink() else path


@contextmanager
def _replacing(path: Path) -> Iterator[OutputFile]:
    target = followed(path)
    try:
        with _claim_temporary(target) as file:
            try:
                _copy_mode(target, file, stat.S_IRUSR | stat.S_IWUSR)  # the next run may have to lock it
                yield file
                _publish(file, target)
            except BaseException:
                if file.is_named and not file.is_kept:
                    file.path.unlink()
                file.check()  # a failed write is the cause of whatever followed it
                raise
    except OSError as error:
        raise SparsecliError(f"{path}: cannot be written: {error.strerror or error}") from error


def _publish(file: OutputFile, target: Path) -> None:
    _copy_mode(target, file)
    file.sync()
    file.check()
    if file.is_named:
        file.path.replace(target)
        return
    with _replacing(target) as copy:  # where there are no locks, another run took it for abandoned
        file.seek(0)
        shutil.copyfileobj(file, copy)


def _copy_mode(target: Path, file: OutputFile, added: int = 0) -> None:
    with suppress(FileNotFoundError, PermissionError):  # some file systems have no modes
        os.fchmod(file.fileno(), stat.S_IMODE(target.stat().st_mode) | added)


def _claim_temporary(target: Path) -> OutputFile:
    """Create and lock the first free one of a series of names, so that killed runs leave no pile."""
    stem = target.with_name(f".sparsecli-{zlib.crc32(os.fsencode(target.name)):08x}")
    for slot in count():
        if os.access(temporary := f"{stem}-{slot}.tmp", os.F_OK):
            remove_if_abandoned(Path(temporary), ABANDONED_SECONDS)
        elif slot >= SWEPT_SLOTS - 1:
            break
    slots = count()
    while True:
        with suppress(FileExistsError):
            file = OutputFile(stem.with_name(f"{stem.name}-{next(slots)}.tmp"))
            if lock(file.fileno()) is not False and file.is_named:
                return file
            file.close()
