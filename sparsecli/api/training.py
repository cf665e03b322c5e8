"""Making the input of a command match its training signals."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sparsecli.api.arguments import SignalsLike, as_dictionary, as_signals
from sparsecli.core.result import Result, labels_of, settings_of
from sparsecli.core.signals import Signals
from sparsecli.core.source import Source
from sparsecli.errors import InputError


def pattern_of(train: Source) -> Result:
    """Stands in for the dictionary that is still to be made, to say how signals are cut and prepared."""
    settings = settings_of(train, patch_shape=train.patch_shape)
    arrays = {"atoms": np.zeros((1, train.width)), **labels_of(train, per_signal=False)}
    return Result("dictionary", settings, arrays, name=train.name)


def prepared_like(pattern: Result, signals: SignalsLike, options: Mapping[str, Any]) -> Signals:
    prepared, width = as_signals(signals, options, pattern), pattern.atoms.shape[1]
    if prepared.width != width:
        raise InputError(
            f"{prepared.name}: has {prepared.width} features but {pattern.name} has {width}; "
            "give signals like those to train on, and check --signals-in"
        )
    as_dictionary(pattern, prepared)  # which compares the names of the features
    return prepared
