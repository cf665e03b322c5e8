"""The map over blocks on dask.distributed.

A block takes milliseconds and so does a trip to a worker. So blocks travel in bundles, sized by how long
the last ones took. Each block is still computed by itself, and bundling changes no result.
"""

import pickle
import warnings
from collections.abc import Callable, Iterable, Iterator, Sized
from dataclasses import dataclass
from functools import partial
from itertools import count, islice
from typing import Any
from weakref import WeakKeyDictionary

from sparsecli.core.build import current_build
from sparsecli.core.connection import Connection, Errand
from sparsecli.core.parallel import Item, Result, Threads, in_order
from sparsecli.core.parcels import Parcel, Reply, pack_function, run_bundle
from sparsecli.core.source import Source

BUNDLE_SECONDS = 0.4
BUNDLE_BYTES = 1 << 23
PINNED_BUNDLE = 16  # blocks at most
TRIP_SECONDS = 0.03  # about what the shortest map takes on a cluster


@dataclass
class Cost:
    """Of one block of some function, as last measured."""

    seconds: float
    size: float  # bytes, there and back


class Cluster:
    """`scheduler` is an address, or "local" for `threads` workers of one thread on this machine."""

    def __init__(self, scheduler: str, threads: int) -> None:
        self._connection = Connection(scheduler, threads)
        self._here = Threads(threads)
        self._sent: WeakKeyDictionary[Source, Any] = WeakKeyDictionary()
        self._costs: dict[str, Cost] = {}

    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item], pinned: bool = False
    ) -> Iterator[Result]:
        name = _name_of(function)
        if not pinned and self._is_brief(name, items):
            return self._here.map(function, items)
        try:
            packed, sources = pack_function(function)
        except (pickle.PicklingError, AttributeError):  # a closure, which may write to its caller's memory
            return self._here.map(function, items)
        parcels = [self._connection.store(Parcel, packed), *map(self._parcel_of, sources)]
        return self._spread(parcels, name, items, pinned)

    def close(self) -> None:
        self._here.close()
        self._sent.clear()
        self._connection.close()

    def _is_brief(self, name: str, items: Iterable[Any]) -> bool:
        if not isinstance(items, Sized):
            return False
        cost = self._costs.get(name)
        return len(items) < 2 or (cost is not None and cost.seconds * len(items) < TRIP_SECONDS)

    def _spread(self, parcels: list[Any], name: str, items: Iterable[Any], pinned: bool) -> Iterator[Any]:
        connection, build = self._connection, current_build()
        slots = len(connection.slots())
        turns = count()

        def submit(bundle: list[Any]) -> Any:
            data = pickle.dumps(bundle, pickle.HIGHEST_PROTOCOL)
            finish = partial(self._opened, name, len(data))
            return Errand(connection, next(turns), pinned, finish, run_bundle, build, data, *parcels)

        for reply in in_order(submit, self._bundles(name, items, slots, pinned), 2 * slots):
            for warning in reply.warnings:
                warnings.warn(warning, stacklevel=1)
            yield from reply.results
            if reply.error is not None:
                raise reply.error

    def _parcel_of(self, source: Source) -> Any:
        if source not in self._sent:
            self._sent[source] = self._connection.store(Parcel, pickle.dumps(source, pickle.HIGHEST_PROTOCOL))
        return self._sent[source]

    def _bundles(self, name: str, items: Iterable[Any], slots: int, pinned: bool) -> Iterator[list[Any]]:
        left, rest = len(items) if isinstance(items, Sized) else 1 << 62, iter(items)
        fixed = min(PINNED_BUNDLE, -(-left // slots))
        while bundle := list(islice(rest, fixed if pinned else self._bundle_size(name, -(-left // slots)))):
            left -= len(bundle)
            yield bundle

    def _bundle_size(self, name: str, share: int) -> int:
        """At most a worker's `share` of what is left, so that all the workers end together."""
        if (cost := self._costs.get(name)) is None:
            return 1
        seconds = min(BUNDLE_SECONDS, max(share * cost.seconds, TRIP_SECONDS))
        return max(1, int(min(seconds / cost.seconds, BUNDLE_BYTES / cost.size)))

    def _opened(self, name: str, sent: int, data: bytes) -> Reply:
        reply: Reply = pickle.loads(data)
        if reply.error is None:
            blocks = len(reply.results)
            self._costs[name] = Cost(reply.seconds / blocks, (sent + len(data)) / blocks)
        return reply


def _name_of(function: Any) -> str:
    """A partial of a function that takes others is named after them all."""
    if isinstance(function, partial):
        return " ".join(map(_name_of, filter(callable, (function.func, *function.args))))
    named = function if hasattr(function, "__qualname__") else type(function)
    return f"{named.__module__}.{named.__qualname__}"
