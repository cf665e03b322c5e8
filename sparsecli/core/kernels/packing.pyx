"""The padding that this build's kernels expect of atoms, and their Gram matrix."""

from sparsecli.core.kernels.product cimport *

FEATURE_PADDING = LANES
PANEL_ATOMS = PANEL
ATOM_PADDING = GROUP * LANES

cdef enum:
    ROWS = 16 * TILE  # few enough to stay in cache while every panel passes by


def fill_gram(const real[:, ::1] rows, const real[:, :, ::1] panels, real[:, ::1] gram):
    cdef Py_ssize_t part, count = rows.shape[0]
    with nogil:
        for part in range((count + ROWS - 1) // ROWS):
            multiply(&rows[part * ROWS, 0], min(ROWS, count - part * ROWS), rows.shape[1], &panels[0, 0, 0],
                     panels.shape[1], gram.shape[1], &gram[part * ROWS, 0])
