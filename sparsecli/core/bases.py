"""Built-in families of atoms, for signals and patches of any shape."""

import warnings
from collections.abc import Callable
from functools import reduce
from math import isqrt, prod

import numpy as np

from sparsecli.core.arrays import Array, unit_rows
from sparsecli.core.memory import require_memory
from sparsecli.errors import UsageError

SAME_DIRECTION = 1 - 1e-9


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


def built_in_atoms(names: str, shape: tuple[int, ...]) -> tuple[Array, list[str]]:
    """The families joined by `+`, without repeated atoms, and each atom's name, such as `haar:17`."""
    families = list(dict.fromkeys(names.split("+")))
    makers = [_family(name) for name in families]
    size = 8 * (len(families) * prod(shape)) ** 2
    require_memory(3 * size, f"{names}: for {prod(shape):,} features it", "cut the signals shorter")
    parts = [np.kron(make(shape[:2]), cosines((shape[2],))) for make in makers]
    labels = [f"{name}:{n}" for name, part in zip(families, parts, strict=True) for n in range(len(part))]
    atoms = unit_rows(np.concatenate(parts))
    kept = np.arange(len(atoms)) if families == ["dct"] else distinct_rows(atoms)
    return atoms[kept], [labels[row] for row in kept]


def distinct_rows(atoms: Array) -> Array:
    """Of unit atoms, those that are neither zero nor an earlier one again, up to sign."""
    repeated = np.triu(np.abs(atoms @ atoms.T) > SAME_DIRECTION, 1).any(axis=0)
    return np.flatnonzero(~repeated & atoms.any(axis=1))


def cosines(sides: tuple[int, ...]) -> Array:
    """The orthonormal DCT-II basis."""
    lines = [np.cos(np.pi * np.outer(np.arange(side), np.arange(side) + 0.5) / side) for side in sides]
    return unit_rows(reduce(np.kron, lines))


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
    return atoms[np.linalg.norm(atoms, axis=1) > 1e-6]  # padding an odd side can cancel a detail


def _family(name: str) -> Callable[[tuple[int, ...]], Array]:
    if name in FAMILIES:
        return FAMILIES[name]
    import pywt

    if name in pywt.wavelist(kind="discrete") and pywt.Wavelet(name).orthogonal:
        return lambda sides: wavelets(name, sides)
    raise UsageError(
        f"{name}: is no file and no built-in family; those are {', '.join(FAMILIES)} "
        "and the orthogonal wavelets, such as haar, db4, sym4 and coif1"
    )


FAMILIES: dict[str, Callable[[tuple[int, ...]], Array]] = {"dct": cosines}
