"""Holding BLAS to one thread, so that it neither fights the workers nor rounds by the thread count."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import RLock
from typing import Any

import numpy  # noqa: F401  (its BLAS must be loaded before it can be limited)

_lock = RLock()
_limits = ExitStack()
_limited: set[bool] = set()
_holders = 0


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """The limit is one for the process, so it lasts until the last of its holders leaves."""
    global _holders
    with _lock:
        _holders += 1
        has_scipy = "scipy.linalg" in sys.modules  # which brings a BLAS of its own
        if has_scipy not in _limited:
            _limited.add(has_scipy)
            _limits.enter_context(_controller(has_scipy).limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limited.clear()
                _limits.close()


@cache
def _controller(has_scipy: bool) -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
