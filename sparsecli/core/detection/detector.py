"""Scoring signals by how badly they are coded, and choosing the score above which they are flagged."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from sparsecli.core.arrays import Array, row_norms
from sparsecli.core.coding.coder import Coder, make_coder
from sparsecli.core.detection.units import Units
from sparsecli.core.parallel import map_blocks, spans
from sparsecli.core.result import Result
from sparsecli.core.signals import SCAN_WORK, Block
from sparsecli.errors import InputError, warn
from sparsecli.settings.coding import Coding

USUAL_SIZES = (0.001, 0.999)  # quantiles
TAIL = 10  # the highest scores, whose spacing is carried on past the last of them


@dataclass(frozen=True)
class Detector:
    """A score is (mean(r⁴) + g⁴)^¼ in `units`, for the residual r of the signal's code.

    The fourth power lets one wrong value, such as a click, stand out among many. Silence and a huge multiple
    of an atom both leave no residual, so g is how far the signal's root mean square lies outside `sizes`.
    """

    coder: Coder
    units: Units
    sizes: Array
    normal_scores: Array  # ascending, of normal signals that the atoms were not learned from

    @classmethod
    def around(cls, coder: Coder, units: Units, normal: Block) -> Self:
        """For `normal` signals that are in those units already. It has no normal scores yet."""
        return cls(coder, units, np.quantile(_sizes(normal), USUAL_SIZES), np.empty(0))

    @classmethod
    def stored(cls, dictionary: Result) -> Self:
        """From a dictionary whose atoms are checked and in the working precision."""
        atoms = dictionary.atoms
        offsets, scales, sizes, scores, sparsity = (
            np.asarray(dictionary.get(f"detector/{name}"))
            for name in ("offsets", "scales", "sizes", "normal_scores", "sparsity")
        )
        own = np.asarray(dictionary["detector/atoms"]) if "detector/atoms" in dictionary else atoms
        parts = (offsets, scales, sizes, scores, sparsity, own)
        if not (
            all(part.dtype.kind in "iuf" and part.size and np.isfinite(part).all() for part in parts)
            and offsets.shape == scales.shape == own.shape[1:] == atoms.shape[1:]
            and (sizes.shape, scores.ndim, sparsity.shape) == ((2,), 1, (1,))
            and scales.min() > 0
        ):
            raise InputError(f"{dictionary.name}: is damaged (/detector does not fit it); learn it again")
        coder = make_coder(np.ascontiguousarray(own, atoms.dtype), Coding(sparsity=int(sparsity[0])))
        return cls(coder, Units(offsets.astype(atoms.dtype), scales.astype(atoms.dtype)), sizes, scores)

    def arrays(self, with_atoms: bool) -> dict[str, Any]:
        """By their paths in a dictionary file."""
        parts = {**vars(self.units), "sizes": self.sizes, "normal_scores": self.normal_scores}
        parts["sparsity"] = np.array([self.coder.coding.sparsity])
        if with_atoms:
            parts["atoms"] = self.coder.atoms
        return {f"detector/{name}": part for name, part in parts.items()}

    def calibrated(self, scores: Array) -> Self:
        return replace(self, normal_scores=np.sort(scores))

    @property
    def work(self) -> float:
        return self.coder.work + SCAN_WORK * self.coder.atoms.shape[1]

    def __call__(self, block: Block) -> Array:
        block = self.units(block)
        errors = self.coder(block.values, block.known).codes @ self.coder.atoms
        errors -= block.values
        if block.known is not None:
            errors *= block.known
        spread = _sizes(Block(np.square(errors, out=errors), block.known))
        sizes = _sizes(block)
        gaps = sizes - sizes.clip(*self.sizes)
        return np.sqrt(np.hypot(spread, gaps**2)).astype(errors.dtype)

    def scores(self, block: Block) -> Array:
        """Of signals in memory, shared out among the workers."""
        pieces = [block[low:high] for low, high in spans(len(block), self.work, block.values.shape[1])]
        return np.concatenate(list(map_blocks(partial(Detector.__call__, self), pieces)))

    def threshold(self, false_alarms: float) -> float:
        """A new normal score exceeds the k-th highest of n with a chance of k / (n + 1)."""
        scores = self.normal_scores.astype(np.float64)
        value = np.quantile(scores, 1 - false_alarms, method="weibull")
        rank = false_alarms * (len(scores) + 1)
        if rank < 1:  # the tail is taken to be exponential
            tail = scores[-TAIL - 1 :]
            value -= np.log(rank) * (tail - tail[0]).sum() / max(1, len(tail) - 1)
        if rank < 0.5:
            warn(
                f"--false-alarms {false_alarms:g}: is rarer than {len(scores):,} held-out signals can show, "
                "so the threshold is extrapolated; train on more"
            )
        return max(float(value), 100 * float(np.finfo(self.coder.atoms.dtype).eps))  # rounding is no anomaly


def _sizes(block: Block) -> Array:
    """The root mean square of each signal's known values."""
    counts = block.values.shape[1] if block.known is None else np.maximum(block.known.sum(axis=1), 1)
    return row_norms(block.values) / np.sqrt(counts)
