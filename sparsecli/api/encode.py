"""Coding signals against given atoms."""

from functools import partial
from typing import Any

import numpy as np

from sparsecli.api.arguments import AtomsLike, SignalsLike, as_dictionary, as_signals, takes
from sparsecli.api.encode_split import as_unloaded, in_one_block, split_advice
from sparsecli.core.coding.coder import Coder, Status, make_coder
from sparsecli.core.coding.penalty import NEARLY_ALL, can_empty, penalty_advice
from sparsecli.core.coding.projected import projected
from sparsecli.core.iteration import random_for
from sparsecli.core.parallel import Span
from sparsecli.core.result import Part, Result, Stream, Totals, labels_of, relative_error, settings_of
from sparsecli.core.signals import Signals, require_energy
from sparsecli.errors import InputError, UsageError, warn
from sparsecli.settings.coding import Coding
from sparsecli.settings.signals import Patching, Preparing

ADVICE_SIGNALS = 1000
WHITENING = ("origin", "whitening")  # paths in the factors of whitened signals


@takes(Coding, Preparing)
def encode(
    signals: SignalsLike, atoms: AtomsLike, *, patch_size: int | None = None, **options: Any
) -> Result:
    """Find sparse `codes` (a CSR array) with `signals ≈ codes @ atoms`.

    `atoms` is a matrix, a result that holds one, or built-in bases such as "dct+haar". A result brings its
    preprocessing and its coder. The options are those of `sparsecli encode`, such as `sparsity` or `l1`.
    """
    return encoding(signals, atoms, {**options, "patch_size": patch_size}).collect()


def encoding(signals: SignalsLike, atoms: AtomsLike, options: dict[str, Any]) -> Stream:
    prepared = as_signals(signals, options, atoms)
    coding, patch_size = choose_coding(options, atoms), Patching.pick(options).patch_size
    dictionary = (as_unloaded if coding.is_split else as_dictionary)(atoms, prepared, patch_size)
    coder, kept = make_coder(dictionary.arrays["atoms"], coding), ["atom_names", "feature_names"]
    if "whitening" in dictionary and not _asks_for_coder(options):
        coder, kept = _whitened(coder, dictionary, prepared), [*kept, *WHITENING]
    else:
        coder = projected(coder.fitted_to(prepared), prepared)
    shapes = {
        name: dictionary.settings.get(name)
        for name in ("bases", "patch_shape")
        if name not in prepared.recipe
    }
    settings = settings_of(prepared, **shapes, **coder.coding.given(), coder=coder.coding.given())
    inherited = {path: dictionary[path] for path in kept if path in dictionary}
    head = Result(
        "codes", settings, {"atoms": dictionary.arrays["atoms"], **inherited, **labels_of(prepared)}
    )
    stream = coding_stream(head, prepared, coder)
    return in_one_block(stream, prepared) if coding.is_split else stream


def choose_coding(options: dict[str, Any], dictionary: AtomsLike) -> Coding:
    """Any coding option, even one that is switched off, replaces the whole of the stored coder."""
    if not isinstance(dictionary, Result) or _asks_for_coder(options):
        return Coding.pick(options)
    if dictionary.settings.get("code_sparseness"):
        warn(f"{dictionary.name}: --code-sparseness tied its codes together; encode fits each signal alone")
    try:
        return Coding.pick(dictionary.settings.get("coder", {}))
    except UsageError as error:
        raise InputError(
            f"{dictionary.name}: its coder cannot be used ({error}); give coding options"
        ) from error


def _asks_for_coder(options: dict[str, Any]) -> bool:
    return any(options.get(name) is not None for name in vars(Coding()))


def _whitened(coder: Coder, factors: Result, signals: Signals) -> Coder:
    from sparsecli.core.factorization.coders import Whitened

    origin, whitening = (np.asarray(factors[path], np.float64) for path in WHITENING)
    fits = origin.shape == whitening.shape[:-1] == (signals.width,)
    if not (fits and np.isfinite(origin @ whitening).all()):
        raise InputError(f"{factors.name}: its whitening does not fit its atoms; make the file again")
    if signals.preparing.missing:
        raise UsageError(f"--missing: {factors.name} mixes the features by whitening; give --method simplex")
    return Whitened(coder.atoms, coder.coding, origin, whitening)


def coding_stream(head: Result, signals: Signals, coder: Coder) -> Stream:
    """`head` with the codes of all the signals, and the figures that tell how good they are."""
    compute, summarize = partial(code_part, signals, coder), partial(_summary, signals, coder)
    return Stream(head, coder.spans(signals), compute, "Coding", summarize)


def code_part(signals: Signals, coder: Coder, span: Span) -> Part:
    block = signals.block(*span)
    coded = coder(block.values, block.known)
    statuses = np.bincount(coded.status, minlength=len(Status))
    is_empty = np.diff(coded.codes.indptr) == 0
    totals = {
        "energy": block.energy,
        "squared_error": coded.squared_error,
        "objective": coder.objective(coded),
        "nonzeros": coded.codes.nnz,
        "empty": int(is_empty.sum()),
        "blank": int(np.count_nonzero(coded.residual_norms[is_empty] == 0)),
        "missed_bound": int(statuses[Status.MISSED_BOUND]),
        "unconverged": int(statuses[Status.UNCONVERGED]),
    }
    return Part({**coded.columns(), **block.columns()}, totals)


def _summary(signals: Signals, coder: Coder, totals: Totals) -> dict[str, Any]:
    if not np.isfinite(totals["objective"]):
        raise InputError(
            f"{signals.name}: its codes overflow {signals.dtype}; rescale the signals or the atoms"
        )
    if totals["blank"] < signals.count:
        require_energy(signals.name, totals["energy"])
    _warn_of_trouble(signals, coder, totals)
    return {
        "signals": signals.count,
        "features": signals.width,
        "atoms": len(coder.atoms),
        "method": coder.coding.method,
        "relative_error": relative_error(totals["squared_error"], totals["energy"]),
        "objective": totals["objective"] / signals.count,
        "mean_nonzeros": totals["nonzeros"] / signals.count,
        "missed_bound": totals["missed_bound"],
        "unconverged": totals["unconverged"],
    }


def _warn_of_trouble(signals: Signals, coder: Coder, totals: Totals) -> None:
    count, blank = signals.count, totals["blank"]
    if totals["unconverged"]:
        warn(f"{totals['unconverged']:,} of {count:,} signals did not converge; /status marks them")
    if totals["missed_bound"]:
        warn(f"{totals['missed_bound']:,} of {count:,} signals missed --max-error; /status marks them")
    empty = totals["empty"] - blank - totals["unconverged"]
    if can_empty(coder.coding) and count > blank and empty >= NEARLY_ALL * (count - blank):
        sample = signals.block_at(signals.sample_rows(ADVICE_SIGNALS, random_for(0)))
        if coder.coding.is_split:
            warn(split_advice(sample.values, coder))
        else:
            warn(penalty_advice(sample.values, coder.atoms, coder.coding))
