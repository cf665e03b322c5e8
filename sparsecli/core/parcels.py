"""What travels to a cluster's workers and back, and what a worker does with it."""

import io
import pickle
import traceback
import warnings
from collections.abc import Sequence
from contextvars import Context, ContextVar
from dataclasses import dataclass, field
from threading import Lock
from time import perf_counter
from typing import Any

from sparsecli.core.build import current_build
from sparsecli.core.parallel import map_blocks
from sparsecli.core.source import Source
from sparsecli.errors import SparsecliError

_opening = Lock()
_warned: ContextVar[list[Any]] = ContextVar("warned")
_show_warning = warnings.showwarning


class Parcel:
    """A pickle that a worker opens once, so that the tables and caches inside serve all its tasks."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._content: Any = None

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return Parcel, (self._data,)

    def __sizeof__(self) -> int:
        return len(self._data)

    def open(self, sources: Sequence[Source] = ()) -> Any:
        with _opening:
            if self._content is None:
                self._content = _Unpickler(self._data, sources).load()
            return self._content


def pack_function(function: Any) -> tuple[bytes, list[Source]]:
    """The pickle of `function` without the sources in it, and those sources."""
    sources: list[Source] = []

    class Pickler(pickle.Pickler):
        def persistent_id(self, value: Any) -> int | None:
            if not isinstance(value, Source):
                return None
            sources.append(value)
            return len(sources) - 1

    Pickler(buffer := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(function)
    return buffer.getvalue(), sources


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, sources: Sequence[Source]) -> None:
        super().__init__(io.BytesIO(data))
        self._sources = sources

    def persistent_load(self, number: int) -> Source:
        return self._sources[number]


@dataclass
class Reply:
    """The results of a bundle's items, up to the first that failed."""

    results: list[Any] = field(default_factory=list)
    error: Exception | None = None
    seconds: float = 0.0
    warnings: list[Warning] = field(default_factory=list)


def run_bundle(build: dict[str, str], items: bytes, function: Parcel, *sources: Parcel) -> bytes:
    """The task of a worker. Returns a pickled `Reply`."""
    reply, context = Reply(), Context()  # an empty one has no pool, so maps within it are plain loops
    context.run(_warned.set, reply.warnings)
    warnings.showwarning = _keep_warning
    try:
        _check_build(build)
        opened = function.open([source.open() for source in sources])
        started = perf_counter()
        context.run(reply.results.extend, map_blocks(opened, pickle.loads(items)))
        reply.seconds = perf_counter() - started
    except Exception as error:
        error.add_note("On a worker:\n" + "".join(traceback.format_tb(error.__traceback__)))
        reply.error = error
    return pickle.dumps(reply, pickle.HIGHEST_PROTOCOL)


def _keep_warning(message: Any, *where: Any, **more: Any) -> None:
    """For the reply, as nobody watches a worker. `catch_warnings` would mix up the threads."""
    if (kept := _warned.get(None)) is None:
        _show_warning(message, *where, **more)
    else:
        kept.append(message)


def _check_build(wanted: dict[str, str]) -> None:
    for name, here in current_build().items():
        if here != wanted.get(name):
            remedy = "set SPARSECLI_KERNELS to the lower" if name == "kernel tier" else "install the same"
            raise SparsecliError(
                f"--scheduler: a worker has {name} {here} and this machine {wanted.get(name)}, "
                f"so results would differ; {remedy} on both"
            )
