"""What surrounds every command: signals, workers, warnings, errors and the summary."""

import signal
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from sparsecli.cli.process import tune_process
from sparsecli.cli.terminal import progress_bar, summary_line, tell
from sparsecli.core.observer import Observer, observed_by, request_stop
from sparsecli.errors import Interrupted, SparsecliError, SparsecliWarning
from sparsecli.settings.options import Options
from sparsecli.settings.running import Running

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Bars(Observer):
    def progress(self, label: str, total: int | None) -> Any:
        return progress_bar(label, total)


def run_command(
    name: str,
    function: Callable[..., dict[str, Any]],
    groups: Sequence[type[Options]],
    values: dict[str, Any],
    as_json: bool,
    quiet: bool,
    verbose: bool,
) -> None:
    started, is_watched = time.perf_counter(), sys.stderr is not None and sys.stderr.isatty() and not quiet
    with _explaining(verbose), observed_by(Bars() if is_watched else Observer()), _stopping_gently():
        for group in groups:
            group.pick(values)  # a value out of range is refused before anything is loaded
        running = Running.pick(values)
        tune_process()
        from sparsecli.core.parallel import working
        from sparsecli.core.result import to_json

        with _reporting_warnings(verbose) as messages, working(running.threads, running.scheduler):
            summary = function(**values)
        status = summary.pop("exit_code", 0)
        summary["seconds"] = round(time.perf_counter() - started, 3)
        if as_json:
            click.echo(to_json({"command": name, **summary, "warnings": messages}))
    if (is_watched or verbose) and name != "inspect":
        click.echo(f"{name}: {summary_line(summary)}", err=True)
    raise click.exceptions.Exit(status)


@contextmanager
def _explaining(verbose: bool) -> Iterator[None]:
    try:
        yield
    except (click.ClickException, BrokenPipeError):
        raise
    except (Exception, Interrupted) as error:
        if verbose:
            traceback.print_exc()
        tell(_explanation(error))
        raise click.exceptions.Exit(getattr(error, "exit_code", 1)) from error


def _explanation(error: BaseException) -> str:
    if isinstance(error, SparsecliError):
        return str(error)
    if isinstance(error, Interrupted):
        return f"stopped by {signal.Signals(error.args[0]).name}"
    if isinstance(error, MemoryError):
        return "out of memory; use fewer --threads or a smaller input"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return f"unexpected {type(error).__name__}: {error}; -v shows where"


@contextmanager
def _stopping_gently() -> Iterator[None]:
    """The first signal stops the job between two blocks, and a second at once."""

    def handle(number: int, frame: object) -> None:
        request_stop(number)
        signal.signal(number, signal.SIG_DFL)

    heeded = [number for number in STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]  # nohup
    previous = {number: signal.signal(number, handle) for number in heeded}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


@contextmanager
def _reporting_warnings(verbose: bool) -> Iterator[list[str]]:
    """Ours are always printed; those of libraries only with -v, as cron mails whatever is printed."""
    messages: list[str] = []

    def show(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
        if issubclass(category, SparsecliWarning):
            messages.append(str(message))
        if issubclass(category, SparsecliWarning) or verbose:
            tell(f"warning: {message}")

    with warnings.catch_warnings(action="default", category=SparsecliWarning):
        warnings.showwarning = show
        yield messages
