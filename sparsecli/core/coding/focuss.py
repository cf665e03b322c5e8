"""FOCUSS (Gorodnitsky and Rao 1997): a local minimum of Σ|a|^p with aD = x, or with ‖x − aD‖ ≤ max_error.

Each iteration takes the code of least norm after weighting the atoms by |a|^(1 − p/2). At first the weights
are smoothed, which avoids most poor minima (Chartrand and Yin 2008).
"""

import numpy as np

from sparsecli.core.arrays import Array, row_norms
from sparsecli.core.coding.coder import Coded
from sparsecli.core.coding.linear_system import SystemCoder
from sparsecli.core.observer import check_stop
from sparsecli.settings.coding import DEFAULT_EXPONENT

FAINT = 1e-6  # of the largest contribution: an atom below this is dropped for good
SMOOTHING_DECAY, LEAST_SMOOTHING = 0.75, 0.003  # as shares of the largest weight
GOLDEN = 0.618034
NEGLIGIBLE = 1e-14  # an eigenvalue, as a share of the largest


class Focuss(SystemCoder):
    @property
    def exponent(self) -> float:
        return DEFAULT_EXPONENT if self.coding.exponent is None else self.coding.exponent

    def objective(self, coded: Coded) -> float:
        return float((np.abs(coded.codes.data, dtype=np.float64) ** self.exponent).sum())

    def solve(self, features: Array, signals: Array, bounds: Array) -> tuple[Array, Array]:
        directions = self.decomposed(features)[2]  # within their span the equations are independent
        atoms, inside = self.atoms[:, features] @ directions.T, signals @ directions.T
        outside = row_norms(signals - inside @ directions)
        slacks = np.sqrt(np.maximum((bounds * (1 - self.resolution)) ** 2 - outside**2, 0))
        codes, converged = np.zeros((len(signals), len(atoms))), np.zeros(len(signals), bool)
        for row, (signal, slack) in enumerate(zip(inside, slacks, strict=True)):
            converged[row] = self._iterate(atoms, signal, slack, codes[row])
        return codes, converged

    def _iterate(self, atoms: Array, signal: Array, bound: float, code: Array) -> bool:
        lengths = np.linalg.norm(atoms, axis=1)
        support = np.flatnonzero(lengths)
        # Equal atoms would share a weight for ever, on a saddle, unless they start slightly apart.
        scales = uneven = 1 + 0.001 * (support * GOLDEN % 1)
        for taken in range(1, self.iterations + 1):
            check_stop()
            smoothing = SMOOTHING_DECAY**taken if SMOOTHING_DECAY**taken > LEAST_SMOOTHING else 0
            if not support.size:
                return True
            weights = scales * least_norm(atoms[support] * scales[:, None], signal, bound)
            shares = np.abs(weights) * lengths[support]
            change = (np.abs(weights - code[support]) * lengths[support]).max()
            kept = shares > (-1 if smoothing and shares.any() else FAINT * shares.max())
            code[support] = weights * kept
            if not smoothing and kept.all() and change <= self.tolerance * shares.max():
                return True
            support, weights = support[kept], np.abs(weights[kept])
            scales = np.hypot(weights / weights.max(initial=0), smoothing) ** (1 - self.exponent / 2)
            if smoothing and support.size:
                scales *= uneven
        return False


def least_norm(atoms: Array, signal: Array, bound: float) -> Array:
    """The shortest code whose residual is within `bound`, or else as short as any."""
    is_overcomplete = len(atoms) >= len(signal)
    gram = atoms.T @ atoms if is_overcomplete else atoms @ atoms.T
    if is_overcomplete and not bound:  # a code that fits and lies in the atoms' column space is the shortest
        code = atoms @ np.linalg.solve(gram + NEGLIGIBLE * gram.trace() * np.eye(len(gram)), signal)
        if np.linalg.norm(signal - code @ atoms) < 1e-10 * np.linalg.norm(signal):
            return code
    values, vectors = np.linalg.eigh(gram)
    kept = values > NEGLIGIBLE * values[-1]
    values, vectors = values[kept], vectors[:, kept]
    # The signal's coordinates along the right singular vectors.
    coordinates = signal @ vectors if is_overcomplete else (atoms @ signal) @ vectors / np.sqrt(values)
    slack = bound**2 - max(signal @ signal - coordinates @ coordinates, 0)
    shrunk = coordinates / (values + (_ridge(values, coordinates, slack) if slack > 0 else 0))
    return atoms @ (vectors @ shrunk) if is_overcomplete else vectors @ (shrunk * np.sqrt(values))


def _ridge(values: Array, coordinates: Array, slack: float) -> float:
    """The ridge that adds `slack` to the squared error, by Newton's method on 1/error in 1/ridge."""
    inverse = 0.0
    for _ in range(100):
        left = 1 / (1 + inverse * values)
        parts = (coordinates * left) ** 2
        excess = np.sqrt(parts.sum() / slack) - 1
        if excess < 1e-13:
            break
        inverse += excess * parts.sum() / (parts @ (values * left))
    return 1 / inverse if inverse else np.inf
