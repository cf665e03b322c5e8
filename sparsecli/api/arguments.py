"""Turning what a caller passes into signals, atoms and workers."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import wraps
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, Union, cast

import numpy as np
from numpy.typing import ArrayLike

from sparsecli.core.arrays import Matrix
from sparsecli.core.bases import basis_shape, built_in_atoms
from sparsecli.core.dictionaries import checked_atoms, plain_dictionary
from sparsecli.core.parallel import working
from sparsecli.core.provenance import earlier_steps, settings_for
from sparsecli.core.result import Result
from sparsecli.core.signals import Block, Signals
from sparsecli.core.source import ArraySource, Source
from sparsecli.core.windows import windowed
from sparsecli.errors import InputError
from sparsecli.settings.options import Options, check_keywords
from sparsecli.settings.recordings import Windowing
from sparsecli.settings.running import Running
from sparsecli.settings.signals import Preparing

if TYPE_CHECKING:
    from scipy.sparse import sparray, spmatrix

SignalsLike: TypeAlias = Union[ArrayLike, "sparray", "spmatrix", Source, Result]
AtomsLike: TypeAlias = ArrayLike | Result | str
Function = TypeVar("Function", bound=Callable[..., Any])


def takes(*groups: type[Options]) -> Callable[[Function], Function]:
    """A public function's `**options` are those of these groups. It runs on the workers that they name."""
    known = (*groups, *[Windowing] * (Preparing in groups), Running)

    def decorate(function: Function) -> Function:
        named = signature(function).parameters

        @wraps(function)
        def run(*arguments: Any, **keywords: Any) -> Any:
            check_keywords(keywords.keys() - named, *known)
            running = Running.pick(keywords)
            with working(running.threads, running.scheduler):
                return function(*arguments, **keywords)

        vars(run)["option_groups"] = known
        return cast(Function, run)

    return decorate


def as_source(signals: SignalsLike, name: str = "signals") -> Source:
    if isinstance(signals, Result):
        source = signals.column("signals")
        source.patch_shape, source.recipe = signals.patch_shape, earlier_steps(signals)
        return source
    if isinstance(signals, str | Path):
        raise InputError(f"{name}: is a path; pass an array, or what read_result returns")
    if np.ma.is_masked(signals):
        raise InputError(f"{name}: is a masked array; fill it with NaN and pass missing='nan'")
    return signals if isinstance(signals, Source) else ArraySource(signals, name)


def as_signals(
    signals: SignalsLike, options: Mapping[str, Any], atoms: AtomsLike | None = None, sampled: bool = False
) -> Signals:
    """Preprocessed as the options say, and else as the signals that `atoms` came from were.

    A recording is cut into windows: at every sample if they will be `sampled`.
    """
    dictionary = atoms if isinstance(atoms, Result) else None
    source = windowed(as_source(signals), options, dictionary, sampled)
    stored = None if dictionary is None else settings_for(dictionary, source.medium)
    return Signals(source, Preparing.pick(options), stored)


def with_gaps(block: Block) -> Matrix:
    """Its values as a caller has them, with NaN for those that are missing."""
    return block.values if block.known is None else np.where(block.known, block.values, np.nan)


def as_dictionary(atoms: AtomsLike, signals: Signals, patch_size: int | None = None) -> Result:
    """Checked against the signals, and in their precision. A string names built-in bases."""
    if isinstance(atoms, Path) or (isinstance(atoms, str) and "." in atoms and Path(atoms).is_file()):
        raise InputError(f"{atoms}: is a path; pass an array, or what read_result returns")
    if isinstance(atoms, str):
        shape = basis_shape(signals.width, signals.patch_shape, patch_size)
        values, names = built_in_atoms(atoms, shape)
        settings = {"bases": atoms, "patch_shape": list(shape)}
        arrays = {"atoms": values.astype(signals.dtype), "atom_names": names}
        return Result("dictionary", settings, arrays, name=atoms)
    dictionary = plain_dictionary(atoms)
    source = checked_atoms(dictionary, signals.preparing.dtype)
    check_features(dictionary, source, signals)
    return replace(dictionary, arrays={**dictionary.arrays, "atoms": source.whole()})


def check_features(dictionary: Result, atoms: Source, signals: Signals) -> None:
    if atoms.width != signals.width:
        remedy = "give a dictionary of that width"
        if atoms.count == signals.width:
            remedy = "its transpose would fit: atoms must be rows"
        elif signals.count == atoms.width:
            remedy = "the transpose of the signals would fit: try --signals-in columns"
        raise InputError(
            f"{atoms.name}: its atoms have {atoms.width} features but the signals have {signals.width}; "
            + remedy
        )
    if "feature_names" in dictionary and signals.feature_names is not None:
        for ours, theirs in zip(dictionary["feature_names"], signals.feature_names, strict=False):
            if ours != theirs:
                raise InputError(
                    f"{atoms.name}: has the feature {ours!r} where {signals.name} has {theirs!r}; "
                    "give the same features in the same order"
                )
