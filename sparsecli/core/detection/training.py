"""Making a detector from normal signals: for `detect --train`, and to go with a learned dictionary."""

from dataclasses import replace
from typing import Any

import numpy as np

from sparsecli.core.arrays import Array, row_norms
from sparsecli.core.coding.coder import make_coder
from sparsecli.core.detection.detector import Detector
from sparsecli.core.detection.units import Units, are_unlike
from sparsecli.core.iteration import random_for
from sparsecli.core.learning.loop import Learned, learn
from sparsecli.core.signals import Block, Signals
from sparsecli.errors import InputError
from sparsecli.settings.coding import Coding
from sparsecli.settings.detection import DEFAULT_FALSE_ALARMS, MOST_SPARSITY
from sparsecli.settings.learning import Learning

FOLDS = 5
STRETCHES = 20  # of neighbouring patches or windows, which overlap and so are held out together
LEAST_SIGNALS = 2 * FOLDS
MOST_ATOMS = 128
# What is spent beside a dictionary, whether or not anyone will detect with it.
BRIEF_SIGNALS, BRIEF_VALUES, BRIEF_PASSES, BRIEF_SCORES = 4096, 1 << 18, 4, 400
SPLIT = 7  # an occasion for random numbers


def usual_sparsity(atoms: int, width: int) -> int:
    """Low, because enough atoms code anything."""
    return max(1, min(max(2, width // 12), MOST_SPARSITY, atoms // 2, width // 3))


def train_detector(sample: Block, signals: Signals, learning: Learning, wanted: float, seed: int) -> Detector:
    """Each fold of the sample is scored by atoms learned without it, until there are `wanted` scores.

    The first of those detectors is kept: one learned from everything would give lower scores than they did.
    """
    if len(sample) < LEAST_SIGNALS:
        raise InputError(
            f"{signals.name}: {len(sample)} signals are too few for a threshold; give {LEAST_SIGNALS} or more"
        )
    numbers = np.arange(len(sample))
    if signals.medium == "matrix":
        folds = random_for(seed, SPLIT).permutation(numbers) % FOLDS
    else:
        folds = numbers * min(STRETCHES, len(sample)) // len(sample) % FOLDS
    detectors, scores = [], []
    for fold in range(FOLDS):
        detectors.append(_learned_detector(sample[folds != fold], signals, learning, seed))
        scores.append(detectors[-1].scores(sample[folds == fold]))
        if sum(map(len, scores)) >= wanted:
            break
    return detectors[0].calibrated(np.concatenate(scores))


def detector_arrays(
    sample: Block, signals: Signals, learned: Learned, asked: Learning, seed: int
) -> dict[str, Any]:
    """What `detect -d` needs of a dictionary, by path. None of it is a training signal.

    Atoms learned on features of unlike scale know only the largest, and those learned on very few signals
    have seen them all. Then the detector gets a few atoms of its own.
    """
    count = min(BRIEF_SIGNALS, max(BRIEF_SCORES, BRIEF_VALUES // signals.width), len(sample))
    some = sample[np.linspace(0, len(sample) - 1, count).astype(int)]
    has_held_out = 2 * len(learned.held_out) < np.count_nonzero(row_norms(some.values)) * len(sample) / count
    if not has_held_out or (_takes_units(signals) and are_unlike(some, _channels(signals))):
        return _own_detector(some, signals, learned, asked, seed) if count >= LEAST_SIGNALS else {}
    coding = Coding(sparsity=asked.sparsity or usual_sparsity(*learned.atoms.shape))
    units = Units.common(some)
    detector = Detector.around(make_coder(learned.atoms, coding), units, units(some))
    scores = _with_blanks(detector, detector.scores(learned.held_out), some)
    return detector.calibrated(scores).arrays(with_atoms=False)


def _own_detector(
    some: Block, signals: Signals, learned: Learned, asked: Learning, seed: int
) -> dict[str, Any]:
    """For a small share of the effort that the dictionary took."""
    wanted = min(BRIEF_SCORES, max(1 / DEFAULT_FALSE_ALARMS, BRIEF_VALUES / signals.width))
    atoms = min(len(learned.atoms), MOST_ATOMS, len(some) // 4)
    brief = Learning(atoms=atoms, sparsity=asked.sparsity and min(asked.sparsity, atoms))
    if len(some) >= FOLDS * wanted:
        brief = replace(brief, method="online", iterations=min(4, max(2, len(learned.history) // 6)))
    else:  # several folds, each too small to need batches
        brief = replace(brief, method="approximate-ksvd", iterations=BRIEF_PASSES)
    return train_detector(some, signals, brief, wanted, seed).arrays(with_atoms=True)


def _learned_detector(normal: Block, signals: Signals, learning: Learning, seed: int) -> Detector:
    units = Units.standard(normal, _channels(signals)) if _takes_units(signals) else Units.common(normal)
    normal = units(normal)
    usable = int(normal.values.any(axis=1).sum())
    count = learning.atoms or max(learning.sparsity or 1, min(MOST_ATOMS, usable // 4, 8 * signals.width))
    sparsity = learning.sparsity or usual_sparsity(count, signals.width)
    if usable >= count or (usable and learning.atoms and learning.method is None):
        chosen = Learning(**{**learning.given(), "atoms": count, "sparsity": sparsity})
        atoms = learn(normal, chosen, seed, name=signals.name).atoms
    else:  # nearly nothing varies, and whatever does is unusual
        atoms = np.zeros((sparsity, signals.width), signals.dtype)
    return Detector.around(make_coder(atoms, Coding(sparsity=sparsity)), units, normal)


def _with_blanks(detector: Detector, scores: Array, some: Block) -> Array:
    """Learners hold out no zero signals, though flat patches and silence may be most of what is normal."""
    blank = np.flatnonzero(row_norms(some.values) == 0)
    count = round(len(scores) * min(20, len(blank) / max(1, len(some) - len(blank))))
    return np.append(scores, np.repeat(detector(some[blank[:1]]), count)) if count else scores


def _takes_units(signals: Signals) -> bool:
    """Pixels share a unit, and so do the counts of a sparse matrix."""
    return signals.medium != "images" and not signals.is_sparse


def _channels(signals: Signals) -> int:
    return signals.patch_shape[2] if signals.patch_shape else signals.width
