"""The loop of every factorizer: a pass that improves the codes, then the atoms.

Each factor runs ahead of its fit by a share of its last move. That share grows while the objective falls,
and is cut when it rises (Ang and Gillis, 2019). The best atoms so far are kept, and theirs is the history.
"""

import numpy as np

from sparsecli.core.arrays import Array, dense, row_norms
from sparsecli.core.factorization.model import Model
from sparsecli.core.factorization.passes import Passes
from sparsecli.core.iteration import Iteration, State, iterate, random_for
from sparsecli.core.products import as_factor

FIRST_MOMENTUM = 0.5
GROWTH, CEILING_GROWTH, CUT = 1.05, 1.01, 1.5
LEAST_WINDOW, WINDOW = 4, 10  # passes over which the gain is judged
YOUNG = 80  # passes; a shorter fit has cost little, so it is held to a stricter tolerance
PATIENCE = 40  # passes, for an objective that never stops swinging
LEAST_STAKE = 0.01  # of the objective, for a start that was already good
EXACT = 1e-8  # an objective with this share of the energy counts as none
CANDIDATES = 32  # signals looked at to replace an idle atom
START, REVIVAL = range(2)  # occasions for random numbers


class Alternation(Iteration):
    label = "Factorizing"

    def __init__(self, model: Model, passes: Passes, seed: int, run: int, initial: Array | None) -> None:
        self.model, self.passes, self.seed, self.run, self.initial = model, passes, seed, run, initial

    def start(self) -> State:
        model, atoms, codes = self.model, self.initial, None
        if atoms is None and model.warm_up:
            plain = Model(model.settings, model.rank, self.passes)
            warm = iterate(Alternation(plain, self.passes, self.seed, self.run, None), model.warm_up).state
            atoms, codes = warm["loadings"][:, : model.rank].T, warm["codes_ahead"]
            codes[:, : model.rank] *= row_norms(atoms)
        elif atoms is None:
            atoms = model.first_atoms(self.passes, random_for(self.seed, START, self.run), self.run > 0)
        loadings, codes = as_factor(model.feasible(atoms).T, model.dtype), model.first_codes(codes)
        return {
            **dict.fromkeys(("loadings", "loadings_ahead", "best"), loadings),
            "codes": codes,
            "codes_ahead": as_factor(codes, model.dtype),
            "least": np.array(np.inf),
            "recent": np.full(WINDOW + 1, np.inf),  # objectives, the last one first
            "weights": np.zeros(model.rank),
            "momentum": np.array([FIRST_MOMENTUM, 1, FIRST_MOMENTUM]),
        }

    def step(self, state: State, number: int) -> float:
        model, codes, ahead = self.model, state["codes"], state["codes_ahead"]
        momentum = float(state["momentum"][0]) if number and model.extrapolates else 0.0
        turn = model.turn(state["loadings_ahead"], momentum, number == 0)
        sums = model.code_pass(self.passes, turn, codes, ahead)
        loadings = model.fit_atoms(sums, turn.loadings)
        objective, scored = model.score(self.passes, turn, sums, ahead, loadings)
        fell = objective <= state["recent"][0]
        state["loadings_ahead"] = (
            model.atoms_ahead(loadings, state["loadings"], momentum) if fell else loadings
        )
        state["momentum"] = _adapted(state["momentum"], fell)
        state["loadings"], state["recent"] = loadings, np.append(objective, state["recent"][:-1])
        weights = model.weights(sums, loadings)
        if objective < state["least"]:
            state["best"], state["least"], state["weights"] = scored, np.array(objective), weights
            if model.keeps_codes:
                state["best_codes"] = ahead[:, : model.rank].copy()
        if not weights.all():
            self._revive(state, np.flatnonzero(weights == 0), number)
        if not fell:
            ahead[:] = codes
        return float(state["least"])

    def settled(self, state: State, history: list[float]) -> bool:
        """Where noise makes up most of the objective, a gain is judged against all that was gained."""
        stake = np.clip(history[0] - history[-1], LEAST_STAKE * history[-1], history[-1])
        stake += EXACT * self.model.totals.energy
        enough = self.model.settings.tolerance * stake * min(1, len(history) / YOUNG)
        window = min(max(LEAST_WINDOW, len(history) // 4), WINDOW)
        is_level = np.ptp(state["recent"][: window + 1]) * WINDOW / window < enough
        return bool(is_level) or (len(history) > PATIENCE and history[-1 - PATIENCE] - history[-1] < enough)

    def _revive(self, state: State, idle: Array, number: int) -> None:
        """An atom that carries nothing gives way to what some badly fitted signals lack."""
        rank, random = self.model.rank, random_for(self.seed, REVIVAL, self.run, number)
        start, stop = self.passes.spans[random.integers(len(self.passes.spans))]
        rows = start + np.sort(random.permutation(stop - start)[: CANDIDATES + len(idle)])
        signals = dense(self.passes.take(rows))
        residuals = signals - state["codes"][rows, :rank] @ state["loadings"][:, :rank].T
        worst = np.resize(np.argsort(-row_norms(residuals), kind="stable"), len(idle))
        fresh = self.model.replacements(signals[worst], residuals[worst])
        for name in ("loadings", "loadings_ahead"):
            state[name][:, idle] = fresh.T
        for name in ("codes", "codes_ahead"):
            state[name][:, idle] = 0


def _adapted(before: Array, fell: bool) -> Array:
    """The momentum, its ceiling, and the last one that worked, after a pass."""
    momentum, ceiling, worked = before
    if fell:
        return np.array([min(GROWTH * momentum, ceiling), min(CEILING_GROWTH * ceiling, 1), momentum])
    return np.array([momentum / CUT, worked, worked])
