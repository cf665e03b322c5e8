"""The pictures that `inspect --plot` draws. Mosaics need no plotting library; curves do."""

from math import isqrt
from pathlib import Path
from typing import Any

import numpy as np

from sparsecli.core.arrays import Array, dense
from sparsecli.core.bases import basis_shape
from sparsecli.core.result import Result
from sparsecli.errors import UsageError, missing_extra
from sparsecli.imaging.mosaic import mosaic
from sparsecli.imaging.plane import Plane
from sparsecli.io.atomic import atomic_output
from sparsecli.io.images import kind_of, write_image

CURVE_FORMATS = ("png", "jpg", "jpeg", "tif", "tiff", "webp")
MOST_WAVEFORMS = MOST_SIGNALS = 256


def draw(result: Result, what: str | None, path: Path) -> None:
    what = what or ("ranks" if "rank_curve" in result else "atoms")
    if what == "atoms" and "signals" in result:
        signals = result.column("signals")
        rows = dense(signals.take(np.unique(np.linspace(0, signals.count - 1, MOST_SIGNALS, dtype=int))))
        result = Result(result.kind, result.settings, {**result.arrays, "atoms": np.nan_to_num(rows)})
    if what == "atoms" and (shape := _picture_shape(result)):
        plane = Plane(mosaic(result.atoms, shape))
        write_image(path, kind_of(plane), [plane])
        return
    format = path.suffix.lower().lstrip(".")
    if format not in CURVE_FORMATS:
        raise UsageError(f"{path}: curves are drawn as {', '.join(CURVE_FORMATS)}; use such a name")
    if what == "atoms":
        figure = _waveforms(result.atoms[:MOST_WAVEFORMS], (result.patch_shape or (1,))[-1])
    elif what == "ranks":
        figure = _curve(result["rank_curve"][:, 0], result["rank_curve"][:, 1], "rank", "held-out error")
    else:
        figure = _curve(np.arange(1, len(result.history) + 1), result.history, "iteration", "objective")
    with atomic_output(path) as file:
        figure.savefig(file, format=format, dpi=100)


def _picture_shape(result: Result) -> tuple[int, ...] | None:
    """Named features are no pixels, even if their number is a square."""
    if result.patch_shape is None and "feature_names" in result:
        return None
    shape = basis_shape(result.atoms.shape[1], result.patch_shape, None)
    return shape if min(shape[:2]) > 1 and shape[2] in (1, 3) else None


def _figure(width: float, height: float) -> Any:
    try:
        from matplotlib.figure import Figure
    except ImportError as error:
        raise missing_extra("--plot: drawing curves", "plot") from error
    return Figure((width, height), layout="constrained")


def _curve(across: Array, up: Array, across_label: str, up_label: str) -> Any:
    figure = _figure(6, 4)
    axes = figure.subplots()
    axes.plot(across, up, marker="o" if len(up) < 50 else None)
    axes.set(xlabel=across_label, ylabel=up_label)
    axes.xaxis.get_major_locator().set_params(integer=True)
    return figure


def _waveforms(atoms: Array, channels: int) -> Any:
    """A grid of cells on one pair of axes, which is far quicker than axes for each."""
    columns = max(1, isqrt(len(atoms) // 2))
    rows = -(-len(atoms) // columns)
    figure = _figure(max(6, 1.5 * columns), max(2, 0.6 * rows))
    axes = figure.subplots()
    axes.axis("off")
    times = np.linspace(0.1, 0.97, atoms.shape[1] // channels)
    for number, atom in enumerate(atoms):
        row, column = divmod(number, columns)
        axes.set_prop_cycle(None)
        axes.plot(
            column + times, 0.45 * atom.reshape(-1, channels) / (np.abs(atom).max() or 1) - row, linewidth=0.8
        )
        axes.text(column, -row, str(number), fontsize=7, color="grey", va="center")
    axes.set(xlim=(0, columns), ylim=(0.5 - rows, 0.5))
    return figure
