"""How unusual signals are found."""

from dataclasses import dataclass

from sparsecli.settings.options import Options, option

MOST_SPARSITY = 8
DEFAULT_FALSE_ALARMS = 0.01


@dataclass(frozen=True, kw_only=True)
class Flagging(Options):
    false_alarms: float | None = option(
        None, f"The share of normal signals to flag. [default: {DEFAULT_FALSE_ALARMS}]", above=0, most=0.5
    )
    threshold: float | None = option(None, "Flag the scores above this instead.", least=0)
    sparsity: int | None = option(
        None,
        "Use this many atoms for a signal. "
        f"[default: the dictionary's, else a twelfth of the features, from 2 to {MOST_SPARSITY}]",
        least=1,
    )


@dataclass(frozen=True, kw_only=True)
class DetectorTraining(Options):
    atoms: int | None = option(
        None, "How many atoms to learn from --train. [default: up to 128, by the data]", least=1
    )
    count: int | None = option(None, "Use this many signals of --train. [default: 40,000 at most]", least=1)
    iterations: int = option(4, "The rounds of learning from --train.", least=1)
