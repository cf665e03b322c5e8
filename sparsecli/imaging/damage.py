"""Cutting the damage in a plane into pieces of work, so that the cost follows the damage alone."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise, product
from typing import TypeAlias

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.imaging.windows import near

MARGIN = 24  # of context around narrow damage: the reach of a search, and a patch
CELL = 32
MOST_CELLS = 18  # along a piece's side
FIXED_COST = 3000  # what a piece costs beyond its area, in pixels
PACK, MOST_PACKED = 16, 20_000  # pieces, and the pixels of one
BLOCK, WIDE_BLOCKS = 4, 5  # a hole is wide where a square of this many blocks fits into it
RIM_BLOCKS = 2
HOLE_MARGINS = 64, 256
STRETCH = 512  # pixels of a long hole in one piece

Box: TypeAlias = tuple[slice, slice]


@dataclass(frozen=True)
class Piece:
    box: Box  # all that is looked at
    own: Array  # the pixels within it that this piece fills


def narrow_pieces(wanted: Array) -> Iterator[Piece]:
    """Pieces that share out the `wanted` pixels, each with a margin."""
    cells = _blocks(wanted, CELL, np.logical_or)
    for rows, columns in _cheapest(cells, 0, 0)[1]:
        top, left = rows.start * CELL, columns.start * CELL
        marks = wanted[top : rows.stop * CELL, left : columns.stop * CELL]
        yield _piece(marks, top, left, MARGIN, wanted.shape)


def packs(pieces: Iterable[Piece]) -> list[list[Piece]]:
    """Small pieces in groups, to be filled side by side as one. Whole margins keep them apart."""
    alone: list[Piece] = []
    small: list[Piece] = []
    for piece in pieces:
        is_apart = piece.own[MARGIN:-MARGIN, MARGIN:-MARGIN].sum() == piece.own.sum()
        (small if is_apart and piece.own.size < MOST_PACKED else alone).append(piece)
    small.sort(key=lambda piece: len(piece.own))
    return [[piece] for piece in alone] + [small[at : at + PACK] for at in range(0, len(small), PACK)]


def side_by_side(plane: Array, pack: list[Piece]) -> Array:
    """The pieces' boxes in a row, the shorter ones drawn out with their last rows."""
    if len(pack) == 1:
        return plane[pack[0].box]
    rows = np.arange(max(len(piece.own) for piece in pack))
    return np.hstack([plane[piece.box].take(rows, axis=0, mode="clip") for piece in pack])


def wide_holes(unknown: Array) -> list[Piece]:
    """The holes in `unknown` (height, width, channels) whose middle no patch can reach from known values."""
    empty = any_channel(_blocks(unknown, BLOCK, np.logical_and))
    middles = ~near(~empty, WIDE_BLOCKS // 2)
    if not middles.any():
        return []
    from scipy import ndimage

    labels, _ = ndimage.label(near(middles, WIDE_BLOCKS // 2 + RIM_BLOCKS))
    holes = []
    for label, core in enumerate(ndimage.find_objects(labels), 1):
        depth = BLOCK * int(ndimage.distance_transform_cdt(labels[_widened(core, 1)] == label).max())
        # A long hole is cut up, as the box around all of it may be the whole plane.
        stretches = [_stretches(span, max(STRETCH, 8 * depth) // BLOCK) for span in core]
        margin = int(np.clip(2 * depth, *HOLE_MARGINS))
        if max(map(len, stretches)) > 1:
            margin = max(margin, depth + MARGIN)
        for rows, columns in product(*stretches):
            if (blocks := labels[rows, columns] == label).any():
                marks = blocks.repeat(BLOCK, 0).repeat(BLOCK, 1)
                marks = marks[: len(unknown) - rows.start * BLOCK, : unknown.shape[1] - columns.start * BLOCK]
                hole = _piece(marks, rows.start * BLOCK, columns.start * BLOCK, margin, unknown.shape)
                holes.append(Piece(hole.box, hole.own & any_channel(unknown[hole.box])))
    return [hole for hole in holes if hole.own.any()]


def any_channel(marks: Array) -> Array:
    """A new array that is true for each pixel with a marked channel. `any` is slow along a short axis."""
    return reduce(np.logical_or, np.moveaxis(marks, 2, 0), np.zeros(marks.shape[:2], bool))


def _piece(marks: Array, top: int, left: int, margin: int, shape: tuple[int, ...]) -> Piece:
    """Of the marked pixels, whose array starts at (top, left) in a plane of that shape."""
    core = _tightened(marks, top, left)
    box = _widened(core, margin)
    borders = [
        (inner.start - outer.start, min(outer.stop, length) - inner.stop)
        for inner, outer, length in zip(core, box, shape, strict=False)
    ]
    return Piece(box, np.pad(marks[_tightened(marks, 0, 0)], borders))


def _cheapest(cells: Array, top: int, left: int) -> tuple[int, list[Box]]:
    """A cost, and boxes that hold all marked cells. A box is cut if it is too large, or if that pays."""
    if not cells.any():
        return 0, []
    box = _tightened(cells, top, left)
    cells, (top, left) = cells[_tightened(cells, 0, 0)], (box[0].start, box[1].start)
    height, width = cells.shape
    whole = FIXED_COST + (height * CELL + 2 * MARGIN) * (width * CELL + 2 * MARGIN), [box]
    fits = max(height, width) <= MOST_CELLS
    if fits and cells.mean() > 0.5:
        return whole
    parts = -(-max(height, width) // MOST_CELLS) if not fits else 2
    cut = max(height, width) * (parts // 2) // parts
    if height >= width:
        first, second = _cheapest(cells[:cut], top, left), _cheapest(cells[cut:], top + cut, left)
    else:
        first, second = _cheapest(cells[:, :cut], top, left), _cheapest(cells[:, cut:], top, left + cut)
    parted = first[0] + second[0], first[1] + second[1]
    return whole if fits and whole[0] <= parted[0] else parted


def _blocks(marks: Array, side: int, combine: np.ufunc) -> Array:
    """One value for each square of that side; those at the far edges may be smaller."""
    for _ in range(2):
        combined = marks[::side].copy()
        for start in range(1, side):
            part = marks[start::side]
            combine(combined[: len(part)], part, out=combined[: len(part)])
        marks = combined.swapaxes(0, 1)
    return marks


def _tightened(marks: Array, top: int, left: int) -> Box:
    rows, columns = np.flatnonzero(marks.any(axis=1)) + top, np.flatnonzero(marks.any(axis=0)) + left
    return np.s_[int(rows[0]) : int(rows[-1]) + 1, int(columns[0]) : int(columns[-1]) + 1]


def _widened(box: Box, margin: int) -> Box:
    rows, columns = (slice(max(0, span.start - margin), span.stop + margin) for span in box)
    return rows, columns


def _stretches(span: slice, most: int) -> list[slice]:
    parts = -(-(span.stop - span.start) // most)
    return [
        slice(*ends) for ends in pairwise(np.linspace(span.start, span.stop, parts + 1, dtype=int).tolist())
    ]
