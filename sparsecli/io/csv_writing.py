"""Writing CSV that a spreadsheet reads as it is meant: text stays text, and is never evaluated."""

import re
from collections.abc import Iterable

from sparsecli.core.arrays import Matrix, dense
from sparsecli.core.source import Source
from sparsecli.io.matrices.text import as_text, is_text
from sparsecli.io.number_text import number_table
from sparsecli.io.output_file import OutputFile

FORMULA = re.compile(r"[\t\r]|\s*[-+=@]")
NUMBER = re.compile(r"[-+]\d+(\.\d+)?")
NEEDS_QUOTES = re.compile(r'[",;\t\r\n]|^\s*$')


def write_csv(file: OutputFile, source: Source, blocks: Iterable[Matrix], name: str) -> None:
    numbered = [name] if source.width == 1 else [f"{name}_{column}" for column in range(source.width)]
    header = list(numbered if source.feature_names is None else source.feature_names)
    names = None if source.signal_names is None else iter(source.signal_names)
    file.write(_text_row(header if names is None else ["signal", *header]) + b"\n")
    for block in blocks:
        if is_text(source.dtype):
            rows = [_text_row(row) + b"\n" for row in dense(block).tolist()]
        else:
            table = number_table(block)
            rows = [table] if names is None else table.splitlines(keepends=True)
        if names is not None:
            rows = [_text_row([next(names)]) + b"," + row for row in rows]
        file.write(b"".join(rows))


def _text_row(values: Iterable[object]) -> bytes:
    return ",".join(_text_cell(as_text(value)) for value in values).encode(errors="backslashreplace")


def _text_cell(text: str) -> str:
    if FORMULA.match(text) and not NUMBER.fullmatch(text):
        text = f"'{text}"  # quotes alone do not stop a spreadsheet from evaluating it
    return '"' + text.replace('"', '""') + '"' if NEEDS_QUOTES.search(text) else text
