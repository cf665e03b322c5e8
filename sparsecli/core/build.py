"""What two runs must share, beyond inputs and options, to give the same bytes."""

from pathlib import Path

import numpy
import scipy

from sparsecli.core.kernels import current_tier
from sparsecli.settings import VERSION


def current_build() -> dict[str, str]:
    versions = {"sparsecli": VERSION, "NumPy": numpy.__version__, "SciPy": scipy.__version__}
    return {**versions, "kernel tier": current_tier()}


def blas_kinds() -> list[str]:
    """The processor that NumPy's BLAS chose its loops for; each rounds in its own way."""
    from threadpoolctl import threadpool_info

    # SciPy's own copy chooses alike, and may be loaded at any time.
    loaded = [each for each in threadpool_info() if "scipy" not in Path(each["filepath"]).parts[-2]]
    return sorted({str(each.get("architecture")) for each in loaded if each["user_api"] == "blas"})
