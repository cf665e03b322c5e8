"""What signals would bid for atoms, under one budget for all."""

from sparsecli.core.kernels.product cimport *

import numpy as np

from sparsecli.core.kernels import aligned_zeros

cdef enum:
    BATCH = 4 * TILE  # signals whose correlations are taken together


def excesses(packed, const real[:, ::1] residuals, const real[::1] hurdles):
    """For each atom, the sum of how far its squared correlations exceed their residuals' hurdles."""
    cdef const real[:, :, ::1] panels = packed.panels
    cdef Py_ssize_t stride = len(packed.squares), batch, count, row, i
    cdef real[:, ::1] products = aligned_zeros((BATCH, stride), packed.rows.dtype)
    cdef double[::1] totals = np.zeros(stride)
    cdef vec sums, value
    with nogil:
        for batch in range((residuals.shape[0] + BATCH - 1) // BATCH):
            count = min(BATCH, residuals.shape[0] - batch * BATCH)
            multiply(&residuals[batch * BATCH, 0], count, residuals.shape[1], &panels[0, 0, 0],
                     panels.shape[1], stride, &products[0, 0])
            for i in range(stride // LANES):
                sums = splat(0)
                for row in range(count):
                    value = load(&products[row, i * LANES])
                    sums = sums + larger(value * value - hurdles[batch * BATCH + row], splat(0))
                store(&products[0, i * LANES], sums)
            for i in range(stride):
                totals[i] += products[0, i]
    return totals.base[: len(packed.rows)]
