"""Non-negative factorization by hierarchical alternating least squares. Other models replace parts of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import starmap

import numpy as np

from sparsecli.core.arrays import Array, Matrix, unit_rows
from sparsecli.core.factorization.frame import Frame
from sparsecli.core.factorization.passes import Passes
from sparsecli.core.factorization.starts import nndsvd, random_signals
from sparsecli.core.kernels import aligned_zeros, kernel
from sparsecli.core.parallel import Span
from sparsecli.core.products import Residuals, gram_of, inner, pitch_of, times
from sparsecli.core.signals import Block
from sparsecli.settings.factorization import Factorizing

SWEEP_SHARE = 0.5  # of the cost of a product, spent on the sweeps that follow it
LEAST_SWEEPS, MOST_SWEEPS = 3, 10
FIRST_EFFORT = 3  # times the sweeps, for codes that start from nothing
CANCELLATION = 4e3  # roundings of the energy, below which an error is summed entry by entry


@dataclass(frozen=True)
class Turn:
    """What the blocks of one pass share."""

    loadings: Array
    gram: Array
    momentum: float
    is_first: bool


@dataclass
class Sums:
    """Of codes A over signals X: AᵀA in float64, XᵀA, and Σa and the loss for a model that needs them."""

    gram: Array
    products: Array
    usage: Array | float = 0.0
    loss: float = 0.0

    @staticmethod
    def total(parts: Iterator["Sums"]) -> "Sums":
        total = next(parts)
        for part in parts:
            total.gram += part.gram
            total.usage += part.usage
            total.products += part.products
            total.loss += part.loss
        return total


class Model:
    """Minimises ½‖X − AD‖² over A ≥ 0 and D ≥ 0. It travels to the workers, so it holds no signals.

    Factors are padded as core/products.py says. Each is kept twice: as last fitted, and `ahead` of that.
    """

    extrapolates = True
    kept = 0.0  # the least share of a fitted value that running ahead leaves
    warm_up = 0  # passes of this plain model, to start from
    cold_code = warm_code = 0.0  # the least first weights, without and with those, as a share of 1 / rank
    power = 2  # of the signals' scale, in the objective
    keeps_codes = False  # whether no coder could find them again from the atoms

    def __init__(self, settings: Factorizing, rank: int, passes: Passes, frame: Frame | None = None) -> None:
        self.settings, self.rank, self.dtype = settings, rank, passes.dtype
        self.count, self.width, self.totals = passes.count, passes.width, passes.totals
        self.code_sweeps, self.atom_sweeps = (
            int(np.clip(SWEEP_SHARE * self.totals.stored / (rows * rank), LEAST_SWEEPS, MOST_SWEEPS))
            for rows in (self.count, self.width)
        )

    def first_atoms(self, passes: Passes, random: np.random.Generator, is_restart: bool) -> Array:
        if not is_restart:
            return nndsvd(passes, self.rank, random)
        atoms = unit_rows(random_signals(passes, self.rank, random))
        return atoms + random.random(atoms.shape) / np.sqrt(self.width)

    def feasible(self, atoms: Array) -> Array:
        """Unpadded atoms, made fit to start from."""
        return unit_rows(np.maximum(atoms, 0))

    def first_codes(self, warm: Array | None) -> Array:
        least, codes = self.warm_code, warm
        if codes is None:
            least, codes = (
                self.cold_code,
                aligned_zeros((self.count, pitch_of(self.rank, self.dtype)), self.dtype),
            )
        weights = codes[:, : self.rank]
        np.maximum(weights, least / self.rank, out=weights)
        return codes

    def turn(self, loadings: Array, momentum: float, is_first: bool) -> Turn:
        return Turn(loadings, gram_of(loadings, self.rank), momentum, is_first)

    def code_pass(self, passes: Passes, turn: Turn, codes: Array, ahead: Array) -> Sums:
        """Improve both in place, and return the sums of those ahead."""

        def stored(span: Span, part: tuple[Array, Array, Sums]) -> Sums:
            codes[slice(*span)], ahead[slice(*span)], sums = part
            return sums

        parts = passes.map(partial(type(self).code_block, self, turn), codes, ahead)
        return Sums.total(starmap(stored, zip(passes.spans, parts, strict=True)))

    def code_block(self, turn: Turn, block: Block, codes: Array, ahead: Array) -> tuple[Array, Array, Sums]:
        signals = self.completed(turn, block, ahead)
        fitted = self.fit_codes(turn, times(signals, turn.loadings, self.rank), ahead)
        ahead = self.codes_ahead(fitted, codes, turn.momentum)
        return fitted, ahead, self.sums(signals, ahead)

    def completed(self, turn: Turn, block: Block, codes: Array) -> Matrix:
        """Expectation-maximisation: the missing entries follow the model."""
        if block.known is None or turn.is_first:
            return block.values
        return np.where(block.known, block.values, codes[:, : self.rank] @ turn.loadings[:, : self.rank].T)

    def sums(self, signals: Matrix, codes: Array) -> Sums:
        gram = gram_of(codes, self.rank).astype(np.float64)
        return Sums(gram, times(signals, codes, self.rank, transposed=True))

    def fit_codes(self, turn: Turn, targets: Array, start: Array) -> Array:
        sweeps = self.code_sweeps * (FIRST_EFFORT if turn.is_first else 1)
        return self.sweep(turn.gram, targets, start, sweeps)

    def fit_atoms(self, sums: Sums, start: Array) -> Array:
        return self.sweep(sums.gram.astype(self.dtype), sums.products, start, self.atom_sweeps)

    def sweep(self, gram: Array, targets: Array, start: Array, sweeps: int) -> Array:
        out, floors = aligned_zeros(start.shape, self.dtype), np.zeros(len(start), self.dtype)
        kernel("sweeps", self.dtype).coordinates(gram, targets, start, floors, sweeps, out)
        return out

    def codes_ahead(self, new: Array, old: Array, momentum: float) -> Array:
        ahead = aligned_zeros(new.shape, self.dtype)
        kernel("sweeps", self.dtype).extrapolate(new.ravel(), old.ravel(), momentum, self.kept, ahead.ravel())
        return ahead

    atoms_ahead = codes_ahead

    def score(
        self, passes: Passes, turn: Turn, sums: Sums, codes: Array, loadings: Array
    ) -> tuple[float, Array]:
        """The objective after a pass and the new `loadings`, and the loadings that it belongs to."""
        energy, gram = self.totals.energy, gram_of(loadings, self.rank)
        error = energy - 2 * inner(sums.products, loadings) + float(np.vdot(sums.gram, gram))
        if self.totals.has_missing or error < CANCELLATION * np.finfo(self.dtype).eps * energy:
            atoms = np.ascontiguousarray(loadings[:, : self.rank].T)
            error = sum(passes.map(partial(Residuals.squared_error, Residuals(atoms)), codes))
        return error / 2 + self.penalty(sums, loadings), loadings

    def penalty(self, sums: Sums, loadings: Array) -> float:
        return 0.0

    def weights(self, sums: Sums, loadings: Array) -> Array:
        """How much of the fit each atom carries."""
        return sums.gram.diagonal()[: self.rank] * np.einsum("ij,ij->j", loadings, loadings)[: self.rank]

    def replacements(self, signals: Array, residuals: Array) -> Array:
        """Atoms to take the place of idle ones, given some badly fitted signals."""
        lacking = np.maximum(residuals, 0)
        return self.feasible(np.where(lacking.any(axis=1, keepdims=True), lacking, 1))
