"""The lasso phase. Greedy learning from random signals sticks in a poor optimum, so the lasso goes first."""

import numpy as np

from sparsecli.settings.coding import Coding

FIRST_L1 = 0.15  # for signals of unit length
L1_RANGE = 0.005, 1
LASSO_SPARSITY = 2.2  # times the sparsity wanted


def first_l1(coding: Coding, width: int) -> float:
    """Zero if the coder needs no such phase."""
    if coding.l1 or coding.sparsity == 1:
        return 0.0
    if coding.max_error is None:
        return FIRST_L1
    return float(np.clip(2 * coding.max_error / np.sqrt(width), FIRST_L1 / 2, 0.5))


def steered_l1(l1: float, nonzeros: float, sparsity: int, most: int) -> float:
    """After a batch whose mean code had so many `nonzeros`, of the `most` that a code can have."""
    ratio = nonzeros / min(LASSO_SPARSITY * sparsity, 0.6 * most)
    return min(max(l1 * min(max(ratio, 0.5), 2) ** 0.5, L1_RANGE[0]), L1_RANGE[1])
