"""The hidden folder beside an output in which a job keeps its progress.

Each file in it is named after a fingerprint of the job, so no other job can take it for its own.
"""

import hashlib
import json
import os
import stat
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from math import inf
from pathlib import Path
from time import monotonic
from typing import Any

from sparsecli.core.build import blas_kinds, current_build
from sparsecli.core.observer import is_stopping
from sparsecli.errors import warn
from sparsecli.io.locks import remove_if_abandoned
from sparsecli.io.matrices.hdf5_links import files_behind

WORK_PER_SAVING = 20  # however slow the storage, saving takes about 5% of the time at most


class Checkpoint:
    """Touches nothing until the first `interval` of seconds has passed. With none, it keeps nothing."""

    def __init__(
        self,
        output: Path,
        inputs: Sequence[Path] = (),
        options: Mapping[str, Any] | None = None,
        interval: float = 0,
    ) -> None:
        self.output, target = output, Path(os.path.realpath(output))
        tag = f"{target.name[:48]}-{zlib.crc32(os.fsencode(target.name)):08x}"
        self.folder = target.with_name(f".{tag}.checkpoint")
        self.has_saved = self.has_resumed = False
        self._inputs, self._options, self._interval = inputs, options, interval
        self._stamps = list(map(_stamp, inputs)) if interval else []  # now, before they are read
        self._saved_at, self._cost = monotonic(), 0.0
        if interval and self._is_foreign():
            warn(f"{self.folder}: is not this user's folder, so no progress is saved; remove it")
            self._interval = 0

    @property
    def is_on(self) -> bool:
        return bool(self._interval)

    @cached_property
    def fingerprint(self) -> str:
        behind = sorted({file for path in self._inputs for file in files_behind(path)})
        job = [current_build(), blas_kinds(), self._options, self._stamps, list(map(_stamp, behind))]
        return hashlib.sha256(json.dumps(job, sort_keys=True, default=str).encode()).hexdigest()[:32]

    def find(self, name: str) -> Path | None:
        """The file of this name, if an earlier run of the same job left one."""
        return next((path for path in self.find_all(name) if path == self._path(name)), None)

    def find_all(self, ending: str) -> list[Path]:
        if not (self.is_on and self.folder.exists()):
            return []
        return list(self.folder.glob(f"{self.fingerprint}*{ending}"))

    def place(self, name: str) -> Path:
        """Where to save the file of this name. What other jobs left is removed."""
        self.folder.mkdir(mode=0o700, exist_ok=True)
        self.discard(*(path for path in self.folder.iterdir() if not path.name.startswith(self.fingerprint)))
        return self._path(name)

    def is_due(self, is_last_chance: bool = False) -> bool:
        """Once a job has proved long, a last chance does not wait for the interval."""
        is_long = self.has_saved or self.has_resumed
        wait = max(0 if is_last_chance and is_long else self._interval, WORK_PER_SAVING * self._cost)
        return self.is_on and (is_stopping() or monotonic() - self._saved_at >= wait)

    @contextmanager
    def saving(self) -> Iterator[None]:
        started = monotonic()
        try:
            yield
            self.has_saved = True
        finally:
            self._saved_at = monotonic()
            self._cost = self._saved_at - started

    def discard(self, *paths: Path) -> None:
        """A file that a live run holds stays."""
        for path in paths:
            remove_if_abandoned(path, -inf)

    def remove(self) -> None:
        with suppress(OSError):
            if not self._is_foreign():
                self.discard(*self.folder.iterdir())
                self.folder.rmdir()

    def _path(self, name: str) -> Path:
        return self.folder / f"{self.fingerprint}.{name}"

    def _is_foreign(self) -> bool:
        """Some storage gives all files one owner, and then the folder around it has that owner too."""
        try:
            status = self.folder.lstat()
        except FileNotFoundError:
            return False
        owners = (os.geteuid(), self.folder.parent.stat().st_uid)
        return not stat.S_ISDIR(status.st_mode) or status.st_uid not in owners


def _stamp(path: Path) -> list[Any]:
    """The time of the last change cannot be set back, as that of the last modification can."""
    try:
        status = path.stat()
    except OSError:
        return []
    return [path.absolute(), status.st_size, status.st_mtime_ns, status.st_ctime_ns]
