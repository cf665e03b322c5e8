"""One rank's factors: the best of some starts, in a fixed order and scale."""

from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array, row_norms, unit_rows
from sparsecli.core.factorization.alternation import Alternation
from sparsecli.core.factorization.frame import Frame
from sparsecli.core.factorization.model import Model
from sparsecli.core.factorization.passes import Passes
from sparsecli.core.iteration import iterate
from sparsecli.settings.factorization import FACTORIZERS, Factorizing


@dataclass(frozen=True)
class Fit:
    """In the working frame, with the atom that carries most first."""

    atoms: Array  # of unit length, unless the codes are convex
    codes: Array | None  # only where a coder could not find them
    history: Array  # the objective of a signal, in the signals' own units
    settled: bool


def fit(
    passes: Passes,
    frame: Frame,
    settings: Factorizing,
    rank: int,
    seed: int,
    run: int = 0,
    initial: Array | None = None,
) -> Fit:
    model: Model = FACTORIZERS[str(settings.method)].load()(settings, rank, passes, frame)
    outcome = iterate(Alternation(model, passes, seed, run, initial), settings.iterations)
    order = np.argsort(-outcome.state["weights"], kind="stable")
    atoms, codes = outcome.state["best"].T[order], None
    if model.keeps_codes:
        codes = outcome.state["best_codes"][:, order] * row_norms(atoms).astype(atoms.dtype)
    history = np.array(outcome.history) * frame.scale**model.power / passes.count
    return Fit(atoms if settings.is_convex else unit_rows(atoms), codes, history, outcome.settled)


def best_fit(
    passes: Passes, frame: Frame, settings: Factorizing, rank: int, seed: int, initial: Array | None
) -> tuple[Fit, dict[str, Array]]:
    """The first start is `initial` or the model's own, the rest are random. Also returns how they compare."""
    best = fit(passes, frame, settings, rank, seed, 0, initial)
    if settings.restarts == 1:
        return best, {}
    atoms, objectives = [best.atoms], [best.history[-1]]
    for run in range(1, settings.restarts):
        rival = fit(passes, frame, settings, rank, seed, run)
        atoms.append(rival.atoms)
        objectives.append(rival.history[-1])
        best = rival if rival.history[-1] < best.history[-1] else best
    centre = passes.features.means if settings.is_convex and rank > 1 else 0
    likeness = [_matched(best.atoms - centre, other - centre) for other in atoms if other is not best.atoms]
    return best, {"stability": np.mean(likeness, axis=0), "restart_objectives": np.array(objectives)}


def _matched(atoms: Array, others: Array) -> Array:
    """Each atom's cosine with its partner, in the pairing with the largest sum."""
    from scipy.optimize import linear_sum_assignment

    cosines = (unit_rows(atoms) @ unit_rows(others).T).astype(np.float64).clip(-1, 1)
    return cosines[linear_sum_assignment(cosines, maximize=True)]
