"""The nearest patches to each reference patch, within a window around it.

The lanes run along the window's rows. Neighbouring references overlap, so a row of them is cut into strips
wherever one begins or ends, and each strip's distances are computed once for all that hold it.
"""

cimport cython
from libc.stdint cimport int32_t
from libc.string cimport memset

from sparsecli.core.kernels.vector cimport *

from sparsecli.core.kernels import aligned_zeros

cdef enum:
    ROWS = 4 + 4 * IS_WIDEST  # window rows that are summed at once, in registers
    BINS = 256
    PLACE_BITS = 12  # a key is a distance whose last bits hold its place in the window, so none are equal


def search(
    const real[:, :, ::1] padded, const int32_t[::1] rows, const int32_t[::1] columns, Py_ssize_t size,
    const real[:, ::1] handicap, Py_ssize_t width, int32_t[:, ::1] members,
):
    """Fill `members` with flat positions in an image of this `width`, nearest first, the reference leading.

    `handicap` multiplies the distances in the window. Its side is 16, 32, 48 or 64, and `padded` is the
    image with half of that all round, far from any pixel. References are distinct and in reading order.
    """
    cdef Py_ssize_t side = handicap.shape[0], count = rows.shape[0], opened = 0, closed = 0, most = 1
    cdef Py_ssize_t column = 0, stop, i, place
    for i in range(count):
        while rows[closed] != rows[i] or columns[closed] + size <= columns[i]:
            closed += 1
        most = max(most, i + 1 - closed)
    cdef Window window = Window(side, most)
    cdef int32_t* found
    closed = 0
    with nogil:
        while closed < count:
            if opened == closed:
                column = columns[opened]
            if opened < count and rows[opened] == rows[closed] and columns[opened] == column:
                memset(window.distances(opened), 0, side * side * sizeof(real))
                opened += 1
            stop = columns[closed] + size
            if opened < count and rows[opened] == rows[closed]:
                stop = min(stop, columns[opened])
            for i in range(padded.shape[0]):
                window.add_strip(&padded[i, rows[closed], column], padded.shape[2], size, stop - column, closed, opened)
            column = stop
            if column == columns[closed] + size:
                found = &members[closed, 0]
                window.nearest(window.distances(closed), &handicap[0, 0], found, members.shape[1])
                for i in range(members.shape[1]):
                    place = <int32_t>found[i] // <int32_t>side
                    found[i] += (rows[closed] + place - side // 2) * width + columns[closed] - side // 2 - place * side
                closed += 1


cdef inline mask smaller(mask first, mask second) noexcept nogil:
    return <mask>select(<mask>(first < second), <vec>first, <vec>second)


cdef inline bits lane_sum(mask value) noexcept nogil:
    cdef bits result = 0
    cdef int lane
    for lane in range(LANES):
        result += (<bits*>&value)[lane]
    return result


@cython.final
cdef class Window:
    """The distances of the references that are open, in a ring, and room to choose among them."""

    cdef unsigned char[::1] memory
    cdef Py_ssize_t side, slots
    cdef real* ring
    cdef bits* candidates

    def __init__(self, Py_ssize_t side, Py_ssize_t slots):
        self.side, self.slots = side, slots
        self.memory = aligned_zeros((((slots + 1) * side * side + 2 * LANES) * sizeof(real),), "u1")
        self.ring = <real*>&self.memory[0]
        self.candidates = <bits*>(self.ring + slots * side * side)

    cdef inline real* distances(self, Py_ssize_t reference) noexcept nogil:
        return self.ring + reference % self.slots * self.side * self.side

    cdef void add_strip(
        self, const real* corner, Py_ssize_t pitch, Py_ssize_t height, Py_ssize_t width, Py_ssize_t first,
        Py_ssize_t last,
    ) noexcept nogil:
        """Add a strip's distances to those of the references from `first` to `last`."""
        cdef vec sums[ROWS]
        cdef Py_ssize_t side = self.side, start = first % self.slots, band, across, i, slot, _
        cdef const real* reference = corner + side // 2 * (pitch + 1)
        cdef real* target
        for band in range(side // ROWS):
            for across in range(side // LANES):
                _strip_sums(sums, corner + band * ROWS * pitch + across * LANES, reference, pitch, height, width)
                slot = start
                for _ in range(last - first):
                    target = self.ring + (slot * side + band * ROWS) * side + across * LANES
                    for i in range(ROWS):
                        store(target + i * side, load(target + i * side) + sums[i])
                    slot = slot + 1 if slot + 1 < self.slots else 0

    cdef void nearest(self, real* distances, const real* handicap, int32_t* found, Py_ssize_t count) noexcept nogil:
        """The places of the `count` least distances, in order.

        A bound that `count` bins' minima lie under leaves few keys, all in those bins, to be ranked.
        """
        cdef bits least[BINS]
        cdef mask* minima = <mask*>least
        cdef bits chosen[BINS + 1]
        cdef bits* keys = <bits*>distances
        cdef bits* candidates = self.candidates
        cdef bits low = (1 << PLACE_BITS) - 1, bound
        cdef Py_ssize_t area = self.side * self.side, bins = 0, kept = 0, i, j, place
        cdef mask key, ranks
        cdef Py_ssize_t centre = self.side // 2 * (self.side + 1)
        distances[centre] = -1  # negative as an integer too
        for i in range(area // BINS):
            for j in range(BINS // LANES):
                place = i * BINS + j * LANES
                key = <mask>(load(distances + place) * load(handicap + place))
                key = (key & ~low) | (counting() + <bits>place)
                store(distances + place, <vec>key)
                minima[j] = smaller(key, minima[j]) if i else key
        bound = _bound(minima, count)
        for i in range(BINS):
            chosen[bins] = i
            bins += least[i] <= bound
        for i in range(area // BINS):
            for j in range(bins):
                candidates[kept] = keys[i * BINS + chosen[j]]
                kept += keys[i * BINS + chosen[j]] <= bound
        for i in range((kept + LANES - 1) // LANES):
            key, ranks = <mask>load(<real*>candidates + i * LANES), counting() & 0
            for j in range(kept):
                ranks = ranks - <mask>(key > candidates[j])
            for j in range(min(LANES, kept - i * LANES)):
                chosen[min((<bits*>&ranks)[j], BINS)] = candidates[i * LANES + j] & low
        for i in range(count):
            found[i] = chosen[i]


cdef inline void _strip_sums(
    vec* sums, const real* source, const real* reference, Py_ssize_t pitch, Py_ssize_t height, Py_ssize_t width
) noexcept nogil:
    """Squared distances for ROWS rows of the window. Each line is loaded once, and handed from row to row."""
    cdef vec lines[ROWS]
    cdef vec pixel
    cdef Py_ssize_t column, row, i
    for i in range(ROWS):
        sums[i] = splat(0)
    for column in range(width):
        for i in range(1, ROWS):
            lines[i] = load(source + (i - 1) * pitch + column)
        for row in range(height):
            pixel = splat(reference[row * pitch + column])
            for i in range(ROWS):
                lines[i] = lines[i + 1] if i + 1 < ROWS else load(source + (row + i) * pitch + column)
                sums[i] = sums[i] + _square(lines[i] - pixel)


cdef inline vec _square(vec value) noexcept nogil:
    return value * value


cdef inline bits _bound(const mask* minima, Py_ssize_t count) noexcept nogil:
    """A key that `count` of the minima, or a few more, do not exceed."""
    cdef mask under, top = minima[0]
    cdef bits low = -1, high, middle, reached
    cdef Py_ssize_t j
    for j in range(BINS // LANES):
        top = ~smaller(~top, ~minima[j])
    high = largest_bits(top)
    while high - 1 > low:
        middle = low + 1 + (high - 2 - low) // 2
        under = counting() & 0
        for j in range(BINS // LANES):
            under = under - <mask>(minima[j] <= middle)
        reached = lane_sum(under)
        if count <= reached <= count + 4:
            return middle
        low, high = (middle, high) if reached < count else (low, middle)
    return high
