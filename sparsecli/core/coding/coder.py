"""What every coder is, and what it returns."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import lru_cache, partial
from typing import Self

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from sparsecli.core.arrays import Array, Matrix, dense, stack, sum_of_squares
from sparsecli.core.coding.penalty import penalty_value
from sparsecli.core.memory import require_memory
from sparsecli.core.parallel import Span, map_blocks, spans
from sparsecli.core.signals import Block, Signals
from sparsecli.settings.coding import CODERS, LEAST_NORM, Coding

SHARING = 1.5  # somewhat smaller blocks than in a long pass, so that one batch keeps several workers busy


class Status(IntEnum):
    SOLVED = 0
    MISSED_BOUND = 1  # the atoms, or the sparsity allowed, cannot reach --max-error or an exact fit
    UNCONVERGED = 2


@dataclass(frozen=True)
class Coded:
    """The codes of some signals, each with the length of its residual and its `Status`."""

    codes: sparse.csr_array
    residual_norms: Array
    status: Array
    errors: sparse.csr_array | None = None  # signals × features; no part of the residual

    @property
    def squared_error(self) -> float:
        return sum_of_squares(self.residual_norms)

    def columns(self) -> dict[str, Matrix]:
        """By their paths in a result file."""
        columns = {"codes": self.codes, "residual_norms": self.residual_norms, "status": self.status}
        return columns if self.errors is None else {**columns, "errors": self.errors}

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(
            stack([part.codes for part in parts]),
            np.concatenate([part.residual_norms for part in parts]),
            np.concatenate([part.status for part in parts]),
            None if parts[0].errors is None else stack([part.errors for part in parts]),
        )

    def astype(self, dtype: DTypeLike) -> "Coded":
        """Values beyond its range become infinite, for the caller to report."""
        if self.codes.dtype == dtype:
            return self
        with np.errstate(over="ignore"):
            return replace(
                self, codes=self.codes.astype(dtype), residual_norms=self.residual_norms.astype(dtype)
            )

    def replacing(self, rows: Array, better: "Coded") -> "Coded":
        """With the given rows taken from `better`, in this precision."""
        order = np.arange(len(self.status))
        order[rows] = len(order) + np.arange(len(rows))
        both = Coded.joined([self, better.astype(self.codes.dtype)])
        return Coded(both.codes[order], both.residual_norms[order], both.status[order])

    def mended(
        self, retry: Callable[[Array, Array | None], "Coded"], signals: Array, known: Array | None
    ) -> "Coded":
        """With the signals that did not converge coded again."""
        rows = np.flatnonzero(self.status == Status.UNCONVERGED)
        if not rows.size:
            return self
        return self.replacing(rows, retry(signals[rows], None if known is None else known[rows]))


class Coder(ABC):
    """Codes blocks of signals in the precision of its atoms. May be called from several threads."""

    fits_errors = False  # whether it deals with --error-l1 by itself

    def __init__(self, atoms: Array, coding: Coding) -> None:
        self.atoms, self.coding = atoms, coding

    def __reduce__(self) -> tuple[type, tuple[Array, Coding]]:
        return type(self), (self.atoms, self.coding)  # a worker builds its own tables, for its own tier

    @abstractmethod
    def __call__(self, signals: Matrix, known: Array | None = None) -> Coded:
        """Code one block. Entries that `known` marks false hold zero and are left out of the fit."""

    def fitted_to(self, signals: Signals) -> "Coder":
        """The coder for one whole job, after whatever look at its signals this method needs."""
        return self

    @property
    def work(self) -> float:
        """Roughly the multiplications that one signal takes, for sizing blocks."""
        count, width = self.atoms.shape
        steps = min(self.coding.sparsity or 20, count, width)
        return count * (width + steps * (steps + 16)) + 64 * width

    def spans(self, signals: Signals) -> list[Span]:
        """The blocks for a pass over the signals."""
        return signals.spans(self.work)

    def objective(self, coded: Coded) -> float:
        """The sum over the signals of what this coder minimises: ½‖x − aD‖² and any penalties.

        For basis pursuit the fit is a constraint, and only the penalties count.
        """
        misfit = 0 if self.coding.method in LEAST_NORM else coded.squared_error / 2
        return misfit + penalty_value(self.coding, coded.codes, coded.errors)


class ErrorsAsAtoms(Coder):
    """A sparse error term for any coder of least l1 norm: each feature's spike is one more atom."""

    def __init__(self, atoms: Array, coding: Coding) -> None:
        super().__init__(atoms, coding)
        count, width = atoms.shape
        signs = [1, -1] if coding.nonnegative else [1]
        size = 4 * (count + len(signs) * width) * width * atoms.itemsize
        require_memory(size, f"--error-l1: with --method {coding.method} it", "use --l1 and --method cd")
        height = (coding.l1 or 1) / (coding.error_l1 or 1)
        self._spikes = stack(
            [sign * height * sparse.eye_array(width, dtype=atoms.dtype, format="csr") for sign in signs]
        )
        self._coder = make_coder(np.concatenate([atoms, dense(self._spikes)]), replace(coding, error_l1=None))

    def __call__(self, signals: Matrix, known: Array | None = None) -> Coded:
        coded, count = self._coder(signals, known), len(self.atoms)
        errors = (coded.codes[:, count:] @ self._spikes).sorted_indices()
        return replace(coded, codes=coded.codes[:, :count], errors=errors)

    @property
    def work(self) -> float:
        return self._coder.work * self.atoms.shape[1]


_resolved = lru_cache(Coding.resolved)  # a learner makes a coder for every batch


def make_coder(atoms: Array, coding: Coding) -> Coder:
    coding = _resolved(coding, *atoms.shape)
    kind: type[Coder] = CODERS[str(coding.method)].load()
    if coding.error_l1 and not kind.fits_errors:
        return ErrorsAsAtoms(atoms, coding)
    return kind(atoms, coding)


def code_block(coder: Coder, block: Block) -> Coded:
    """Signals that are in memory, shared out among the workers."""
    pieces = spans(len(block), SHARING * coder.work, coder.atoms.shape[1])
    if len(pieces) == 1:
        return coder(block.values, block.known)
    return Coded.joined(
        list(map_blocks(partial(_code_piece, coder), [block[low:high] for low, high in pieces]))
    )


def _code_piece(coder: Coder, block: Block) -> Coded:
    return coder(block.values, block.known)
