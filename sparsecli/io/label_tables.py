"""Labels in a text file, as they are typed, or saved from pandas, R or a spreadsheet."""

import csv
from collections.abc import Collection
from pathlib import Path

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.errors import InputError

USUAL_NAMES = ("labels", "label", "y", "Y", "gnd", "target", "classes")
DELIMITERS = {".csv": ",", ".tsv": "\t"}
TEXT_SUFFIXES = (".txt", *DELIMITERS)


def read_label_table(path: Path, counts: Collection[int]) -> Array:
    """`counts` are the numbers of labels that fit: one line more, unlike all the others, is a header."""
    rows = _rows(path)
    column = _column(path, rows[0])
    for line, row in enumerate(rows, 1):
        if len(row) != len(rows[0]):
            raise InputError(f"{path}: line {line} is empty or has other columns than the first; correct it")
    labels = [row[column].strip() for row in rows]
    is_spare = len(labels) - 1 in counts and len(labels) not in counts and labels[0] not in labels[1:]
    first = int(is_spare or len(rows[0]) > 1)
    if "" in labels[first:]:
        raise InputError(f"{path}: line {labels.index('', first) + 1} has no label; give it one")
    return np.array(labels[first:], object)


def _rows(path: Path) -> list[list[str]]:
    delimiter = DELIMITERS.get(path.suffix.lower())
    try:
        lines = path.read_text("utf-8-sig").rstrip("\n").split("\n")
        return list(csv.reader(lines, delimiter=delimiter)) if delimiter else [[line] for line in lines]
    except (UnicodeError, csv.Error) as error:
        raise InputError(f"{path}: cannot be read as text in UTF-8 ({error}); save it so") from error


def _column(path: Path, header: list[str]) -> int:
    """The only one, not counting the unnamed row names of pandas and R; or else that of a usual name."""
    if len(header) == 1 or (len(header) == 2 and not header[0]):
        return len(header) - 1
    for name in USUAL_NAMES:
        if name in header:
            return header.index(name)
    raise InputError(
        f"{path}: has {len(header)} columns; keep only the labels, or head their column 'labels'"
    )
