# What the coding kernels share, whether or not they work on packed atoms.

cimport cython
from libc.math cimport INFINITY, NAN, fabs
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy, memmove, memset

from sparsecli.core.kernels.product cimport *

import numpy as np


cdef real* scratch(list owner, Py_ssize_t size) except NULL:
    """Zeros that start on a cache line, and live as long as `owner`."""
    cdef uint8_t[::1] raw = np.zeros((size + 1) * sizeof(real) + 64, np.uint8)
    owner.append(raw)
    return <real*>(&raw[0] + (-<size_t>&raw[0] & 63))


cdef inline mask usable_sign(bint nonnegative) noexcept nogil:
    """The sign bit if a weight may take either sign, else no bit: one loop then serves both cases."""
    return sign_bits() & (<bits>nonnegative - 1)
