"""Adding patches back into a picture."""

from libc.stdint cimport int64_t

from sparsecli.core.kernels.vector cimport *


def paste(const real[:, :, ::1] patches, const int64_t[::1] tops, const int64_t[::1] lefts, double[:, ::1] canvas):
    """Channels are part of a row, in the patches, in `lefts` and in the canvas. Sums of equal float32 are exact."""
    cdef Py_ssize_t patch, row, column
    with nogil:
        for patch in range(patches.shape[0]):
            for row in range(patches.shape[1]):
                for column in range(patches.shape[2]):
                    canvas[tops[patch] + row, lefts[patch] + column] += patches[patch, row, column]
