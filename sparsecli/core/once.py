"""Sharing a costly value among threads."""

from collections.abc import Callable
from threading import Lock
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Once(Generic[Value]):
    """A value that the first thread to want it makes, while the others wait."""

    def __init__(self, make: Callable[[], Value]) -> None:
        self._make, self._lock = make, Lock()
        self.value: Value | None = None

    @property
    def is_being_made(self) -> bool:
        return self.value is None and self._lock.locked()

    def get(self) -> Value:
        with self._lock:
            if self.value is None:
                self.value = self._make()
            return self.value
