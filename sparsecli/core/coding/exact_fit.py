"""Basis pursuit by augmented Lagrangians: the least ‖a‖₁ with aD = x.

The equations are first made orthonormal, which changes no solution. Now and then an iterate is corrected on
its own support, and accepted once it fits and a feasible dual point closes the gap.
"""

from abc import abstractmethod
from collections.abc import Generator
from typing import TypeAlias

import numpy as np

from sparsecli.core.arrays import Array, row_norms
from sparsecli.core.coding.descent import Problem
from sparsecli.core.coding.linear_system import SystemCoder
from sparsecli.core.observer import check_stop
from sparsecli.settings.coding import Coding

# Yields codes, dual points and the iterations taken, and is sent which of those signals to go on with.
Iterates: TypeAlias = Generator[tuple[Array, Array, Array], Array, None]


class ExactFit(SystemCoder):
    @abstractmethod
    def iterates(self, atoms: Array, signals: Array) -> Iterates:
        """For atoms with orthonormal columns, and signals of unit length."""

    def solve(self, features: Array, signals: Array, bounds: Array) -> tuple[Array, Array]:
        atoms, sizes, directions = self.decomposed(features)
        inside = signals @ directions.T
        rows = np.flatnonzero(row_norms(inside) > self.resolution)
        lengths = row_norms(inside / sizes)
        targets = (inside / sizes)[rows] / lengths[rows, None]
        codes, converged = np.zeros((len(signals), len(atoms))), np.ones(len(signals), bool)
        iterates, going = self.iterates(atoms, targets), np.ones(len(rows), bool)
        is_first = True
        while rows.size:
            trials, duals, taken = next(iterates) if is_first else iterates.send(going)
            for row, *iterate in zip(rows, targets, trials, duals, strict=True):
                codes[row], converged[row] = self._certified(atoms, *iterate)
            going, is_first = ~converged[rows] & (taken < self.iterations), False
            rows, targets = rows[going], targets[going]
        return codes * lengths[:, None], converged

    def _certified(self, atoms: Array, signal: Array, code: Array, dual: Array) -> tuple[Array, bool]:
        support = np.flatnonzero(code)
        used, weights = atoms[support], code[support]
        if len(support) <= 2 * len(signal):
            damped = used @ used.T + 1e-13 * np.eye(len(support))
            wanted = np.column_stack([used @ (signal - weights @ used), np.sign(weights) - used @ dual])
            moves = np.linalg.solve(damped, wanted)
            weights, duals = weights + moves[:, 0], np.array([dual, dual + moves[:, 1] @ used])
            weights[np.abs(weights) < self.resolution] = 0
        else:
            duals = dual[None]
        norm = np.abs(weights).sum()
        floor = (duals @ signal / np.maximum(np.abs(duals @ atoms.T).max(axis=1), 1e-300)).max()
        if np.linalg.norm(signal - weights @ used) > self.tolerance or norm - floor > self.tolerance * norm:
            return code, False
        return np.bincount(support, weights, len(code)), True


class Bregman(ExactFit):
    """A lasso by coordinate descent, its residual added back to the signal each time (Yin et al. 2008)."""

    solver, first_penalty, last_penalty = "cd", 1e-4, 1e-4  # as shares of the least that empties a code

    def iterates(self, atoms: Array, signals: Array) -> Iterates:
        problem = Problem(atoms, Coding(l1=1, method=self.solver, iterations=self.iterations), np.float64)
        count, rank = atoms.shape
        emptying, share = np.abs(signals @ atoms.T).max(axis=1), self.first_penalty
        batch, duals = problem.batch(signals, None, emptying), np.zeros_like(signals)
        accuracy = 0.1
        while True:
            batch.factors = share * emptying
            batch.signals[:, :rank] = signals + batch.factors[:, None] * duals
            duals = problem.descend(batch, accuracy)[0][:, :rank] / batch.factors[:, None]
            batch.taken += 1
            going = yield batch.codes[:, :count] / problem.scale, duals, batch.taken
            batch = batch.subset(going, np.float64)
            signals, duals, emptying = signals[going], duals[going], emptying[going]
            share, accuracy = max(share / 3, self.last_penalty), max(accuracy / 3, self.tolerance / 4)


class Palm(Bregman):
    """The primal augmented Lagrangian (Yang et al. 2013): FISTA inside, and ever more weight on the fit."""

    solver, first_penalty = "fista", 0.1


class Dalm(ExactFit):
    """The dual augmented Lagrangian (Yang and Zhang 2011): the code is the multiplier of |Dy| ≤ 1.

    It runs in bursts of Halpern's iteration. After each, a signal's step moves towards the ratio of how far
    its code and its Dy went.
    """

    def iterates(self, atoms: Array, signals: Array) -> Iterates:
        steps, taken = np.full((len(signals), 1), 1 / np.sqrt(atoms.shape[1])), 0
        state = signals @ atoms.T  # the code plus step·Dy, which clipping takes apart again
        while True:
            anchor, burst = state, min(20 + taken // 4, self.iterations - taken)
            for turn in range(1, burst + 1):
                check_stop()
                codes, clipped = _parted(state, steps)
                duals = signals - (codes - clipped) @ atoms
                plain = codes + duals @ atoms.T
                state = (anchor + turn * (2 * plain - state)) / (turn + 1) if turn < burst - 1 else plain
            taken += burst
            going = yield codes, duals / steps, np.full(len(codes), taken)
            signals, steps = signals[going], steps[going]
            (codes, clipped), before = _parted(state[going], steps), _parted(anchor[going], steps)
            ratios = (row_norms(codes - before[0]) + 1e-300) / (row_norms(clipped - before[1]) + 1e-300)
            factors = np.sqrt(ratios.clip(1 / 16, 16))[:, None]
            state, steps = codes + factors * clipped, factors * steps


def _parted(state: Array, steps: Array) -> tuple[Array, Array]:
    clipped = np.minimum(np.maximum(state, -steps), steps)
    return state - clipped, clipped
