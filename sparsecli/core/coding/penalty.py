"""What the penalties cost, and how they relate to the data."""

import numpy as np
from scipy import sparse

from sparsecli.core.arrays import Array, Matrix, sum_of_squares
from sparsecli.settings.coding import CodeModel, Coding

NEARLY_ALL = 0.9


def absolute_sum(matrix: sparse.csr_array) -> float:
    return float(np.abs(matrix.data).sum(dtype=np.float64))


def penalty_value(coding: Coding, codes: sparse.csr_array, errors: sparse.csr_array | None) -> float:
    """The sum of all penalties over the signals."""
    value = coding.l1 * absolute_sum(codes) if coding.l1 else 0.0
    if coding.group_l1:
        sizes = coding.group_sizes(codes.shape[1])
        members = sparse.eye_array(len(sizes), format="csr")[np.repeat(np.arange(len(sizes)), sizes)]
        value += coding.group_l1 * absolute_sum((codes.astype(np.float64).power(2) @ members).sqrt())
    if coding.fused:
        value += coding.fused * absolute_sum(codes[:, 1:] - codes[:, :-1])
    if coding.l2:
        value += coding.l2 * sum_of_squares(codes) / 2
    if coding.error_l1:
        value += coding.error_l1 * absolute_sum(errors)
    return value


def emptying_penalties(signals: Matrix, atoms: Array, nonnegative: bool) -> Array:
    """For each signal, the least l1 at which its code is empty."""
    correlations = signals @ atoms.T
    return (correlations if nonnegative else np.abs(correlations)).max(axis=1, initial=0)


def penalty_advice(signals: Matrix, atoms: Array, model: CodeModel) -> str:
    """For a penalty that leaves nearly every code empty."""
    penalties = emptying_penalties(signals, atoms, model.nonnegative)
    usable = penalties[penalties > 0]
    remedy = (
        f"try --l1 {np.median(usable) / 5:.2g}" if usable.size else "hardly an atom points towards a signal"
    )
    return f"--l1 {model.l1:g} leaves nearly every code empty; {remedy}"
