# What the coding kernels share, whether or not they work on packed atoms.

cimport cython
from libc.math cimport INFINITY, NAN, fabs
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy, memmove, memset

from sparsecli.core.kernels.product cimport *

import numpy as np

from sparsecli.core.kernels import aligned_zeros


cdef real* scratch(list owner, Py_ssize_t size) except NULL:
    """Zeros that live as long as `owner`."""
    cdef real[::1] values = aligned_zeros((size + 1,), np.float32 if IS_SINGLE else np.float64)
    owner.append(values)
    return &values[0]


cdef inline mask usable_sign(bint nonnegative) noexcept nogil:
    """The sign bit if a weight may take either sign, else no bit: one loop then serves both cases."""
    return sign_bits() & (<bits>nonnegative - 1)
