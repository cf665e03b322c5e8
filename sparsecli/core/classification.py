"""Classifying a signal by the class whose examples do most to rebuild it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse

from sparsecli.core.arrays import Array, dense, row_divisors, row_norms, scale_rows
from sparsecli.core.coding.coder import Status, make_coder
from sparsecli.core.signals import Block
from sparsecli.settings.classification import Classifying
from sparsecli.settings.coding import Coding

TOLERANCE = 0.01  # of l1. Enough for a label; a tighter one would need float64 on similar examples


@dataclass(frozen=True)
class Verdicts:
    classes: Array  # by number
    residuals: Array  # signals × classes
    confidence: Array  # 1 − least residual / next least: 0 for a tie, and 1 for a perfect fit by one class
    unconverged: int


class Classifier(ABC):
    """`examples` are of unit length, and `starts` bounds the rows of each class among them."""

    work: float  # multiplications for one signal

    def __init__(self, examples: Array, starts: Array, options: Classifying) -> None:
        self.examples, self.classes = examples, [slice(*ends) for ends in pairwise(starts.tolist())]

    @abstractmethod
    def __call__(self, block: Block) -> Verdicts: ...

    def _verdicts(self, residuals: Array, unconverged: int = 0) -> Verdicts:
        least, second = np.partition(residuals, 1, axis=1)[:, :2].T
        confidence = 1 - np.divide(least, second, out=np.ones_like(least), where=least < second)
        dtype = self.examples.dtype
        numbers = residuals.argmin(axis=1).astype(np.int32)
        return Verdicts(numbers, residuals.astype(dtype), confidence.astype(dtype), unconverged)


class SparseClassifier(Classifier):
    """Wright et al.'s SRC: the least residual by class of a sparse code on all the examples.

    With `occlusion` the signal first loses a sparse error, found together with its code.
    """

    def __init__(self, examples: Array, starts: Array, options: Classifying) -> None:
        super().__init__(examples, starts, options)
        error_l1 = options.l1 if options.occlusion else None
        coding = Coding(
            l1=options.l1,
            sparsity=options.sparsity,
            nonnegative=options.nonnegative,
            error_l1=error_l1,
            tolerance=options.l1 and TOLERANCE,
        )
        self.coder = make_coder(examples, coding)
        self.work = self.coder.work + len(starts) * examples.shape[1]

    def __call__(self, block: Block) -> Verdicts:
        signals = dense(block.values)
        coded = self.coder(signals, block.known)
        if coded.errors is not None:
            signals = signals - dense(coded.errors)
        unconverged = int((coded.status == Status.UNCONVERGED).sum())
        return self._verdicts(self._class_residuals(signals, coded.codes.tocsc(), block.known), unconverged)

    def _class_residuals(self, signals: Array, codes: sparse.csc_array, known: Array | None) -> Array:
        """‖x − a_c D_c‖ for each class c, from its examples D_c and their weights a_c alone."""
        residuals = np.repeat(row_norms(signals)[:, None], len(self.classes), axis=1)
        for number, members in enumerate(self.classes):
            entries = slice(codes.indptr[members.start], codes.indptr[members.stop])
            users, rows = np.unique(codes.indices[entries], return_inverse=True)
            pointers = codes.indptr[members.start : members.stop + 1] - entries.start
            weights = sparse.csc_array((codes.data[entries], rows, pointers), (len(users), len(pointers) - 1))
            errors = weights @ self.examples[members] - signals[users]
            residuals[users, number] = row_norms(errors if known is None else errors * known[users])
        return residuals


class CollaborativeClassifier(Classifier):
    """Zhang et al.'s CRC: a ridge code on all the examples, each class's residual divided by √‖a_c‖.

    They divide by ‖a_c‖ itself, which labelled fewer faces and digits rightly.
    """

    def __init__(self, examples: Array, starts: Array, options: Classifying) -> None:
        super().__init__(examples, starts, options)
        is_tall = len(examples) > examples.shape[1]
        shorter = examples.T.astype(np.float64) if is_tall else examples.astype(np.float64)
        gram = shorter @ shorter.T
        gram[np.diag_indices_from(gram)] += max(options.l2 or 0, 1e-12 * len(examples))
        solved = np.linalg.solve(gram, shorter)
        self.projection = (solved if is_tall else solved.T).astype(examples.dtype)
        self.work = 2 * examples.size + 8 * len(starts) * examples.shape[1]

    def __call__(self, block: Block) -> Verdicts:
        lengths = row_divisors(block.values)  # taken out, so that all squares fit the working precision
        values = scale_rows(block.values, 1 / lengths)
        codes, signals = values @ self.projection, dense(values)
        misfits, sizes = np.empty((2, len(self.classes), len(signals)))
        for number, members in enumerate(self.classes):
            weights = codes[:, members]
            errors = weights @ self.examples[members]
            errors -= signals
            misfits[number], sizes[number] = np.vecdot(errors, errors), np.vecdot(weights, weights)
        roots = sizes**0.25
        least = np.finfo(codes.dtype).eps * roots.max(axis=0)  # keeps an unused class finite
        return self._verdicts(
            (np.sqrt(misfits * lengths) / np.where(least > 0, np.maximum(roots, least), 1)).T
        )
