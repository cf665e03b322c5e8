"""Built-in families of atoms, for signals and patches of any shape."""

import warnings
from collections.abc import Callable
from functools import reduce
from itertools import product
from math import isqrt, prod

import numpy as np

from sparsecli.core.arrays import Array, row_norms, stack, unit_rows
from sparsecli.core.coherence import distinct_rows, earlier_coherences
from sparsecli.core.memory import require_memory
from sparsecli.errors import InputError, UsageError

NEAR_COPY = 0.99


def basis_shape(width: int, patch_shape: tuple[int, ...] | None, patch_size: int | None) -> tuple[int, ...]:
    """(height, width, channels) of the signals. A bare width is a square patch if it can be, else a line."""
    if patch_size is None:
        side = isqrt(width)
        return patch_shape or ((side, side, 1) if side * side == width else (1, width, 1))
    if patch_size == width:
        return (1, width, 1)
    if width not in (patch_size**2, 3 * patch_size**2):
        raise UsageError(
            f"--patch-size: patches of {patch_size}x{patch_size} do not have the signals' {width} features; "
            f"give {width} for one-dimensional signals"
        )
    return (patch_size, patch_size, width // patch_size**2)


def picture_shape(width: int, stated: tuple[int, ...] | None, name: str) -> tuple[int, ...]:
    """The patches that atoms are for: as stated, else the grey or colour square that their width allows."""
    squares = [(isqrt(width // colours),) * 2 + (colours,) for colours in (1, 3)]
    for shape in [stated] if stated else squares:
        if prod(shape) == width and shape[2] in (1, 3):
            return shape
    raise InputError(f"{name}: its atoms of {width} features are not grey or colour patches")


def built_in_atoms(names: str, shape: tuple[int, ...]) -> tuple[Array, list[str]]:
    """The families joined by `+`, without repeated atoms, and each atom's name, such as `haar:17`."""
    families = list(dict.fromkeys(part for name in names.split("+") for part in PRESETS.get(name, [name])))
    makers = [_family(name) for name in families]
    count = sum(REDUNDANCY.get(name, 1) for name in families) * prod(shape)
    subject = f"{names}: for {prod(shape):,} features it"
    require_memory(32 * count * prod(shape), subject, "name fewer families, or cut the signals shorter")
    parts = [make(shape[:2]) for make in makers]
    atoms, colours = stack(parts), shape[2]
    kept = np.arange(len(atoms)) if names in FAMILIES else distinct_rows(atoms)  # each is varied in itself
    atoms = atoms if len(kept) == len(atoms) else atoms[kept]
    origins = [(name, n) for name, part in zip(families, parts, strict=True) for n in range(len(part))]
    labels = [f"{origins[row][0]}:{origins[row][1] * colours + n}" for row in kept for n in range(colours)]
    return atoms if colours == 1 else np.kron(atoms, cosines((colours,))), labels


def cosines(sides: tuple[int, ...]) -> Array:
    """The orthonormal DCT-II basis."""
    return reduce(np.kron, [_cosine_line(side) for side in sides if side > 1] or [np.ones((1, 1))])


def _cosine_line(side: int) -> Array:
    """All its values lie on one period of a cosine."""
    period = np.sqrt(2 / side) * np.cos(np.pi * np.arange(4 * side) / (2 * side))
    line, odd = np.full((side, side), np.sqrt(1 / side)), np.arange(1, 2 * side, 2)
    for frequency in range(1, side):
        line[frequency] = period[frequency * odd % len(period)]
    return line


def overcomplete_cosines(sides: tuple[int, ...]) -> Array:
    """Twice the DCT's frequencies along each side, centred."""
    lines = []
    for side in sides:
        waves = np.cos(np.pi * np.outer(np.arange(1, 2 * side), np.arange(side) + 0.5) / (2 * side))
        lines.append(np.concatenate([np.ones((1, side)), waves - waves.mean(axis=1, keepdims=True)]))
    return _varied(reduce(np.kron, lines))


def gabor(sides: tuple[int, ...]) -> Array:
    """Waves under Gaussian windows on a grid, at every octave of size that fits."""
    atoms = []
    for octave in range(max(1, (max(sides) // 4).bit_length() - 1)):
        size = 2**octave
        frequencies = np.array([0.08, 0.15, 0.23, 0.32]) / size
        if min(sides) == 1:  # a line can afford all frequencies under every window
            frequencies = np.arange(0.08 / size, 0.5, 0.08 / size)
        counts = [-(-side // (3 * size)) for side in sides]
        for centre in product(*(3 * size * (np.arange(count) - (count - 1) / 2) for count in counts)):
            places = _places(sides) - centre
            window = np.exp(-np.square(places).sum(axis=1) / (2 * (2.2 * size) ** 2))
            phases = 2 * np.pi * frequencies[:, None, None] * (_directions(sides, 8) @ places.T)
            atoms.append((window * np.array([np.cos(phases), np.sin(phases)])).reshape(-1, len(places)))
    return _varied(np.concatenate(atoms))


def edges(sides: tuple[int, ...]) -> Array:
    """Straight steps and lines, sharp and soft, at every offset."""
    across = _directions(sides, 2 * min(sides)) @ _places(sides).T
    distances = across[:, None] - (np.arange(max(sides) + 1) - max(sides) / 2)[:, None]
    steps = [np.tanh(distances / width) for width in (0.6, 1.5)]
    lines = [np.exp(-np.square((distances - 0.5) / width)) for width in (0.9, 1.8)]
    return _varied(np.reshape([*steps, *lines], (-1, prod(sides))))


def _places(sides: tuple[int, ...]) -> Array:
    """Each pixel's coordinates from the middle."""
    return np.indices(sides).reshape(len(sides), -1).T - (np.array(sides) - 1) / 2


def _directions(sides: tuple[int, ...], count: int) -> Array:
    if min(sides) == 1:
        return np.eye(2)[[np.argmax(sides)]]
    angles = np.pi * np.arange(count) / count
    return np.column_stack([np.sin(angles), np.cos(angles)])


def _varied(atoms: Array) -> Array:
    """The constant atom, and then these, centred, without flat ones and near copies."""
    centred = atoms - atoms.mean(axis=1, keepdims=True)
    atoms = unit_rows(np.concatenate([np.ones((1, atoms.shape[1])), centred[row_norms(centred) > 0.01]]))
    return atoms[earlier_coherences(atoms) <= NEAR_COPY]


def wavelets(name: str, sides: tuple[int, ...]) -> Array:
    """To the deepest level, wrapped round the edges. Orthonormal if the sides are powers of two."""
    import pywt

    sides = tuple(side for side in sides if side > 1) or (1,)
    axes = tuple(range(1, len(sides) + 1))
    impulses = np.eye(prod(sides)).reshape(-1, *sides)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # that the filters wrap
        levels = pywt.wavedecn(impulses, name, "periodization", max(1, (min(sides) - 1).bit_length()), axes)
    bands = [levels[0], *(band for level in levels[1:] for band in level.values())]
    atoms = np.concatenate([band.reshape(len(impulses), -1) for band in bands], axis=1).T
    return unit_rows(atoms[row_norms(atoms) > 1e-6])  # padding an odd side can cancel a detail


def _family(name: str) -> Callable[[tuple[int, ...]], Array]:
    if name in FAMILIES:
        return FAMILIES[name]
    import pywt

    if name in pywt.wavelist(kind="discrete") and pywt.Wavelet(name).orthogonal:
        return lambda sides: wavelets(name, sides)
    raise UsageError(
        f"{name}: is no file and no built-in family; those are {', '.join([*FAMILIES, *PRESETS])} "
        "and the orthogonal wavelets, such as haar, db4, sym4 and coif1"
    )


FAMILIES: dict[str, Callable[[tuple[int, ...]], Array]] = {
    "dct": cosines,
    "odct": overcomplete_cosines,
    "gabor": gabor,
    "edges": edges,
}
REDUNDANCY = {"odct": 4, "gabor": 24, "edges": 9}  # roughly the most atoms a feature
PRESETS = {"rich": ["dct", "haar", "db4", "coif1", "gabor", "edges", "odct"]}
