"""Learning coupled dictionaries: atoms for the features, and for each its detail and its regressor."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from sparsecli.core.arrays import Array, row_norms, scale_rows, unit_rows
from sparsecli.core.coding.coder import make_coder
from sparsecli.core.learning.loop import Learned, learn
from sparsecli.core.memory import require_memory
from sparsecli.core.parallel import map_blocks
from sparsecli.core.signals import Block
from sparsecli.imaging.stack import Stack
from sparsecli.imaging.upscaling.anchored import Anchors, by_atom
from sparsecli.imaging.upscaling.coupled import Coupled
from sparsecli.imaging.upscaling.examples import Crop, Examples, collect_crops
from sparsecli.imaging.upscaling.sparse import codes_of
from sparsecli.imaging.upscaling.windows import DETAIL_SIDE, WINDOW_SIDE, features_of
from sparsecli.settings.learning import Learning
from sparsecli.settings.upscaling import COUPLED_ATOMS, COUPLED_EXAMPLES

ATOMS_AT_ONCE = 16  # whose examples fit in the cache
EXAMPLES_PER_ATOM = 1000  # fewer would not pin down its regressor
SAMPLE_PER_ATOM = 64  # examples from which the atoms themselves are learned
BLOCK_PER_ATOM, LEAST_BLOCK = 200, 20_000
# Lengths of features, in units of their page's mean step between pixels.
FLAT, FAINT = 0.1, 2.0
# Both count as so many examples: the pull towards the regressor of all examples, and that towards none.
PRIOR, RIDGE = 30.0, 0.2
FEW = 50_000  # examples: fewer are mostly copies of one another, and both pulls grow
HIGH_RIDGE = 1.0


@dataclass(frozen=True)
class Trained:
    dictionary: Coupled
    learned: Learned
    examples: int


def train(images: Sequence[Stack], scale: int, learning: Learning, seed: int) -> Trained | None:
    """None if the images are too small or too flat to give any example."""
    wanted = learning.count or COUPLED_EXAMPLES
    require_memory(8.0 * wanted * (1 + scale**2), f"--count: {wanted:,} patches", "lower it")
    crops = collect_crops(images, scale, wanted, seed)
    if not (total := sum(map(len, crops))):
        return None
    count = learning.atoms or max(1, min(COUPLED_ATOMS, total // EXAMPLES_PER_ATOM))
    products = 32.0 * count * WINDOW_SIDE**2 * (WINDOW_SIDE**2 + (DETAIL_SIDE * scale) ** 2)
    require_memory(products, f"--atoms: learning {count:,} regressors", "ask for fewer")
    blocks = _blocks(crops, max(BLOCK_PER_ATOM * count, LEAST_BLOCK))
    step = max(1, total // max(SAMPLE_PER_ATOM * count, LEAST_BLOCK))
    features, details = map(np.concatenate, zip(*map_blocks(partial(_sample, step), blocks), strict=True))
    if not len(features):
        return None
    if learning.atoms is None:  # a drawing is mostly flat
        count = min(count, max(1, len(features) // 20))
    learned = learn(Block(unit_rows(features), None), replace(learning, atoms=count), seed)
    high_atoms, regressors = _high_atoms(learned, features, details), _regressors(learned.atoms, blocks)
    return Trained(Coupled(scale, learned.coding, learned.atoms, high_atoms, regressors), learned, total)


def _blocks(crops: list[Crop], size: int) -> list[list[Crop]]:
    """Runs of crops with about `size` examples each."""
    numbers = (np.cumsum(list(map(len, crops))) - 1) // size
    starts = [0, *(np.flatnonzero(np.diff(numbers)) + 1), len(crops)]
    return [crops[start:stop] for start, stop in pairwise(starts)]


def _sample(step: int, crops: list[Crop]) -> tuple[Array, Array]:
    """The features and details of every so many examples, but for the flat ones."""
    examples = Examples(crops)
    rows = examples.cut(np.arange(0, len(examples), step))
    features = features_of(rows)
    usable = row_norms(features) > FLAT
    return features[usable], rows[usable, WINDOW_SIDE**2 :]


def _weights(features: Array) -> Array:
    """Strong edges are harder to predict. Unweighted, a few of them would decide the fit."""
    return (1 / np.hypot(row_norms(features), FAINT)).astype(np.float32)


def _high_atoms(learned: Learned, features: Array, details: Array) -> Array:
    """The least-squares fit of the details to the features' codes, as Zeyde, Elad and Protter have it."""
    codes = codes_of(make_coder(learned.atoms, learned.coding), features)
    weighted = scale_rows(codes, _weights(features)).T
    gram = (weighted @ codes).toarray().astype(np.float64)
    gram[np.diag_indices_from(gram)] += HIGH_RIDGE * (np.trace(gram) / len(features) or 1)
    return np.linalg.solve(gram, weighted @ details).astype(np.float32)


def _regressors(atoms: Array, blocks: list[list[Crop]]) -> Array:
    """For each atom, the ridge regression of detail on window over the examples that are nearest to it."""
    parts = map_blocks(partial(_products, Anchors(atoms), len(atoms)), blocks, "Fitting")
    products, size = next(parts).astype(np.float64), WINDOW_SIDE**2
    for part in parts:
        products += part
    total = sum(len(crop) for block in blocks for crop in block)
    mean, scarcity = products.sum(axis=0) / total, 1 + (FEW / total) ** 2
    products += PRIOR * np.sqrt(scarcity) * mean
    products[..., :size] += RIDGE * scarcity * np.trace(mean) / size * np.eye(size)
    return np.linalg.solve(products[..., :size], products[..., size:]).astype(np.float32)


def _products(anchors: Anchors, count: int, crops: list[Crop]) -> Array:
    """For each atom, the weighted windowsᵀ @ [windows, details]."""
    examples, nearest = Examples(crops), np.concatenate([anchors.nearest(crop.low) for crop in crops])
    order, bounds = by_atom(nearest), np.cumsum([0, *np.bincount(nearest, minlength=count)])
    products = []
    for first in range(0, count, ATOMS_AT_ONCE):
        starts = bounds[first : first + ATOMS_AT_ONCE + 1]
        rows = examples.cut(order[starts[0] : starts[-1]])
        weighted = rows[:, : WINDOW_SIDE**2] * _weights(features_of(rows))[:, None]
        products += [
            weighted[start:stop].T @ rows[start:stop] for start, stop in pairwise(starts - starts[0])
        ]
    return np.array(products)
