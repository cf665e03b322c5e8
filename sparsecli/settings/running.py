"""Where a job runs, how often it is saved, and how its random choices fall."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sparsecli.settings.options import Options, option


@dataclass(frozen=True, kw_only=True)
class Running(Options):
    threads: int | None = option(
        None, "Work on this many threads; the result is the same. [default: all cores]", least=1, most=4096
    )
    scheduler: str | None = option(
        None, "Work on Dask: on workers started here, or on a running cluster.", metavar="local|ADDRESS"
    )
    seed: int = option(0, "Seed of every random choice.", least=0)


def seed_of(options: Mapping[str, Any]) -> int:
    return Running.pick(options).seed


@dataclass(frozen=True, kw_only=True)
class Checkpointing(Options):
    checkpoint_every: float = option(
        10.0,
        "Save the progress towards a result file this often, for the same command to resume from. 0: never.",
        least=0,
        metavar="SECONDS",
    )
