"""What denoising and inpainting on a dictionary share. Atoms here are (count, height, width, channels)."""

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.errors import InputError

SIDES = {1: 8, 3: 7}  # of the atoms that are learned, by the channels


def learned_shape(picture: tuple[int, ...]) -> tuple[int, ...]:
    side = SIDES[picture[2]]
    return min(side, picture[0]), min(side, picture[1]), picture[2]


def check_fit(atoms: Array, picture: tuple[int, ...], name: str = "image") -> None:
    _, height, width, channels = atoms.shape
    if picture[0] < height or picture[1] < width:
        raise InputError(f"{name}: is smaller than the atoms of {width}x{height} pixels; drop --dictionary")
    if picture[2] < channels:
        raise InputError(f"{name}: is grey and the atoms are in colour; learn grey ones with --per-channel")


def layers(patch: tuple[int, ...], dtype: np.dtype) -> Array:
    """For each channel, a flattened patch that is one in that channel alone."""
    return np.tile(np.eye(patch[2], dtype=dtype), patch[0] * patch[1])


def centred(rows: Array, patch: tuple[int, ...]) -> Array:
    """Flattened patches, less the mean of each channel."""
    marks = layers(patch, rows.dtype)
    return rows - (rows @ marks.T / (patch[0] * patch[1])).dot(marks)
