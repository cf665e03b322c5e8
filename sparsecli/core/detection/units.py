"""Bringing features of unlike scale to one unit."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sparsecli.core.arrays import Array, dense
from sparsecli.core.signals import Block

UNLIKE = 4  # a ratio of spreads, or of level to spread, past which a dictionary overlooks the lesser
CONSTANT_SPREAD = 1e-3  # the change that counts as one unit in a constant feature, as a share of its value
ENOUGH_VALUES = 1 << 19  # of one channel
LARGEST = 1e15  # keeps the squares of float32 finite


@dataclass(frozen=True)
class Units:
    """A feature's value x counts as (x − offset) / scale."""

    offsets: Array
    scales: Array

    @classmethod
    def common(cls, normal: Block) -> Self:
        """One for all features, which leaves the directions of signals alone."""
        width, dtype = normal.values.shape[1], normal.values.dtype
        size = np.sqrt(normal.energy / (len(normal) * width)) or 1
        return cls(np.zeros(width, dtype), np.full(width, size, dtype))

    @classmethod
    def standard(cls, normal: Block, channels: int) -> Self:
        """The mean and the standard deviation of each channel. In a table every feature is one."""
        (means, spreads), dtype = _moments(normal, channels), normal.values.dtype
        least = spreads[spreads > 0].min() if spreads.any() else np.abs(means).max() or 1
        scales = np.where(spreads > 0, spreads, CONSTANT_SPREAD * np.where(means != 0, np.abs(means), least))
        repeats = normal.values.shape[1] // channels
        return cls(np.tile(means, repeats).astype(dtype), np.tile(scales, repeats).astype(dtype))

    def __call__(self, block: Block) -> Block:
        with np.errstate(over="ignore"):
            values = dense(block.values) - self.offsets
            values /= self.scales
        if block.known is not None:
            values[~block.known] = 0
        return Block(values.clip(-LARGEST, LARGEST, out=values), block.known)


def are_unlike(normal: Block, channels: int) -> bool:
    means, spreads = _moments(normal, channels)
    varying = spreads[spreads > 0]
    is_lifted = np.linalg.norm(means) > UNLIKE * np.linalg.norm(spreads)
    return bool(varying.size and (varying.max() > UNLIKE * varying.min() or is_lifted))


def _moments(normal: Block, channels: int) -> tuple[Array, Array]:
    """Means and standard deviations. A spread that rounding explains is zero."""
    normal = normal[:: max(1, len(normal) * normal.values.shape[1] // (channels * ENOUGH_VALUES))]
    values = dense(normal.values).reshape(-1, channels)
    known = None if normal.known is None else normal.known.reshape(-1, channels)
    counts = len(values) if known is None else np.maximum(known.sum(axis=0), 1)
    means = values.sum(axis=0, dtype=np.float64) / counts
    deviations = values - means if known is None else (values - means) * known
    spreads = np.sqrt(np.einsum("ij,ij->j", deviations, deviations) / counts)
    rounding = max(np.finfo(values.dtype).eps, 1e-13) * np.abs(means)
    return means, np.where(spreads > rounding, spreads, 0)
