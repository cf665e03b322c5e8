# What the selection kernels take for rounding.

cdef inline double negligible_gain(real energy) noexcept nogil:
    return (1e-8 if IS_SINGLE else 1e-13) * energy


cdef inline double negligible_distance() noexcept nogil:
    """Squared, of a unit atom from the span of a support."""
    return 1e-5 if IS_SINGLE else 1e-11
