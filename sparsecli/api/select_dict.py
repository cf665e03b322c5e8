"""Selecting atoms from a ground set."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from sparsecli.api.arguments import AtomsLike, SignalsLike, as_dictionary, as_signals, takes
from sparsecli.core.arrays import unit_rows
from sparsecli.core.bases import basis_shape
from sparsecli.core.coherence import distinct_rows
from sparsecli.core.result import Result, labels_of, settings_of
from sparsecli.core.selection.ground import Ground, family_quotas
from sparsecli.core.selection.run import select
from sparsecli.errors import InputError, UsageError, warn
from sparsecli.settings.running import seed_of
from sparsecli.settings.selection import FOUR_BASES, RICH_COHERENCE, RICH_PIXELS, Selecting
from sparsecli.settings.signals import Patching, Preparing


@takes(Selecting, Preparing)
def select_dict(
    signals: SignalsLike,
    *,
    ground_set: AtomsLike | None = None,
    patch_size: int | None = None,
    **options: Any,
) -> Result:
    """Select the unit `atoms` on which the signals have the best sparse codes, in the order of choice.

    `ground_set` is a matrix, a result that holds one, or built-in families such as "dct+haar". `atom_names`
    tells where each atom is from. The options are those of `sparsecli select-dict`, such as `atoms` or
    `sparsity`; `quotas` may be a mapping.
    """
    if isinstance(quotas := options.get("quotas"), Mapping):
        options["quotas"] = ",".join(f"{family}={quota}" for family, quota in quotas.items()) or None
    selecting = Selecting.pick(options).with_method()
    prepared = as_signals(signals, options, ground_set, selecting.is_sampled)
    patch_size = Patching(patch_size=patch_size).patch_size
    if ground_set is None:
        height, width, _ = basis_shape(prepared.width, prepared.patch_shape, patch_size)
        ground_set = "rich" if height * width <= RICH_PIXELS else FOUR_BASES
    given = as_dictionary(ground_set, prepared, patch_size)
    ground, names = _ground(given, selecting, ground_set if isinstance(ground_set, str) else None)
    selecting = selecting.resolved(len(ground), prepared.width, ground.room)
    selected = select(prepared, ground, selecting, seed_of(options))
    if len(selected.chosen) < (selecting.atoms or 0):
        within = " within --max-coherence" if selecting.max_coherence else ""
        warn(f"stopped at {len(selected.chosen)} of {selecting.atoms} atoms: no other{within} helps")
    stored = {
        **vars(replace(selecting, max_coherence=ground.max_coherence)),
        "ground_set": ground_set if isinstance(ground_set, str) else None,
        "patch_shape": prepared.recipe.get("patch_shape") or given.settings.get("patch_shape"),
    }
    settings = settings_of(prepared, **stored, coder=selected.coding.given(), seed=seed_of(options))
    arrays = {
        "atoms": ground.atoms[selected.chosen],
        "atom_names": [names[atom] for atom in selected.chosen],
        **labels_of(prepared, per_signal=False),
    }
    summary = {
        "features": prepared.width,
        "atoms": len(selected.chosen),
        "candidates": len(ground),
        "method": selecting.method,
    }
    return Result("dictionary", settings, arrays | selected.arrays, summary | selected.summary)


def _ground(given: Result, selecting: Selecting, families: str | None) -> tuple[Ground, list[str]]:
    """With each atom's name. Built-in `families` come without repeats."""
    atoms, names = given.atoms, given.get("atom_names")
    if names is None or len(names) != len(atoms):
        names = [f"row:{row}" for row in range(len(atoms))]
    kept = np.arange(len(atoms))
    if families is None:
        precise = unit_rows(atoms.astype(np.float64))
        atoms, kept = precise.astype(atoms.dtype), distinct_rows(precise)
        if not kept.size:
            raise InputError(f"{given.name}: all its atoms are zero; give another ground set")
    yields = selecting.max_coherence is None and "rich" in (families or "").split("+")
    ground = Ground(
        atoms, max_coherence=RICH_COHERENCE if yields else selecting.max_coherence or 1.0, yields=yields
    )
    if quotas := selecting.family_quotas():
        ground.families, ground.quotas = family_quotas([str(name) for name in names], quotas)
        if not (kept := kept[ground.quotas[kept] > 0]).size:
            raise UsageError("--quotas: they allow no atom; raise one")
    return ground.subset(kept), [str(names[row]) for row in kept]
