import numpy as np
import pytest


def _awkward(seed, count=5):
    random = np.random.default_rng(seed)
    width, atoms = random.integers(1, 20), random.integers(1, 70)
    signals, normal = random.standard_normal((count, width)), random.standard_normal((atoms, width))
    dictionary = [
        random.integers(-1, 2, normal.shape),
        random.integers(0, 2, normal.shape),
        normal[random.integers(atoms // 3 + 1, size=atoms)] * random.choice([-1, 0, 1], (atoms, 1)),
        random.integers(-2, 3, (atoms, width // 2 + 1)) @ random.integers(-2, 3, (width // 2 + 1, width)),
        normal * 10 ** random.uniform(-1, 1, (atoms, 1)),
        1 + 0.1 * normal,
    ][seed % 6]
    known = random.random(signals.shape) < 0.7 if seed % 4 == 0 else np.ones(signals.shape, bool)
    dtype = random.choice([np.float32, np.float64])
    return (
        (np.rint(2 * signals) * known).astype(dtype),
        dictionary.astype(dtype),
        None if known.all() else known,
    )


@pytest.fixture
def awkward():
    """By a seed: integer signals, atoms with ties, copies, dependences or unequal lengths; some masks."""
    return _awkward
