"""What a file holds, and which of it the user means."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sparsecli.core.source import Source
from sparsecli.errors import InputError
from sparsecli.io.matrices.text import is_text, printable

MOST_LISTED = 12
PANDAS_BLOCK = re.compile(r".*/block\d+_values")


class MatrixEntry(NamedTuple):
    """An array in a file. The shape is the one that its own program shows; text has dtype object."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    is_sparse: bool

    def __str__(self) -> str:
        return f"{printable(self.name)} ({'x'.join(map(str, self.shape)) or 'scalar'})"

    def within(self, path: Path) -> str:
        """What an error message calls it."""
        return f"{path}:/{printable(self.name)}"


@dataclass
class Contents:
    path: Path
    open: Callable[[MatrixEntry, bool], Source]  # given an entry, and whether signals are its columns
    entries: list[MatrixEntry] = field(default_factory=list)
    main: str | None = None  # the matrix that the format itself puts first
    names: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)  # of rows, of columns
    loaded_names: dict[str, list[str]] = field(default_factory=dict)  # by entry
    broken_links: dict[str, InputError] = field(default_factory=dict)

    def find(self, name: str | None) -> MatrixEntry | None:
        for link, error in self.broken_links.items():
            if f"{name}/".startswith(f"{link}/"):
                raise error
        return next((entry for entry in self.entries if entry.name == name), None)

    def named(self, name: str, option: str) -> MatrixEntry:
        if entry := self.find(name.strip("/")):
            return entry
        held = _listed(sorted(self.entries, key=_standing, reverse=True)) or "no array"
        raise InputError(f"{self.path}: has no array {name!r}; it holds {held}; correct {option}")

    def choose(self, prefer: str) -> MatrixEntry:
        if entry := self.find(prefer) or self.find(self.main):
            return entry
        for error in self.broken_links.values():
            raise error  # the missing one may be the matrix that is meant
        if not self.entries:
            raise InputError(f"{self.path}: holds no matrix; save the numbers as an array of their own")
        best = max(map(_standing, self.entries))
        rivals = [entry for entry in self.entries if _standing(entry) == best]
        if len(rivals) > 1:
            remedy = (
                "name the dictionary 'atoms', or save it alone"
                if prefer == "atoms"
                else "--dataset picks one"
            )
            raise InputError(f"{self.path}: holds several matrices: {_listed(rivals)}; {remedy}")
        blocks = [
            each for each in self.entries if PANDAS_BLOCK.fullmatch(each.name) and not is_text(each.dtype)
        ]
        if rivals[0] in blocks and len(blocks) > 1:
            raise InputError(
                f"{self.path}: pandas split its columns by type into {_listed(blocks)}; "
                "save them as one type, with .astype(float)"
            )
        return rivals[0]


def _standing(entry: MatrixEntry) -> int:
    """Matrices come before vectors, vectors before scalars and MATLAB's [], and those before text."""
    if is_text(entry.dtype):
        return -1
    return min(2, sum(length != 1 for length in entry.shape)) if any(entry.shape) else 0


def _listed(entries: Iterable[MatrixEntry]) -> str:
    names = [str(entry) for entry in entries]
    rest = len(names) - MOST_LISTED
    return ", ".join(names[:MOST_LISTED]) + (f" and {rest} more" if rest > 0 else "")
