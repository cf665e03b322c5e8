"""All that is printed: messages, summaries and progress bars."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import click

BAR_DELAY = 0.5  # seconds: a stage that is over by then shows no bar


def escaped(text: object) -> str:
    """Names come from files, and must not steer the terminal or break a line."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in str(text))


def tell(message: object) -> None:
    click.echo(f"sparsecli: {escaped(message)}", err=True)


def shown(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:.4g}"
    if isinstance(value, Mapping):
        return ", ".join(f"{escaped(name)} {shown(each)}" for name, each in value.items())
    return " × ".join(map(shown, value)) if isinstance(value, list) else escaped(value)


def summary_line(summary: Mapping[str, Any]) -> str:
    plain = {name: value for name, value in summary.items() if isinstance(value, int | float | str)}
    return shown({name.replace("_", " "): value for name, value in plain.items()})


@contextmanager
def progress_bar(label: str, total: int | None) -> Iterator[Callable[[int], object]]:
    from tqdm import tqdm

    layout = "{l_bar}{bar}| {elapsed}<{remaining}" if total else "{desc}: {n_fmt} [{elapsed}]"
    with tqdm(
        desc=label, total=total, file=sys.stderr, leave=False, delay=BAR_DELAY, bar_format=layout
    ) as bar:
        yield bar.update
