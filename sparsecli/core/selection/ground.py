"""The atoms to choose from, and the rules on which of them go together."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from sparsecli.core.arrays import Array, row_norms, stack
from sparsecli.core.coding.packed import PackedAtoms
from sparsecli.core.coherence import earlier_coherences
from sparsecli.core.kernels import aligned_zeros
from sparsecli.core.parallel import spans
from sparsecli.core.source import ArraySource
from sparsecli.errors import UsageError

PADDING = 64  # atoms: whole groups of vectors on every tier
ROUNDING = 1e-6
NO_QUOTA = 2**30


class Ground(ArraySource):
    """Distinct unit atoms. `families` numbers each atom's family, and `quotas` gives that family's quota.

    No two chosen atoms may correlate by more than `max_coherence`; a cap that `yields` does so to go on.
    """

    def __init__(
        self,
        atoms: Array,
        families: Array | None = None,
        quotas: Array | None = None,
        max_coherence: float = 1.0,
        yields: bool = False,
    ) -> None:
        super().__init__(atoms)  # as a source, it is sent to a cluster's workers once
        self.atoms, self.families, self.quotas = atoms, families, quotas
        self.max_coherence, self.yields = max_coherence, yields
        self.padded_count = len(atoms) + -len(atoms) % PADDING

    def __reduce__(self) -> tuple[type, Any]:
        return type(self), (self.atoms, self.families, self.quotas, self.max_coherence, self.yields)

    def __len__(self) -> int:
        return len(self.atoms)

    @cached_property
    def packed(self) -> PackedAtoms:
        return PackedAtoms(self.atoms, np.ones(len(self)), self.atoms.dtype)

    @cached_property
    def padded_families(self) -> Array:
        return self.padded(self.families)

    @cached_property
    def coherence(self) -> float:
        return float(earlier_coherences(self.atoms).max())

    @property
    def room(self) -> int:
        """How many atoms the quotas let one signal use."""
        if self.families is None or self.quotas is None:
            return len(self)
        _, firsts, sizes = np.unique(self.families, return_index=True, return_counts=True)
        return int(np.minimum(sizes, self.quotas[firsts]).sum())

    def padded(self, values: Any) -> Array:
        """Values for each atom along the last axis, as the kernel reads them."""
        wider = aligned_zeros((*values.shape[:-1], self.padded_count), self.atoms.dtype)
        wider[..., : len(self)] = values
        return wider

    def gram(self, chosen: Array) -> Array:
        return self.padded(self.atoms[chosen] @ self.atoms.T)

    def subset(self, rows: Array) -> "Ground":
        families, quotas = (None if each is None else each[rows] for each in (self.families, self.quotas))
        return Ground(self.atoms[rows], families, quotas, self.max_coherence, self.yields)

    def in_own_span(self, signals: Array) -> tuple["Ground", Array]:
        """Both as coordinates in the atoms' span and the distance from it. No product changes."""
        basis, triangle = np.linalg.qr(self.atoms.T)
        inside = signals @ basis
        outside = inside @ basis.T
        outside -= signals
        atoms = np.pad(triangle.T, [(0, 0), (0, 1)])
        ground = Ground(atoms, self.families, self.quotas, self.max_coherence, self.yields)
        return ground, np.column_stack([inside, row_norms(outside).astype(inside.dtype)])

    @cached_property
    def neighbours(self) -> sparse.csr_array:
        """For each atom, those that `max_coherence` keeps from being chosen along with it."""
        if self.max_coherence == 1:
            return sparse.csr_array((len(self), len(self)), dtype=bool)
        blocks = (self.atoms[slice(*span)] for span in spans(len(self), self.atoms.size, len(self)))
        limit = self.max_coherence + ROUNDING
        return stack([sparse.csr_array(np.abs(block @ self.atoms.T) > limit) for block in blocks])

    def conflicts(self, chosen: Array) -> Array:
        """Chosen × all atoms: whether the one rules out the other, as it does itself."""
        conflicts = self.neighbours[chosen].toarray()
        conflicts[np.arange(len(chosen)), chosen] = True
        return conflicts

    def openings(self, chosen: Array) -> Iterator[Array]:
        """Masks of the atoms that may come next; the second is for when none in the first helps."""
        is_chosen = np.bincount(chosen, minlength=len(self)) > 0
        yield ~is_chosen if self.max_coherence == 1 else ~(is_chosen | is_chosen @ self.neighbours)
        if self.yields:
            yield ~is_chosen


def family_quotas(names: Sequence[str], quotas: Mapping[str, int]) -> tuple[Array, Array]:
    """Each atom's family and its quota. The family is what stands before the colon in its name."""
    known, families = np.unique([name.rpartition(":")[0] or name for name in names], return_inverse=True)
    if unknown := sorted(set(quotas) - set(known)):
        raise UsageError(
            f"--quotas: the ground set has no family {unknown[0]!r}; it has {', '.join(known[:20])}"
        )
    return families, np.array([quotas.get(name, NO_QUOTA) for name in known], np.int32)[families]
