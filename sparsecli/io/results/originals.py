"""Keeping `decode` from replacing the very files that were coded with their approximations."""

import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.result import Result
from sparsecli.errors import UsageError

CHECKED_BYTES = 1 << 24
EXACT = 1e-5  # a relative error of rounding alone: such a copy loses nothing, and may equal its original


def checksums(paths: Sequence[Path]) -> Array:
    return np.array([_checksum(path) for path in paths], np.uint32)


def spare_originals(result: Result, paths: Sequence[Path]) -> None:
    """For the files of a folder, whose names come from the result and not from the user."""
    if "checksums" not in result or result.summary.get("relative_error", 0) < EXACT:
        return
    for path, checksum in zip(paths, result["checksums"], strict=False):
        if path.is_file() and _checksum(path) == checksum:
            raise UsageError(
                f"{path}: is the original that {result.name} was made from; choose another folder"
            )


def _checksum(path: Path) -> int:
    with path.open("rb") as file:
        return zlib.crc32(file.read(min(CHECKED_BYTES, path.stat().st_size)))
