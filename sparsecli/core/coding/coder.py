"""What every coder is, and what it returns."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np
from scipy import sparse

from sparsecli.core.arrays import Array, Matrix, stack
from sparsecli.settings.coding import CODERS, Coding


class Status(IntEnum):
    SOLVED = 0
    MISSED_BOUND = 1  # the atoms, or the sparsity allowed, cannot reach --max-error
    UNCONVERGED = 2


@dataclass(frozen=True)
class Coded:
    """The codes of some signals, each with the length of its residual and its `Status`."""

    codes: sparse.csr_array
    residual_norms: Array
    status: Array

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(
            stack([part.codes for part in parts]),
            np.concatenate([part.residual_norms for part in parts]),
            np.concatenate([part.status for part in parts]),
        )

    def replacing(self, rows: Array, better: "Coded") -> "Coded":
        """With the given rows taken from `better`, in this precision."""
        order = np.arange(len(self.status))
        order[rows] = len(order) + np.arange(len(rows))
        both, dtype = Coded.joined([self, better]), self.codes.dtype
        return Coded(both.codes[order].astype(dtype), both.residual_norms[order].astype(dtype), both.status[order])


class Coder(ABC):
    """Codes blocks of signals in the precision of its atoms. May be called from several threads."""

    def __init__(self, atoms: Array, coding: Coding) -> None:
        self.atoms, self.coding = atoms, coding

    def __reduce__(self) -> tuple[type, tuple[Array, Coding]]:
        return type(self), (self.atoms, self.coding)  # a worker builds its own tables, for its own tier

    @abstractmethod
    def __call__(self, signals: Matrix, known: Array | None = None) -> Coded:
        """Code one block. Entries that `known` marks false hold zero and are left out of the fit."""

    @property
    def work(self) -> float:
        """Roughly the multiplications that one signal takes, for sizing blocks."""
        count, width = self.atoms.shape
        steps = min(self.coding.sparsity or 20, count, width)
        return count * (width + steps * (steps + 16)) + 64 * width

    def objective(self, coded: Coded) -> float:
        """The sum over the signals of what this coder minimises: ½‖x − aD‖² and any penalties."""
        errors, weights = coded.residual_norms.astype(np.float64), coded.codes.data.astype(np.float64)
        penalty = (self.coding.l1 or 0.0) * np.abs(weights).sum() + self.coding.l2 / 2 * np.square(weights).sum()
        return float(np.square(errors).sum() / 2 + penalty)


def make_coder(atoms: Array, coding: Coding) -> Coder:
    coding = coding.resolved(*atoms.shape)
    coder: Coder = CODERS[str(coding.method)].load()(atoms, coding)
    return coder
