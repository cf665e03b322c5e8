"""Coupled dictionaries, and their form as a result."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.result import Result
from sparsecli.errors import InputError, UsageError
from sparsecli.imaging.upscaling.windows import DETAIL_SIDE, FEATURE_SIDE, WINDOW_SIDE
from sparsecli.settings.coding import Coding
from sparsecli.settings.upscaling import COUPLED, Coupling

LARGEST_WEIGHT = 1e6  # learned ones are near one


@dataclass(frozen=True)
class Coupled:
    """See `windows` for what features, windows and details are."""

    scale: int
    coding: Coding  # for features of unit length
    atoms: Array  # atoms × features
    high_atoms: Array  # atoms × detail: a window's code on `atoms` makes its detail of these
    regressors: Array  # atoms × window × detail

    @property
    def arrays(self) -> dict[str, Array]:
        return {"atoms": self.atoms, "high_atoms": self.high_atoms, "regressors": self.regressors}

    @classmethod
    def of(cls, result: object, scale: int | None) -> Self:
        """What a caller or a file gave, checked. `scale` is the one that was asked for, if any."""
        name = result.name if isinstance(result, Result) else "dictionary"
        remedy = f"make one with learn-dict --scale {scale or 'N'}"
        if not isinstance(result, Result) or result.kind != COUPLED:
            raise InputError(f"{name}: is not a dictionary for upscaling; {remedy}")
        count = len(result.atoms)
        try:
            own = Coupling.pick(result.settings).scale or 0
            coding = Coding.pick(result.settings.get("coder", {})).resolved(count, FEATURE_SIDE**2)
        except UsageError as error:
            raise InputError(f"{name}: is damaged: in its settings, {error}; {remedy}") from error
        detail = (DETAIL_SIDE * own) ** 2
        shapes = {
            "atoms": (FEATURE_SIDE**2,),
            "high_atoms": (detail,),
            "regressors": (WINDOW_SIDE**2, detail),
        }
        arrays = {path: np.asarray(result.get(path)) for path in shapes}
        for path, values in arrays.items():
            fits = values.size and values.shape == (count, *shapes[path]) and values.dtype.kind == "f"
            if not fits or not np.abs(values).max() < LARGEST_WEIGHT:
                raise InputError(f"{name}: is damaged: /{path} is not what its settings describe; {remedy}")
        if scale not in (None, own):
            raise InputError(
                f"{name}: was learned for --scale {own}, not {scale}; use that scale, or {remedy}"
            )
        return cls(own, coding, *(values.astype(np.float32) for values in arrays.values()))
