"""Finding both the atoms and the codes of a matrix."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from sparsecli.api.arguments import AtomsLike, SignalsLike, as_dictionary, as_signals, takes
from sparsecli.api.encode import code_part, coding_stream
from sparsecli.core.arrays import Array, dense
from sparsecli.core.coding.coder import Coder, make_coder
from sparsecli.core.coding.nnls import QuadraticCoder
from sparsecli.core.factorization.coders import Given, Whitened
from sparsecli.core.factorization.fit import Fit, best_fit
from sparsecli.core.factorization.frame import Frame, framed
from sparsecli.core.factorization.passes import Passes, default_room
from sparsecli.core.factorization.ranks import search
from sparsecli.core.memory import require_memory
from sparsecli.core.parallel import Span
from sparsecli.core.products import pitch_of
from sparsecli.core.result import Part, Result, Stream, labels_of, settings_of
from sparsecli.core.signals import Signals, require_energy
from sparsecli.core.source import ArraySource
from sparsecli.errors import InputError, UsageError, warn
from sparsecli.settings.factorization import Factorizing, Holding
from sparsecli.settings.running import seed_of
from sparsecli.settings.signals import Preparing


class NegativeValueError(InputError):
    """Its remedy can be replaced by one who knows what else the file holds."""

    def __init__(self, fault: str, remedy: str = "--method affine takes negative values") -> None:
        super().__init__(fault, remedy)

    def __str__(self) -> str:
        return "; ".join(self.args)


@takes(Factorizing, Holding, Preparing)
def factorize(signals: SignalsLike, *, init: AtomsLike | None = None, **options: Any) -> Result:
    """Find `atoms` and `codes` (a CSR array, never negative) with `signals ≈ codes @ atoms`.

    `rank` is a number, or a range such as "2:12" to choose from. `init` gives atoms to start from. The other
    options are those of `sparsecli factorize`, such as `method`, `l1` or `restarts`.
    """
    return factorizing(signals, init, options).collect()


def factorizing(signals: SignalsLike, init: AtomsLike | None, options: dict[str, Any]) -> Stream:
    """Fits the atoms. The codes are then streamed, from the coder that `encode` would use."""
    prepared, seed = as_signals(signals, options, init), seed_of(options)
    initial = None if init is None else as_dictionary(init, prepared).atoms
    settings = _with_rank(Factorizing.pick(options), initial).resolved()
    _check_plan(settings, prepared, initial)
    memory = Holding.pick(options).memory
    room = None if memory is None else memory * 1e9
    passes = Passes.over(prepared, settings.ranks[-1], default_room() if room is None else room)
    _check_values(settings, prepared, passes)
    passes, frame = framed(passes, settings)
    passes.worker_room = room

    rank, arrays = _chosen_rank(passes, frame, settings, seed)
    start = None if initial is None else frame.inward(initial)
    fit, comparison = best_fit(passes, frame, settings, rank, seed, start)
    coder = make_coder(_finished_atoms(fit, frame, settings), settings.coding())
    arrays |= {"atoms": coder.atoms, "history": fit.history, **comparison, **labels_of(prepared)}
    if frame.whitening is not None:
        arrays |= {"origin": frame.origin, "whitening": frame.whitening / frame.scale}
        coder = Whitened(coder.atoms, coder.coding, arrays["origin"], arrays["whitening"])

    stored = settings_of(prepared, **_options_of(settings, rank), seed=seed, coder=coder.coding.given())
    stream = coding_stream(Result("factors", stored, arrays), prepared, coder.fitted_to(prepared))
    if prepared.is_sparse and isinstance(coder, QuadraticCoder):
        stream = replace(stream, spans=passes.spans)  # it keeps them sparse, so blocks can be long
    if fit.codes is not None:
        codes = ArraySource(fit.codes * frame.scale)
        stream = replace(stream, compute=partial(_given_codes, prepared, coder, codes))
    summary = _summary(fit, settings, comparison)
    return replace(stream, summarize=lambda totals: {**stream.summarize(totals), **summary})


def _chosen_rank(
    passes: Passes, frame: Frame, settings: Factorizing, seed: int
) -> tuple[int, dict[str, Any]]:
    """With the arrays that tell how it was chosen."""
    if len(settings.ranks) == 1:
        return settings.ranks[0], {}
    rank, curve = search(passes, frame, settings, seed)
    if rank == settings.ranks[-1]:
        warn(f"--rank {settings.rank}: the highest rank predicts best; a higher one may be better still")
    return rank, {"rank_curve": curve}


def _finished_atoms(fit: Fit, frame: Frame, settings: Factorizing) -> Array:
    atoms = frame.outward(fit.atoms) if settings.is_convex else fit.atoms
    if settings.bound == "zero":  # which the frame's rounding may have crossed
        atoms = np.maximum(atoms, 0)
    return np.ascontiguousarray(atoms, fit.atoms.dtype)


def _summary(fit: Fit, settings: Factorizing, comparison: dict[str, Array]) -> dict[str, Any]:
    return {
        "method": settings.method,
        "rank": len(fit.atoms),
        "iterations": len(fit.history),
        "converged": fit.settled,
        **({"stability": float(comparison["stability"].mean())} if comparison else {}),
    }


def _given_codes(signals: Signals, coder: Coder, codes: ArraySource, span: Span) -> Part:
    return code_part(signals, Given(coder.atoms, coder.coding, codes.read(*span)), span)


def _options_of(settings: Factorizing, rank: int) -> dict[str, Any]:
    searched = str(settings.rank) if len(settings.ranks) > 1 else None
    return {**vars(settings), "rank": rank, "ranks_tried": searched, "whiten": settings.whiten or None}


def _with_rank(settings: Factorizing, initial: Array | None) -> Factorizing:
    if initial is None:
        if settings.rank is None:
            raise UsageError("--rank: is needed; give a number, or a range such as 2:12 to choose from")
        return settings
    if settings.ranks and settings.ranks != range(len(initial), len(initial) + 1):
        raise UsageError(f"--rank {settings.rank}: --init has {len(initial)} atoms; drop --rank")
    return replace(settings, rank=len(initial))


def _check_plan(settings: Factorizing, signals: Signals, initial: Array | None) -> None:
    """All that can be refused before the signals are read."""
    rank = settings.ranks[-1]
    is_plain = settings.method != "hoyer" and not (settings.is_convex or settings.l1 or settings.sparsity)
    for size, what in [(signals.count, "signals"), *[(signals.width, "features")] * is_plain]:
        if rank > size:
            raise InputError(f"--rank: {rank} is more than the {size} {what} of {signals.name}; lower it")
    if settings.needs_nonnegative and initial is not None and initial.min() < 0:
        raise InputError("--init: has negative values; give atoms that have none, or use --method affine")
    if settings.needs_nonnegative and signals.preparing.center:
        raise UsageError("--center: makes values negative; drop it, or use --method affine")
    if settings.whiten and signals.preparing.missing:
        raise UsageError("--whiten: mixes the features, so it needs every entry; drop it or --missing")
    rows = (6 if settings.code_sparseness else 2) * signals.count + 8 * signals.width + 16 * rank
    need = float(rows) * pitch_of(rank, signals.dtype) * signals.dtype.itemsize
    require_memory(need, f"{signals.name}: at rank {rank} it", "factorize a sample, then encode the whole")


def _check_values(settings: Factorizing, signals: Signals, passes: Passes) -> None:
    require_energy(signals.name, passes.totals.energy)
    if settings.needs_nonnegative and (place := passes.totals.first_negative):
        value = dense(signals.source.read(place[0], place[0] + 1))[0, place[1]]
        method = "--bound zero" if settings.is_convex else f"--method {settings.method}"
        raise NegativeValueError(
            f"{signals.locate(*place)}: is {value:g}, and {method} takes no negative value"
        )
