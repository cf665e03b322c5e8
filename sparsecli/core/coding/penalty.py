"""Relating a lasso penalty to the data."""

import numpy as np

from sparsecli.core.arrays import Array, Matrix
from sparsecli.settings.coding import CodeModel

NEARLY_ALL = 0.9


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
