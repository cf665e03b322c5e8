"""What a command finds: arrays by their paths in the result file, whole or block by block."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
import scipy

from sparsecli.core.arrays import Array, Matrix, dense, stack
from sparsecli.core.parallel import Span, map_blocks
from sparsecli.core.source import ArraySource, Source
from sparsecli.errors import InputError
from sparsecli.settings import VERSION

Totals: TypeAlias = Mapping[str, float]


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """Each of `arrays` and each figure of `summary` is also an attribute."""

    kind: str
    settings: Mapping[str, Any]  # every option that affects the result; "coder" holds those of its coder
    arrays: Mapping[str, Any]  # arrays, CSR arrays, lists of text, or functions that fetch an array
    summary: Mapping[str, Any] = field(default_factory=dict)
    name: str = "the result"  # what an error message calls it

    @property
    def atoms(self) -> Array:
        return self["atoms"]

    @property
    def codes(self) -> "scipy.sparse.csr_array":
        return self["codes"]

    @property
    def residual_norms(self) -> Array:
        return self["residual_norms"]

    @property
    def history(self) -> Array:
        return self["history"]

    @property
    def patch_shape(self) -> tuple[int, ...] | None:
        return tuple(self.settings.get("patch_shape") or ()) or None

    def column(self, path: str) -> Source:
        """An array with a row for each signal, to be read block by block."""
        values = self[path]
        return ArraySource(values[:, None] if values.ndim == 1 else values, f"{self.name}:/{path}")

    def get(self, path: str) -> Any:
        return self[path] if path in self.arrays else None

    def __contains__(self, path: str) -> bool:
        return path in self.arrays

    def __getitem__(self, path: str) -> Any:
        if path not in self.arrays:
            raise InputError(f"{self.name}: has no /{path}; it holds {', '.join(self.arrays)}")
        value = self.arrays[path]
        return value() if callable(value) else value

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("arrays", ()):
            return self[name]
        if name in vars(self).get("summary", ()):
            return self.summary[name]
        raise AttributeError(name)

    def __repr__(self) -> str:
        return f"<{self.kind}: {', '.join(self.arrays)}>"


@dataclass(frozen=True)
class Part:
    """One block of a stream: its rows of each per-signal array, and its terms of each sum."""

    columns: Mapping[str, Matrix]
    totals: Totals = field(default_factory=dict)


@dataclass(frozen=True)
class Stream:
    """A result whose per-signal arrays are still to be computed, for a file to take as they come."""

    head: Result
    spans: Sequence[Span]
    compute: Callable[[Span], Part]  # as `map_blocks` wants it
    label: str
    summarize: Callable[[Totals], Mapping[str, Any]] = lambda totals: {}

    def parts(self, skip: int = 0) -> Iterator[Part]:
        return map_blocks(self.compute, self.spans[skip:], self.label)

    def finished(self, totals: Totals, columns: Mapping[str, Any]) -> Result:
        summary = {**self.head.summary, **self.summarize(totals)}
        return replace(self.head, arrays={**self.head.arrays, **columns}, summary=summary)

    def collect(self) -> Result:
        """The whole result, in memory."""
        totals: Counter[str] = Counter()
        pieces: dict[str, list[Matrix]] = {}
        filled: dict[str, Array] = {}  # as the blocks arrive, so that a large matrix is never held twice
        for (start, stop), part in zip(self.spans, self.parts(), strict=True):
            totals.update(part.totals)
            for path, rows in part.columns.items():
                if start == 0 and isinstance(rows, np.ndarray) and rows.ndim > 1:
                    filled[path] = np.empty((self.spans[-1][1], *rows.shape[1:]), rows.dtype)
                if path in filled:
                    filled[path][start:stop] = dense(rows)
                else:
                    pieces.setdefault(path, []).append(rows)
        return self.finished(totals, {**filled, **{path: stack(rows) for path, rows in pieces.items()}})


def settings_of(source: Source, **options: Any) -> dict[str, Any]:
    """The settings of a result that was computed from `source`."""
    chosen = {name: value for name, value in options.items() if value is not None}
    return {"version": VERSION, **source.recipe, **chosen}


def labels_of(source: Source, per_signal: bool = True) -> dict[str, Any]:
    """The names that a result takes over from its input, and where its signals were cut from."""
    labels = {} if source.feature_names is None else {"feature_names": source.feature_names}
    return labels | signal_labels_of(source) if per_signal else labels


def signal_labels_of(source: Source) -> dict[str, Any]:
    """Those labels that concern the signals, for a result that has nothing to say of features."""
    labels = {"signal_names": source.signal_names, **source.origins()}
    return {path: values for path, values in labels.items() if values is not None}


def to_json(figures: Mapping[str, Any]) -> str:
    return json.dumps(figures, allow_nan=False, default=lambda value: value.tolist())


def relative_error(squared_error: float, energy: float) -> float:
    return float(np.sqrt(squared_error / energy)) if energy else 0.0
