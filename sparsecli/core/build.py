"""What two runs must share, beyond inputs and options, to give the same bytes."""

import numpy
import scipy

from sparsecli.core.kernels import current_tier
from sparsecli.settings import VERSION


def current_build() -> dict[str, str]:
    versions = {"sparsecli": VERSION, "NumPy": numpy.__version__, "SciPy": scipy.__version__}
    return {**versions, "kernel tier": current_tier()}
