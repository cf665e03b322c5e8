"""Coders that treat aD = x as a system of equations, and work by dense linear algebra in float64."""

from abc import abstractmethod
from functools import cached_property

import numpy as np
from scipy import sparse

from sparsecli.core.arrays import Array, Matrix, dense, row_norms
from sparsecli.core.coding.coder import Coded, Coder, Status
from sparsecli.core.memory import require_memory
from sparsecli.settings.coding import DEFAULT_FIT_TOLERANCE, DEFAULT_ITERATIONS, Coding


class SystemCoder(Coder):
    def __init__(self, atoms: Array, coding: Coding) -> None:
        super().__init__(atoms, coding)
        require_memory(6 * 8 * atoms.size, f"--method {coding.method}", "use basis-pursuit")
        self.tolerance = coding.tolerance or DEFAULT_FIT_TOLERANCE
        self.iterations = coding.iterations or DEFAULT_ITERATIONS
        self.resolution = max(float(np.finfo(atoms.dtype).eps), 1e-12)

    @abstractmethod
    def solve(self, features: Array, signals: Array, bounds: Array) -> tuple[Array, Array]:
        """Dense codes for unit signals that have only the marked features, and which of them converged."""

    @property
    def work(self) -> float:
        return 100.0 * self.atoms.size + 10_000 * len(self.atoms)

    def __call__(self, signals: Matrix, known: Array | None = None) -> Coded:
        values = dense(signals).astype(np.float64)
        lengths, bound = row_norms(values), self.coding.max_error or 0
        codes, converged = np.zeros((len(values), len(self.atoms))), np.ones(len(values), bool)
        masks, kinds = np.ones((1, values.shape[1]), bool), np.zeros(len(values), int)
        if known is not None:
            masks, kinds = np.unique(known, axis=0, return_inverse=True)
        for kind, features in enumerate(masks):
            if (rows := np.flatnonzero((kinds == kind) & (lengths > bound))).size:
                units = values[rows][:, features] / lengths[rows, None]
                codes[rows], converged[rows] = self.solve(features, units, bound / lengths[rows])
        weights = sparse.csr_array(codes * lengths[:, None])
        norms = row_norms((values - weights @ self.atoms) * masks[kinds])
        is_near = norms <= bound + (16 * self.resolution + (0 if bound else 4 * self.tolerance)) * lengths
        status = np.where(
            converged, np.where(is_near, Status.SOLVED, Status.MISSED_BOUND), Status.UNCONVERGED
        )
        return Coded(weights, norms, status.astype(np.uint8)).astype(self.atoms.dtype)

    def decomposed(self, features: Array) -> tuple[Array, Array, Array]:
        """The atoms' SVD over the marked features, without the values that their rounding could have made."""
        return self._whole if features.all() else self._decompose(self.atoms[:, features])

    @cached_property
    def _whole(self) -> tuple[Array, Array, Array]:
        return self._decompose(self.atoms)

    def _decompose(self, atoms: Array) -> tuple[Array, Array, Array]:
        left, sizes, right = np.linalg.svd(atoms.astype(np.float64), full_matrices=False)
        kept = sizes > 4 * self.resolution * sizes[0]
        return np.ascontiguousarray(left[:, kept]), sizes[kept], right[kept]
