"""What `encode` does differently when the dictionary is split among the workers."""

from dataclasses import replace
from typing import Any

import numpy as np

from sparsecli.api.arguments import AtomsLike, as_dictionary, as_source, check_features
from sparsecli.core.arrays import Matrix
from sparsecli.core.coding.penalty import penalty_advice
from sparsecli.core.dictionaries import plain_dictionary
from sparsecli.core.memory import require_memory
from sparsecli.core.result import Result, Stream
from sparsecli.core.signals import Signals
from sparsecli.core.unloaded import Unloaded


def as_unloaded(atoms: AtomsLike, signals: Signals, patch_size: int | None) -> Result:
    """As `as_dictionary`, but no copy of the atoms is made."""
    if isinstance(atoms, str):
        atoms = as_dictionary(atoms, signals, patch_size)
    atoms = plain_dictionary(atoms if isinstance(atoms, Result) else Unloaded.of(as_source(atoms, "atoms")))
    unloaded = atoms.arrays.get("atoms")
    if not isinstance(unloaded, Unloaded):
        unloaded = Unloaded.of(atoms.column("atoms"))
    check_features(atoms, unloaded.rows, signals)
    return replace(atoms, arrays={**atoms.arrays, "atoms": unloaded.in_precision(signals.dtype.name)})


def in_one_block(stream: Stream, signals: Signals) -> Stream:
    """Solved here and now: the workers hold the atoms, and so cannot share out the signals as well."""
    size = 2.0 * signals.count * signals.width * signals.dtype.itemsize
    require_memory(
        size, f"{signals.name}: a parallel method, which holds all the signals,", "use --method cd"
    )
    whole = (0, signals.count)
    part = stream.compute(whole)
    return replace(stream, spans=[whole], compute=lambda span: part)


def split_advice(signals: Matrix, coder: Any) -> str:
    """The advice depends on each signal's largest correlation alone."""
    return penalty_advice(coder.largest_correlations(signals)[:, None], np.ones((1, 1)), coder.coding)
