"""Online dictionary learning (Mairal, Bach, Ponce and Sapiro)."""

import numpy as np
from scipy import sparse

from sparsecli.core.arrays import Array, Matrix
from sparsecli.core.iteration import State
from sparsecli.core.kernels import kernel, padded
from sparsecli.core.learning.statistics import accumulate, no_statistics
from sparsecli.core.learning.updater import Updater
from sparsecli.core.products import times

FORGETTING = 10  # before batch t, the statistics are multiplied by (1 − 1/t) to this power
GROUP = 48  # atoms whose slopes are one matrix product


class Online(Updater):
    """After each batch, one sweep of block coordinate descent on the running statistics."""

    is_online = True
    settling_steps = 2

    def start(self, state: State) -> None:
        state["code_products"], state["signal_products"] = no_statistics(state["atoms"])
        state["batches"] = np.array(0)

    def update(self, state: State, signals: Matrix, codes: sparse.csr_array) -> None:
        state["batches"] += 1
        code_products, signal_products = state["code_products"], state["signal_products"]
        for statistic in code_products, signal_products:
            statistic *= (1 - 1 / int(state["batches"])) ** FORGETTING
        accumulate(signals, codes, code_products, signal_products)
        atoms, sweep = padded(state["atoms"]), kernel("statistics", signals.dtype).sweep
        for first in range(0, len(atoms), GROUP):
            group = slice(first, first + GROUP)
            slopes = signal_products[group] - times(code_products[group], atoms, signals.shape[1])
            sweep(code_products[group, group].copy(), slopes, atoms[group], self.learning.nonnegative_atoms)
        state["atoms"] = np.ascontiguousarray(atoms[:, : signals.shape[1]])

    def replace(self, state: State, rows: Array, fresh: Array) -> None:
        """The past is remembered as if the old atoms' share had never been part of the signals."""
        code_products, signal_products = state["code_products"], state["signal_products"]
        signal_products -= code_products[:, rows] @ padded(state["atoms"][rows])
        code_products[rows] = code_products[:, rows] = signal_products[rows] = 0
        super().replace(state, rows, fresh)
