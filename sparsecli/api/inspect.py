"""What a result holds, and what its atoms can be trusted to do."""

from collections.abc import Sequence
from functools import partial
from math import ceil
from typing import Any

import numpy as np
import scipy

from sparsecli.api.arguments import takes
from sparsecli.core.arrays import Array, unit_rows
from sparsecli.core.coherence import earlier_coherences
from sparsecli.core.dictionaries import as_result, checked_atoms
from sparsecli.core.parallel import Span, map_blocks, spans
from sparsecli.core.result import Result
from sparsecli.core.source import Source

TOP_FEATURES = 8
USUAL_NONZEROS = 256  # in a code, at most; it sizes the blocks that are read


@takes()
def inspect(result: Result | Array, **options: Any) -> dict[str, Any]:
    """Plain facts about a result or a matrix of atoms, as `sparsecli inspect --json` prints them."""
    result = as_result(result)
    facts = {"kind": result.kind, **result.summary, "settings": dict(result.settings)}
    if "atoms" in result:
        source = checked_atoms(result, "float64")
        atoms = source.whole()
        facts |= {"atoms": source.count, "features": source.width, **recovery_bounds(atoms)}
        if "feature_names" in result and len(names := result["feature_names"]) == source.width:
            facts["top_features"] = [_top_features(atom, names) for atom in atoms]
    if "atom_names" in result:
        facts["atom_names"] = [str(name) for name in result["atom_names"]]
    if "codes" in result:
        usage = _usage(result.column("codes"))
        facts |= {"unused_atoms": int((usage == 0).sum()), "atom_usage": usage.tolist()}
    return facts


def recovery_bounds(atoms: Array) -> dict[str, Any]:
    """With μ the mutual coherence, any fewer than 1 + 1/μ atoms are independent (the spark is no less), and
    matching pursuit and basis pursuit find every code of fewer than (1 + 1/μ)/2 atoms.
    """
    count, width = atoms.shape
    coherence = min(1.0, float(earlier_coherences(unit_rows(atoms)).max()))
    bound = 1 + 1 / max(coherence, 1e-12)
    independent = min(count, width, _largest_below(bound)) if atoms.any(axis=1).all() else 0
    return {
        "coherence": coherence,
        "spark_at_least": independent + 1,
        "guaranteed_sparsity": min(_largest_below(bound / 2), independent),
    }


def _largest_below(bound: float) -> int:
    """A bound that is whole but for rounding counts as whole."""
    return ceil(bound - 1e-6) - 1


def _top_features(atom: Array, names: Sequence[str]) -> dict[str, float]:
    top = np.argsort(-np.abs(atom), kind="stable")[:TOP_FEATURES]
    return {str(names[at]): float(atom[at]) for at in top if atom[at]}


def _usage(codes: Source) -> Array:
    """How many signals use each atom."""
    values = min(codes.width, USUAL_NONZEROS) if codes.is_sparse else codes.width
    blocks = map_blocks(partial(_count_users, codes), spans(codes.count, values, values), "Reading")
    return sum(blocks, np.zeros(codes.width, np.int64))


def _count_users(codes: Source, span: Span) -> Array:
    block = scipy.sparse.csr_array(codes.read(*span))
    used = block.indices if block.data.all() else block.indices[block.data != 0]
    return np.bincount(used, minlength=codes.width)
