"""Atoms that a caller gives: bare or in a result, and not yet checked."""

from typing import Any

from sparsecli.core.result import Result
from sparsecli.core.signals import Signals
from sparsecli.core.source import ArraySource
from sparsecli.errors import InputError
from sparsecli.settings.signals import Preparing
from sparsecli.settings.upscaling import COUPLED


def as_result(atoms: Any, name: str = "atoms") -> Result:
    return atoms if isinstance(atoms, Result) else Result("dictionary", {}, {"atoms": atoms}, name=name)


def plain_dictionary(atoms: Any, name: str = "atoms") -> Result:
    """For every job but `upscale`, whose atoms would fit 5×5 patches but describe edges, not pixels."""
    dictionary = as_result(atoms, name)
    if dictionary.kind == COUPLED:
        raise InputError(f"{dictionary.name}: is a dictionary for upscale; learn one without --scale")
    return dictionary


def checked_atoms(dictionary: Result, dtype: str | None) -> Signals:
    """Reading them casts them, and refuses NaN and infinity."""
    return Signals(ArraySource(dictionary.atoms, dictionary.name), Preparing(dtype=dtype))
