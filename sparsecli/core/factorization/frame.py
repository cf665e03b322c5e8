"""The coordinates in which a fit works: signals of about unit length, from an origin that suits the model."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from sparsecli.core.arrays import Array, dense
from sparsecli.core.factorization.passes import Passes
from sparsecli.core.memory import require_memory
from sparsecli.core.parallel import BLOCK_VALUES
from sparsecli.core.products import with_values
from sparsecli.core.signals import Block
from sparsecli.errors import InputError
from sparsecli.settings.factorization import Factorizing

FLAT = {4: 1e-10, 8: 1e-13}  # a direction with this share of the largest variance holds only rounding


@dataclass(frozen=True)
class Frame:
    """Working signals are `(signals − origin) @ whitening / scale`."""

    origin: Array
    scale: float
    whitening: Array | None = None
    colouring: Array | None = None  # undoes the whitening

    def inward(self, atoms: Array) -> Array:
        moved = atoms - self.origin
        return (moved if self.whitening is None else moved @ self.whitening) / self.scale

    def outward(self, atoms: Array) -> Array:
        atoms = atoms.astype(np.float64) * self.scale
        return (atoms if self.colouring is None else atoms @ self.colouring) + self.origin


def framed(passes: Passes, settings: Factorizing) -> tuple[Passes, Frame]:
    """Missing entries come out as their feature's mean, for a start.

    Convex codes allow any origin. The features' minima move with the data, and leave zeros where they are.
    """
    origin, whitening, colouring = np.zeros(passes.width), None, None
    if passes.totals.has_missing:
        passes = passes.changed(partial(_filled, passes.features.means.astype(passes.dtype)))
    if settings.whiten:
        origin = passes.features.means
        whitening, colouring = _whitening(passes, origin)
        passes = passes.changed(partial(_whitened, origin, whitening), whitening.shape[1])
    elif settings.is_convex:
        origin = passes.features.minima * (passes.features.left_out == 0)
        passes = passes.changed(partial(_moved, origin.astype(passes.dtype)))
    scale = float(np.sqrt(passes.totals.energy / passes.count)) or 1.0
    return passes.changed(partial(_divided, scale)), Frame(origin, scale, whitening, colouring)


def _whitening(passes: Passes, means: Array) -> tuple[Array, Array]:
    """From the correlations, so that no feature is lost for its units."""
    subject = f"--whiten: the covariance of {passes.width:,} features"
    require_memory(64.0 * passes.width**2, subject, "drop --whiten")
    scatter = sum(passes.map(partial(_scatter, means)), np.zeros(1)) / passes.count
    spreads = np.sqrt(scatter.diagonal())
    if not (varies := spreads > 4 * np.finfo(np.float64).eps * np.abs(means)).any():
        raise InputError(f"{passes.name}: all its signals are the same; drop --whiten")
    weights = varies / np.where(varies, spreads, 1)
    variances, axes = np.linalg.eigh(scatter * weights * weights[:, None])
    kept = variances > FLAT[passes.dtype.itemsize] * variances[-1]
    axes, lengths = axes[:, kept], np.sqrt(variances[kept])
    return weights[:, None] * axes / lengths, (axes * lengths).T * spreads


def _scatter(means: Array, block: Block) -> Array:
    return sum((part.T @ part for part in _centred(means, block)), np.zeros(1))


def _whitened(means: Array, whitening: Array, block: Block) -> Block:
    parts = [part @ whitening for part in _centred(means, block)]
    return Block(np.concatenate(parts, dtype=block.values.dtype))


def _centred(means: Array, block: Block) -> Iterator[Array]:
    step = max(1, BLOCK_VALUES // len(means))
    return (dense(block.values[start : start + step]) - means for start in range(0, len(block), step))


def _filled(means: Array, block: Block) -> Block:
    return block if block.known is None else Block(np.where(block.known, block.values, means), block.known)


def _moved(origin: Array, block: Block) -> Block:
    values = block.values
    if isinstance(values, np.ndarray):
        return Block(values - origin, block.known)
    return Block(with_values(values, values.data - origin[values.indices]))


def _divided(scale: float, block: Block) -> Block:
    if isinstance(block.values, np.ndarray):
        return Block(np.divide(block.values, scale, order="C"), block.known)
    values = block.values
    indices, indptr = (each.astype(np.int32, copy=False) for each in (values.indices, values.indptr))
    return Block(sparse.csr_array((values.data / scale, indices, indptr), shape=values.shape))
