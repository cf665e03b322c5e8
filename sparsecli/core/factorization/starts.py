"""Atoms to start from."""

from functools import partial

import numpy as np

from sparsecli.core.arrays import Array, dense, row_norms, unit_rows
from sparsecli.core.factorization.passes import Passes
from sparsecli.core.products import as_factor, gram_of, times
from sparsecli.core.signals import Block

POWER_STEPS = 3
SPARE_DIRECTIONS = 6
SAMPLE_VALUES = 1 << 22
TIE = 1e-5


def nndsvd(passes: Passes, rank: int, random: np.random.Generator) -> Array:
    """Of each leading singular pair, the sign that holds more of it (Boutsidis and Gallopoulos, 2008).

    Atoms past the rank of the matrix are zero.
    """
    size = min(rank + SPARE_DIRECTIONS, passes.count, passes.width)
    directions = random.random((passes.width, size), np.float32) - np.float32(0.5)
    for _ in range(POWER_STEPS):
        basis = as_factor(directions, passes.dtype)
        grams, images = np.zeros((size, size)), np.zeros_like(basis)
        for gram, image in passes.map(partial(_power_step, basis, size)):
            grams += gram[:size, :size]
            images += image
        directions = _orthonormal(images[:, :size] @ np.linalg.eigh(grams)[1][:, ::-1])
    directions = directions[:, :rank]
    found = directions.shape[1]
    signed_energies = partial(_signed_energies, as_factor(directions, passes.dtype), found)
    ups, downs = sum(passes.map(signed_energies), np.zeros((2, 1)))
    positive, negative = np.maximum(directions.T, 0), np.maximum(-directions.T, 0)
    is_up = ups[:found] * row_norms(positive) ** 2 >= downs[:found] * row_norms(negative) ** 2
    return np.pad(unit_rows(np.where(is_up[:, None], positive, negative)), ((0, rank - found), (0, 0)))


def farthest_signals(passes: Passes, rank: int, random: np.random.Generator) -> Array:
    """The signal farthest from the mean, then again and again that farthest from the hull of those taken.

    The hull is their affine span and, once that holds every signal, the points themselves.
    """
    count = max(4 * rank, SAMPLE_VALUES * passes.count // max(passes.totals.stored, 1))
    sample = passes.take(passes.sample_rows(count, random)).astype(np.float64)
    squares = np.square(row_norms(sample))

    def distances(point: Array) -> Array:
        return squares - 2 * (sample @ point) + point @ point

    def signal(row: int) -> Array:
        return dense(sample[row : row + 1])[0]

    rows = [_farthest(distances(sample.mean(axis=0)))]
    from_span = from_points = from_first = distances(signal(rows[0]))
    flat = 100 * np.finfo(np.float32).eps ** 2 * from_span.max() + 1e-13 * squares.max()
    coordinates = np.zeros((rank, len(squares)))  # along orthonormal axes of the span
    for axis in range(rank - 1):
        widens = from_span.max() > flat
        rows.append(row := _farthest(from_span if widens else from_points))
        from_last = distances(signal(row))
        from_points = np.minimum(from_points, from_last)
        if widens:  # a step of Cholesky's method, on the products that the law of cosines gives
            products = (from_first + from_first[row] - from_last) / 2
            products -= coordinates[:axis, row] @ coordinates[:axis]
            coordinates[axis] = products / np.sqrt(from_span[row])
            from_span = from_span - np.square(coordinates[axis])
    return dense(sample[rows])


def random_signals(passes: Passes, rank: int, random: np.random.Generator) -> Array:
    return np.resize(dense(passes.take(passes.sample_rows(rank, random))), (rank, passes.width))


def _farthest(distances: Array) -> int:
    """Of those that only rounding tells apart, the first."""
    return int(np.argmax(distances >= distances.max() - TIE * abs(distances.max())))


def _power_step(basis: Array, size: int, block: Block) -> tuple[Array, Array]:
    scores = times(block.values, basis, size)
    return gram_of(scores, size), times(block.values, scores, size, transposed=True)


def _signed_energies(basis: Array, rank: int, block: Block) -> Array:
    scores = times(block.values, basis, rank)
    sides = np.maximum(scores, 0), np.minimum(scores, 0)
    return np.stack([np.square(side).sum(axis=0, dtype=float) for side in sides])


def _orthonormal(columns: Array) -> Array:
    """Gram-Schmidt by way of the Gram matrix, which is many times faster than QR on so thin a matrix."""
    gram = columns.T @ columns
    lengths = np.sqrt(gram.diagonal()) + np.finfo(np.float32).tiny
    lower = np.linalg.cholesky(gram / lengths / lengths[:, None] + 1e-10 * np.eye(len(gram)))
    return columns @ (np.linalg.inv(lower).T / lengths[:, None])
