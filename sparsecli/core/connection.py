"""A Dask client that says nothing, never waits for ever, and fails in one line."""

import logging
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, wait
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from threading import Thread
from time import monotonic, sleep
from typing import Any

import joblib  # noqa: F401  (it adds the start method "loky")

from sparsecli.core.memory import machine_bytes
from sparsecli.core.observer import check_stop
from sparsecli.errors import SparsecliError, UsageError, missing_extra

try:
    import dask.config
    import distributed
except ImportError as error:
    raise missing_extra("--scheduler", "cluster") from error

CONNECT_SECONDS = 4
SILENT_SECONDS = 120
WORKERLESS_SECONDS = 60
ROLL_CALL_SECONDS = 2
POLL_SECONDS = 0.1
LOOPBACK = "127.0.0.1"
IGNORE_CTRL_C = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"  # the command stops its workers
SETTINGS = {
    "distributed.admin.large-graph-warning-threshold": "1 PB",
    "distributed.admin.tick.interval": "1s",  # Dask's watch on itself takes a few per cent of each process
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    **{f"distributed.worker.memory.{step}": False for step in ("target", "spill", "pause", "terminate")},
    "distributed.worker.profile.enabled": False,
    "distributed.worker.multiprocessing-method": "loky",  # "spawn" would run the caller's script again
    "distributed.nanny.pre-spawn-environ": {},  # its malloc setting makes every block fault its pages in
}


class Connection:
    """An address is tried at once. Local workers are started when there is work for them."""

    def __init__(self, scheduler: str, local_workers: int) -> None:
        self._scheduler, self._local_workers = scheduler, local_workers
        self._resources = ExitStack()
        self._slots: list[str] = []
        self._called_at = 0.0
        if scheduler != "local":
            self._client  # noqa: B018

    @cached_property
    def _client(self) -> Any:
        with ExitStack() as resources:
            resources.enter_context(dask.config.set(SETTINGS))
            for log in map(logging.getLogger, ("distributed", "distributed.client", "tornado", "asyncio")):
                resources.callback(log.setLevel, log.level)
                log.setLevel(logging.CRITICAL + 1)
            is_local = self._scheduler == "local"
            target = resources.enter_context(self._local_cluster()) if is_local else self._scheduler
            client = self._connect(target)
            resources.callback(lambda: wait([_aside(client.close)], CONNECT_SECONDS))
            self._resources = resources.pop_all()
        return client

    def slots(self) -> list[str]:
        """A worker's address for each of its threads, in a lasting order. Waits a while for a first one."""
        started = monotonic()
        while not self._slots or monotonic() - self._called_at > ROLL_CALL_SECONDS:
            client = self._client
            with self.explaining():
                threads = sorted(_within(SILENT_SECONDS, client.nthreads).items())
            turns = range(max((count for _, count in threads), default=0))
            self._slots = [address for turn in turns for address, count in threads if turn < count]
            self._called_at = monotonic()
            if not self._slots:
                if monotonic() - started > WORKERLESS_SECONDS:
                    raise self._failure(f"has had no worker for {WORKERLESS_SECONDS} seconds; start some")
                check_stop()
                sleep(POLL_SECONDS)
        return self._slots

    def store(self, function: Callable[..., Any], *arguments: Any, **placement: Any) -> Any:
        """A value that stays on the cluster. Unlike a scattered one, it is made again if its workers die."""
        client = self._client
        with self.explaining():
            return client.submit(function, *arguments, pure=False, **placement)

    def close(self) -> None:
        self._resources.close()

    def _local_cluster(self) -> Any:
        return distributed.LocalCluster(
            n_workers=self._local_workers,
            threads_per_worker=1,
            memory_limit=machine_bytes() // max(self._local_workers, 1),
            preload=[IGNORE_CTRL_C],
            host=LOOPBACK,
            dashboard_address=f"{LOOPBACK}:0",
            worker_dashboard_address=f"{LOOPBACK}:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL + 1,
        )

    def _connect(self, target: Any) -> Any:
        try:
            with warnings.catch_warnings(action="ignore"):  # each task compares the versions that matter
                is_local = self._scheduler == "local"  # other workers may be out of this machine's reach
                options = {"timeout": CONNECT_SECONDS, "set_as_default": False, "direct_to_workers": is_local}
                connect = partial(distributed.Client, target, **options)
                return _within(SILENT_SECONDS if is_local else CONNECT_SECONDS + 1, connect)
        except ValueError as error:
            raise UsageError(
                f"--scheduler {self._scheduler}: is no address; give local, or one such as tcp://host:8786"
            ) from error
        except Exception as error:
            raise self._failure("cannot be reached; check the address and that it is running") from error

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except distributed.KilledWorker as error:
            raise self._failure("one task killed several workers in turn; give them more memory") from error
        except ImportError as error:
            raise self._failure(f"{error}; install sparsecli on the scheduler and every worker") from error
        except (OSError, CancelledError, RuntimeError, distributed.client.ClosedClientError) as error:
            raise self._failure("was lost; restart it and run the command again") from error

    def _failure(self, cause: str) -> SparsecliError:
        return SparsecliError(f"--scheduler {self._scheduler}: {cause}")


def _aside(call: Callable[[], Any]) -> Future[Any]:
    """On a thread that the program does not wait for at its end: a frozen scheduler blocks Dask for ever."""
    future: Future[Any] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    Thread(target=run, daemon=True).start()
    return future


def _within(seconds: float, call: Callable[[], Any]) -> Any:
    future, deadline = _aside(call), monotonic() + seconds
    while not wait([future], POLL_SECONDS).done and monotonic() < deadline:
        check_stop()
    return future.result(0)


def worker_bytes() -> int:
    """The memory of the worker that this runs on."""
    return int(distributed.get_worker().memory_manager.memory_limit or machine_bytes())


class Errand:
    """A task, as `in_order` wants a future. `finish` is applied to its value as soon as that arrives.

    Workers take turns, as Dask by itself would keep the tasks where their stored values are. It may then move
    a task to an idle worker, unless that is `pinned`.
    """

    def __init__(
        self, connection: Connection, turn: int, pinned: bool, finish: Callable[[Any], Any], *call: Any
    ) -> None:
        self._connection, self._turn, self._pinned = connection, turn, pinned
        self._finish, self._call = finish, call
        self._submit()

    def result(self) -> Any:
        while not wait([self._fetched], POLL_SECONDS).done:
            check_stop()
            if self._worker not in self._connection.slots() and self._pinned:
                self.cancel()
                self._submit()
        check_stop()  # the signal may also have reached the workers
        with self._connection.explaining():
            return self._fetched.result()

    def cancel(self) -> None:
        self._task.release()

    def _submit(self) -> None:
        slots, finish = self._connection.slots(), self._finish
        self._worker = slots[self._turn % len(slots)]
        placement: dict[str, Any] = {"workers": [self._worker], "allow_other_workers": not self._pinned}
        self._task = task = self._connection.store(*self._call, **placement)
        self._fetched = _aside(lambda: finish(task.result()))
