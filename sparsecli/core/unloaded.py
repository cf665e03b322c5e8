"""A matrix that stays where it is stored."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from sparsecli.core.arrays import Matrix
from sparsecli.core.signals import Signals
from sparsecli.core.source import ArraySource, Source
from sparsecli.settings.signals import Preparing


@dataclass(frozen=True)
class Unloaded:
    """Among the arrays of a result it is copied to a file in blocks, and loaded only if it is asked for."""

    rows: Signals
    open_columns: Callable[[], Source]  # the transpose

    @classmethod
    def of(cls, source: Source, open_columns: Callable[[], Source] | None = None) -> Self:
        """Without `open_columns`, the transpose is made in memory."""
        return cls(Signals(source, Preparing()), open_columns or partial(_transposed, source))

    def in_precision(self, dtype: str) -> Self:
        return replace(self, rows=Signals(self.rows.source, Preparing(dtype=dtype)))

    def columns(self) -> Signals:
        return Signals(self.open_columns(), Preparing(dtype=self.rows.dtype.name))

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.count, self.rows.width

    def __len__(self) -> int:
        return self.rows.count

    def __call__(self) -> Matrix:
        return self.rows.read(0, self.rows.count)


def _transposed(source: Source) -> Source:
    return ArraySource(source.read(0, source.count).T, source.name)
