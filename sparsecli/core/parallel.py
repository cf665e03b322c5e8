"""The map over blocks: ordered, with a bounded number in flight, on threads or on a cluster.

Blocks are sized by their work and never by the number of workers, and callers take sums in block order.
So a result does not depend on where it was computed.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from contextvars import ContextVar
from functools import cache, cached_property, partial
from typing import Any, Protocol, TypeAlias, TypeVar

from sparsecli.core.blas import single_threaded_blas
from sparsecli.core.context import bound
from sparsecli.core.observer import check_stop, progress

BLOCK_WORK = 1.5e8  # multiplications: a few milliseconds, against some tens of microseconds for a hand-over
BLOCK_VALUES = 1 << 21

Item = TypeVar("Item")
Result = TypeVar("Result")
Span: TypeAlias = tuple[int, int]


class Pool(Protocol):
    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item], pinned: bool = False
    ) -> Iterator[Result]:
        """The results in the order of the items, which are taken only as there is room for them."""

    def close(self) -> None: ...


class Threads:
    """Started by the first map of more than one block, so that a small job pays nothing for them."""

    def __init__(self, count: int | None) -> None:
        self._count = count

    @cached_property
    def count(self) -> int:
        return self._count or _usable_processors()

    @cached_property
    def _executor(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self.count, initializer=_pool.set, initargs=(Threads(1),))

    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item], pinned: bool = False
    ) -> Iterator[Result]:
        if (isinstance(items, Sized) and len(items) < 2) or self.count == 1:
            return map(partial(_run_block, function), items)
        return in_order(lambda item: self._executor.submit(function, item), items, 2 * self.count + 2)

    def close(self) -> None:
        if "_executor" in vars(self):
            self._executor.shutdown(cancel_futures=True)


_pool: ContextVar[Pool | None] = ContextVar("pool", default=None)
_is_in_block: ContextVar[bool] = ContextVar("is_in_block", default=False)


def is_in_block() -> bool:
    """Whether the caller is the function of a map that runs in the thread that leads the job."""
    return _is_in_block.get()


def _run_block(function: Callable[[Item], Result], item: Item) -> Result:
    with bound(_is_in_block, True):
        return function(item)


@contextmanager
def working(threads: int | None = None, scheduler: str | None = None) -> Iterator[None]:
    """Set up the workers that `map_blocks` uses. Inside another such block, its workers are kept."""
    with single_threaded_blas():
        if _pool.get() is not None:
            yield
            return
        pool: Pool = Threads(threads) if scheduler is None else _cluster(scheduler, threads)
        with closing(pool), bound(_pool, pool):
            yield


def map_blocks(
    function: Callable[[Item], Result], items: Iterable[Item], label: str | None = None, pinned: bool = False
) -> Iterator[Result]:
    """`function` of each item, in order. With a `label` it shows progress. On a worker it is a plain loop.

    For a cluster both must pickle. Make `function` a `functools.partial` of a module's function: those of
    its arguments that are sources are then sent to each worker once, however many maps use them. A closure
    stays on this machine's threads. If `pinned`, the n-th item of every such map goes to the same worker.
    """
    pool = _pool.get() or Threads(1)
    with single_threaded_blas(), progress(label, len(items) if isinstance(items, Sized) else None) as advance:
        check_stop()
        for result in pool.map(function, items, pinned):
            yield result
            advance(1)
            check_stop()


def spans(count: int, work: float, width: int, chunk_rows: int = 1) -> list[Span]:
    """Blocks of `count` signals, each of `width` values and `work` multiplications."""
    return cut(count, max(1, int(min(max(BLOCK_WORK / work, 48), BLOCK_VALUES / max(width, 1)))), chunk_rows)


def cut(count: int, rows: int, chunk_rows: int) -> list[Span]:
    """Blocks of at most `rows`. Each holds whole chunks of its file, or else an equal share of one."""
    if chunk_rows <= rows:
        rows -= rows % chunk_rows
        return [(start, min(start + rows, count)) for start in range(0, count, rows)]
    rows = -(-chunk_rows // -(-chunk_rows // rows))
    ends = ((first, min(first + chunk_rows, count)) for first in range(0, count, chunk_rows))
    return [(start, min(start + rows, last)) for first, last in ends for start in range(first, last, rows)]


def in_order(submit: Callable[[Item], Any], items: Iterable[Item], in_flight: int) -> Iterator[Any]:
    """The results of the futures that `submit` returns, with at most `in_flight` of them outstanding."""
    pending: deque[Any] = deque()
    try:
        for item in items:
            pending.append(submit(item))
            if len(pending) >= in_flight:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


@cache
def _usable_processors() -> int:
    from joblib import cpu_count

    return int(cpu_count())


def _cluster(scheduler: str, threads: int | None) -> Pool:
    from sparsecli.core.cluster import Cluster

    return Cluster(scheduler, threads or _usable_processors())
