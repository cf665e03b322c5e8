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
    ups, downs = sum(
        passes.map(partial(_signed_energies, as_factor(directions, passes.dtype), rank)), np.zeros((2, 1))
    )
    positive, negative = np.maximum(directions.T, 0), np.maximum(-directions.T, 0)
    found = len(positive)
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

    def farthest(distances: Array) -> Array:
        row = int(np.argmax(distances >= distances.max() - TIE * abs(distances.max())))
        return dense(sample[row : row + 1])[0]

    atoms, axes = [farthest(distances(sample.mean(axis=0)))], np.zeros((0, passes.width))
    from_span = from_points = distances(atoms[0])
    flat = 100 * np.finfo(np.float32).eps ** 2 * from_span.max() + 1e-13 * squares.max()
    while len(atoms) < rank:
        if from_span.max() > flat:
            atoms.append(farthest(from_span))
            axis = atoms[-1] - atoms[0]
            axes = np.concatenate([axes, unit_rows((axis - (axes @ axis) @ axes)[None])])
            from_span = from_span - np.square(sample @ axes[-1] - atoms[0] @ axes[-1])
        else:
            atoms.append(farthest(from_points))
        from_points = np.minimum(from_points, distances(atoms[-1]))
    return np.array(atoms)


def random_signals(passes: Passes, rank: int, random: np.random.Generator) -> Array:
    return np.resize(dense(passes.take(passes.sample_rows(rank, random))), (rank, passes.width))


def _power_step(basis: Array, size: int, block: Block) -> tuple[Array, Array]:
    scores = times(block.values, basis, size)
    return gram_of(scores, size), times(block.values, scores, size, transposed=True)


def _signed_energies(basis: Array, rank: int, block: Block) -> Array:
    scores = times(block.values, basis, rank)
    return np.stack(
        [np.square(part(scores, 0)).sum(axis=0, dtype=float) for part in (np.maximum, np.minimum)]
    )


def _orthonormal(columns: Array) -> Array:
    """Gram-Schmidt by way of the Gram matrix, which is many times faster than QR on so thin a matrix."""
    gram = columns.T @ columns
    lengths = np.sqrt(gram.diagonal()) + np.finfo(np.float32).tiny
    lower = np.linalg.cholesky(gram / lengths / lengths[:, None] + 1e-10 * np.eye(len(gram)))
    return columns @ (np.linalg.inv(lower).T / lengths[:, None])
