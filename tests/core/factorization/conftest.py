import numpy as np
import pytest


@pytest.fixture
def mixtures():
    """Non-negative signals that are sparse mixtures of sparse atoms, with those unit atoms."""

    def mixtures(count=120, width=30, rank=4, noise=0.0, seed=0):
        random = np.random.default_rng(seed)
        atoms = random.gamma(1, size=(rank, width)) * (random.random((rank, width)) < 0.5)
        atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
        signals = random.dirichlet(np.full(rank, 0.3), count) @ atoms
        return np.maximum(signals + noise * random.standard_normal(signals.shape), 0), atoms

    return mixtures
