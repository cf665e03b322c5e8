"""What the penalties cost, and how they relate to the data."""

import numpy as np
from scipy import sparse

from sparsecli.core.arrays import Array, Matrix, dense, row_norms, sum_of_squares
from sparsecli.settings.coding import LEAST_NORM, Coding
from sparsecli.settings.options import flag

NEARLY_ALL = 0.9


def absolute_sum(matrix: sparse.csr_array) -> float:
    return float(np.abs(matrix.data).sum(dtype=np.float64))


def penalty_value(coding: Coding, codes: sparse.csr_array, errors: sparse.csr_array | None) -> float:
    """The sum of all penalties over the signals."""
    l1 = 1.0 if coding.method in LEAST_NORM else coding.l1
    value = l1 * absolute_sum(codes) if l1 else 0.0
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


def can_empty(coding: Coding) -> bool:
    """Whether an option in the signals' own units can leave codes empty by being too large."""
    return bool(coding.penalties() or coding.max_error)


def penalty_advice(signals: Matrix, atoms: Array, coding: Coding) -> str:
    """For penalties, or an error bound, that leave nearly every code empty."""
    if coding.max_error:
        lengths = row_norms(signals)
        usual = np.median(lengths[lengths > 0]) if lengths.any() else 0
        remedy = f"after preprocessing a signal is about {usual:.2g} long: try --max-error {usual / 5:.2g}"
        return f"--max-error {coding.max_error:g} leaves nearly every code empty; {remedy}"
    if coding.error_l1:
        signals = np.clip(dense(signals), -coding.error_l1, coding.error_l1)
    correlations = signals @ atoms.T
    # No code is empty while l1 + group_l1 + 2·fused is below its signal's top correlation.
    tops = (correlations if coding.nonnegative else np.abs(correlations)).max(axis=1, initial=0)
    weights, usable = coding.penalties(), tops[tops > 0]
    remedy = "hardly an atom points towards a signal"
    if usable.size:
        factor = float(np.median(usable)) / 5 / (sum(weights.values()) + (coding.fused or 0))
        remedy = "try " + " ".join(f"{flag(name)} {weight * factor:.2g}" for name, weight in weights.items())
    given = " with ".join(f"{flag(name)} {weight:g}" for name, weight in weights.items())
    return f"{given} leaves nearly every code empty; {remedy}"
