"""The atoms' least-squares problem under ‖d‖ ≤ 1, solved in its dual (Lee, Battle, Raina and Ng)."""

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.learning.mod import OptimalDirections

MOST_STEPS = 50
MOST_HALVINGS = 30
LENGTH_TOLERANCE = 1e-6


class LagrangeDual(OptimalDirections):
    """For multipliers λ ≥ 0 the atoms are D = (A + Λ)⁻¹B. Projected Newton steps minimise tr(BᵀD) + Σλ,
    whose gradient is 1 − ‖d‖² and whose Hessian is 2·DDᵀ ∘ (A + Λ)⁻¹.
    """

    def solve(self, code_products: Array, signal_products: Array, atoms: Array) -> Array:
        def at(multipliers: Array) -> tuple[float, Array, Array]:
            inverse = np.linalg.inv(code_products + np.diag(multipliers))
            solution = inverse @ signal_products
            return float(np.vdot(signal_products, solution) + multipliers.sum()), solution, inverse

        # The multipliers that the present atoms would have, if they were the solution.
        multipliers = np.maximum(np.einsum("ij,ij->i", atoms, signal_products - code_products @ atoms), 0)
        dual, solution, inverse = at(multipliers)
        for _ in range(MOST_STEPS):
            gradient = 1 - np.einsum("ij,ij->i", solution, solution)
            free = (multipliers > 0) | (gradient < 0)
            if np.abs(gradient[free]).max(initial=0) < LENGTH_TOLERANCE:
                break
            hessian = 2 * (solution[free] @ solution[free].T) * inverse[np.ix_(free, free)]
            step = np.zeros_like(multipliers)
            step[free] = np.linalg.solve(hessian + np.diag(1e-12 * inverse.diagonal()[free]), gradient[free])
            for halvings in range(MOST_HALVINGS):
                trial = np.maximum(multipliers - step / 2**halvings, 0)
                if (there := at(trial))[0] < dual:
                    break
            else:
                break
            multipliers, (dual, solution, inverse) = trial, there
        return solution
