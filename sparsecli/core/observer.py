"""How running work is watched and stopped. The command line supplies the observer."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from sparsecli.core.context import bound
from sparsecli.errors import Interrupted

_stop_signals: list[int] = []


class Observer:
    @contextmanager
    def progress(self, label: str, total: int | None) -> Iterator[Callable[[int], object]]:
        """A stage of `total` steps. Yields the function that counts them."""
        yield lambda steps: None


# Worker threads start with no context, so only the thread that leads the job is observed.
_observer: ContextVar[Observer | None] = ContextVar("observer", default=None)


@contextmanager
def observed_by(observer: Observer) -> Iterator[None]:
    try:
        with bound(_observer, observer):
            yield
    finally:
        _stop_signals.clear()


@contextmanager
def progress(label: str | None, total: int | None) -> Iterator[Callable[[int], object]]:
    """A stage of the work. One without a label is not shown."""
    with ((label and _observer.get()) or Observer()).progress(label or "", total) as advance:
        yield advance


def request_stop(signal_number: int) -> None:
    """For signal handlers, which must not raise: h5py swallows exceptions that arrive inside it."""
    _stop_signals.append(signal_number)


def is_stopping() -> bool:
    return bool(_stop_signals)


def check_stop() -> None:
    if _stop_signals:
        raise Interrupted(_stop_signals[0])
