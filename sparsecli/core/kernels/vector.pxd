"""One processor register as a type. The build sets its width (the tier) and its precision.

`+ - * /` work lane by lane on `vec`, and with a `real` on either side. A comparison cast to `mask` has all
bits set in the lanes where it holds. A cast between `vec` and `mask` keeps the bits.
"""

from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.math cimport sqrt, sqrtf

cdef extern from "<stdint.h>":
    ctypedef double real "KERNEL_REAL"
    ctypedef long bits "KERNEL_BITS"  # an integer as wide as a real
    ctypedef double _vec "KERNEL_REAL __attribute__((vector_size(VECTOR_BYTES), aligned(4)))"
    ctypedef long _mask "KERNEL_BITS __attribute__((vector_size(VECTOR_BYTES), aligned(4)))"
    enum:
        LANES "((int)(VECTOR_BYTES / sizeof(KERNEL_REAL)))"
        LEVELS "__builtin_ctz(VECTOR_BYTES / sizeof(KERNEL_REAL))"
        IS_SINGLE "(sizeof(KERNEL_REAL) == 4)"
        IS_WIDEST "(VECTOR_BYTES == 64)"  # that tier has twice the registers
        HAS_VECTOR_MAX
    _vec _vector_max "VECTOR_MAX"(_vec first, _vec second) nogil  # compilers do not find it by themselves
    _vec _shuffled "VECTOR_SHUFFLE"(_vec value, _mask lanes) nogil

ctypedef _vec vec
ctypedef _mask mask


cdef inline real epsilon() noexcept nogil:
    return FLT_EPSILON if IS_SINGLE else DBL_EPSILON


cdef inline real root(real value) noexcept nogil:
    return sqrtf(value) if IS_SINGLE else sqrt(value)


cdef inline Py_ssize_t round_up(Py_ssize_t size, Py_ssize_t multiple) noexcept nogil:
    return (size + multiple - 1) // multiple * multiple


cdef inline vec load(const real* source) noexcept nogil:
    return (<const vec*>source)[0]


cdef inline void store(real* target, vec value) noexcept nogil:
    (<vec*>target)[0] = value


cdef inline vec splat(real value) noexcept nogil:
    return value - <vec>(counting() & 0)


cdef inline mask counting() noexcept nogil:
    """0, 1, 2 and so on."""
    cdef mask result
    cdef int lane
    for lane in range(LANES):
        (<bits*>&result)[lane] = lane
    return result


cdef inline vec select(mask condition, vec chosen, vec otherwise) noexcept nogil:
    return <vec>((condition & <mask>chosen) | (~condition & <mask>otherwise))


cdef inline vec larger(vec first, vec second) noexcept nogil:
    """`second` where `first` is NaN."""
    if HAS_VECTOR_MAX:
        return _vector_max(first, second)
    return select(<mask>(first > second), first, second)


cdef inline mask sign_bits() noexcept nogil:
    return <mask>(-splat(0))


cdef inline vec magnitude(vec value) noexcept nogil:
    return <vec>(<mask>value & ~sign_bits())


cdef inline vec exchanged(vec value, int distance) noexcept nogil:
    """Each lane swapped with the one at this distance, a power of two below LANES.

    Reductions are written with it because a loop over the lanes may be compiled to one long chain.
    """
    return _shuffled(value, counting() ^ <bits>distance)


cdef inline real first_lane(vec value) noexcept nogil:
    return (<real*>&value)[0]


cdef inline real total(vec value) noexcept nogil:
    cdef int level
    for level in range(LEVELS):
        value = value + exchanged(value, 1 << level)
    return first_lane(value)


cdef inline vec largest_everywhere(vec value) noexcept nogil:
    cdef int level
    for level in range(LEVELS):
        value = larger(value, exchanged(value, 1 << level))
    return value


cdef inline bits largest_bits(mask value) noexcept nogil:
    cdef bits result = (<bits*>&value)[0]
    cdef int lane
    for lane in range(LANES):
        result = max(result, (<bits*>&value)[lane])
    return result


cdef inline real largest(vec value) noexcept nogil:
    return first_lane(largest_everywhere(value))


cdef inline real dot(const real* first, const real* second, Py_ssize_t size) noexcept nogil:
    """`size` is a multiple of LANES, as in `add_scaled`."""
    cdef vec sums = splat(0)
    cdef Py_ssize_t i
    for i in range(size // LANES):
        sums = sums + load(first + i * LANES) * load(second + i * LANES)
    return total(sums)


cdef inline void add_scaled(real* target, real factor, const real* source, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size // LANES):
        store(target + i * LANES, load(target + i * LANES) + factor * load(source + i * LANES))


# A running arg-max over scores that are offered one vector at a time. NaN never wins.
cdef struct Leader:
    vec score
    vec position  # negated, so that the first is the largest; float32 counts exactly to 16 million
    vec next_position
    real discount  # a later score must still be higher after it is multiplied by this


cdef inline Leader no_leader() noexcept nogil:
    cdef Leader leader
    cdef int lane
    for lane in range(LANES):
        (<real*>&leader.position)[lane] = -lane
    leader.score, leader.next_position, leader.discount = splat(0), leader.position, 1
    return leader


cdef inline void offer(Leader* leader, vec score) noexcept nogil:
    cdef mask better = <mask>(score * leader.discount > leader.score)
    leader.position = select(better, leader.next_position, leader.position)
    leader.score = larger(score, leader.score)
    leader.next_position = leader.next_position - <real>LANES


cdef inline Py_ssize_t winner(Leader* leader, real* score) noexcept nogil:
    """The first position with the top score. It means nothing unless that score is positive."""
    cdef vec top = largest_everywhere(leader.score)
    cdef mask at_top = <mask>(leader.score >= top * leader.discount)
    score[0] = first_lane(top)
    return -<Py_ssize_t>largest(select(at_top, leader.position, leader.next_position))
