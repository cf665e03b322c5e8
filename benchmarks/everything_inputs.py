"""The made-up inputs of everything.py. Nothing was tuned on them."""

from functools import cache

import numpy as np
from scipy import ndimage, sparse

from sparsecli.core.arrays import unit_rows

WIDTH, ATOMS, SPARSITY, RANK = 50, 180, 6, 12


@cache
def planted(count, width=WIDTH, atoms=ATOMS, dtype=np.float32):
    """Unit signals of a few smooth atoms and some noise, and those atoms."""
    random = np.random.default_rng(width)
    truth = unit_rows(ndimage.uniform_filter1d(random.standard_normal((atoms, width), dtype), 2))
    used = random.integers(atoms, size=count * SPARSITY)
    codes = sparse.csr_array(
        (random.laplace(size=len(used)).astype(dtype), used, np.arange(count + 1) * SPARSITY), (count, atoms)
    )
    noise = 0.2 / width**0.5 * random.standard_normal((count, width), dtype)
    return unit_rows(unit_rows(codes @ truth) + noise), truth


@cache
def mixtures(count, width=300):
    """Non-negative signals of a low rank, with noise, and their atoms."""
    random = np.random.default_rng(0)
    atoms = random.gamma(0.5, size=(RANK, width))
    signals = random.dirichlet(np.full(RANK, 0.4), count) @ atoms + 0.1 * random.random((count, width))
    return signals.astype(np.float32), atoms.astype(np.float32)


@cache
def picture(pixels, channels=1, noise=0, seed=0):
    """Overlapping shaded discs, which have the edges and the statistics of a photograph."""
    random, side = np.random.default_rng(seed), int(pixels**0.5)
    image = np.full((side, side + 3, channels), 128.0)
    radii = 3 * (1 + random.pareto(1.5, side * side // 150)).clip(max=side / 8).astype(int)
    for radius in np.sort(radii)[::-1]:
        top, left = random.integers(side, size=2)
        part = image[top : top + 2 * radius, left : left + 2 * radius]
        down, across = np.indices(part.shape[:2]) / radius - 1
        inside = down**2 + across**2 < 1
        part[inside] = random.uniform(40, 200) + random.normal(0, 15, channels) + 15 * down[inside, None]
    image = ndimage.gaussian_filter(image, (0.7, 0.7, 0)) + random.normal(0, noise, image.shape)
    return np.rint(image).clip(0, 255).astype(np.uint8).squeeze()
