"""Sparse coding, dictionary learning, image restoration and matrix factorization.

Each command is a function of the same name, with its options as keywords. Signals are rows:
`signals ≈ codes @ atoms`.
"""

from importlib import import_module
from typing import Any

from sparsecli.errors import InputError, SparsecliError, SparsecliWarning, UsageError
from sparsecli.settings import VERSION as __version__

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
