"""Sparse coding, dictionary learning, image restoration and matrix factorization.

Each command is a function of the same name, with its options as keywords. Signals are rows:
`signals ≈ codes @ atoms`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sparsecli.errors import InputError, SparsecliError, SparsecliWarning, UsageError
from sparsecli.settings import VERSION as __version__

if TYPE_CHECKING:
    from sparsecli.api.classify import classify
    from sparsecli.api.decode import decode
    from sparsecli.api.denoise import denoise
    from sparsecli.api.detect import detect
    from sparsecli.api.encode import encode
    from sparsecli.api.factorize import factorize
    from sparsecli.api.inpaint import inpaint
    from sparsecli.api.inspect import inspect
    from sparsecli.api.learn_dict import learn_dict
    from sparsecli.api.patches import patches
    from sparsecli.api.select_dict import select_dict
    from sparsecli.api.upscale import upscale
    from sparsecli.core.result import Result
    from sparsecli.io.results.reading import read_result
    from sparsecli.io.results.writing import write_result

__all__ = [
    "InputError",
    "Result",
    "SparsecliError",
    "SparsecliWarning",
    "UsageError",
    "__version__",
    "classify",
    "decode",
    "denoise",
    "detect",
    "encode",
    "factorize",
    "inpaint",
    "inspect",
    "learn_dict",
    "patches",
    "read_result",
    "select_dict",
    "upscale",
    "write_result",
]

_HOMES = {"Result": "core.result", "read_result": "io.results.reading", "write_result": "io.results.writing"}


def __getattr__(name: str) -> Any:
    """Imported on first use, so that the command line starts without NumPy."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, f'api.{name}')}"), name)


def __dir__() -> list[str]:
    return __all__
