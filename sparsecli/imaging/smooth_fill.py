"""Filling unknown values smoothly, from coarse to fine. Images are (channels, height, width)."""

import numpy as np

from sparsecli.core.arrays import Array

STEPS = 12  # of conjugate gradients, at each scale
TENSION = 0.1  # the share of the membrane energy, which keeps the thin plate from overshooting


def smooth_fill(values: Array, known: Array) -> Array:
    """`values` where `known`, and elsewhere close to the thin plate under tension through them.

    `known` has one channel or all. A channel with nothing known comes back as zeros.
    """
    values = np.where(known, values, 0)
    if known.all() or values[0].size == 1:
        return values
    coarse, share = reduced(values, known)
    guess = enlarged(smooth_fill(coarse, share > 0), values.shape)
    return _relaxed(np.where(known, values, guess), (~known).astype(values.dtype))


def reduced(values: Array, known: Array) -> tuple[Array, Array]:
    """The mean of the known values in each 2×2 block, and the share of the block that they make up."""
    share = _block_means(known.astype(values.dtype))
    return _block_means(values * known) / np.maximum(share, 0.25), share


def enlarged(coarse: Array, shape: tuple[int, ...]) -> Array:
    """Linear interpolation back to the `shape` that `reduced` was given."""
    height, width = shape[-2:]
    return np.ascontiguousarray(_doubled(_doubled(coarse, 2)[..., :width], 1)[:, :height])


def gradient_energy(image: Array) -> Array:
    """The squared length of the gradient at each pixel, averaged over the channels."""
    down, across = np.diff(image, axis=1, append=image[:, -1:]), np.diff(image, append=image[..., -1:])
    return (down**2 + across**2).mean(axis=0)


def _doubled(image: Array, axis: int) -> Array:
    result = image.repeat(2, axis)
    quarter_steps, lines = np.moveaxis(np.diff(image, axis=axis) / 4, axis, 0), np.moveaxis(result, axis, 0)
    lines[1:-1:2] += quarter_steps
    lines[2::2] -= quarter_steps
    return result


def _block_means(image: Array) -> Array:
    if image.shape[1] % 2 or image.shape[2] % 2:
        image = np.pad(image, [(0, 0), (0, image.shape[1] % 2), (0, image.shape[2] % 2)], "edge")
    rows = image[:, ::2] + image[:, 1::2]
    return (rows[..., ::2] + rows[..., 1::2]) / 4


def _relaxed(image: Array, free: Array) -> Array:
    """Lower the bending energy by conjugate gradients, changing only the values where `free` is one."""
    direction = residual = -free * _stiffness(image)
    squares = float(np.vdot(residual, residual))
    for _ in range(STEPS):
        if squares < 1e-20:
            break
        response = free * _stiffness(direction)
        step = squares / float(np.vdot(direction, response))
        image += step * direction
        residual = residual - step * response
        squares, earlier = float(np.vdot(residual, residual)), squares
        direction = residual + squares / earlier * direction
    return image


def _stiffness(image: Array) -> Array:
    curvature = _laplacian(image)
    return _laplacian(curvature) + TENSION * curvature


def _laplacian(image: Array) -> Array:
    """Of the grid as a graph, so that the image's edge is free."""
    result = np.zeros_like(image)
    down, across = image[:, 1:] - image[:, :-1], image[..., 1:] - image[..., :-1]
    result[:, 1:] += down
    result[:, :-1] -= down
    result[..., 1:] += across
    result[..., :-1] -= across
    return result
