"""How a dictionary is selected from a ground set of known atoms."""

import re
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Self

from sparsecli.errors import UsageError
from sparsecli.settings.coding import DEFAULT_SPARSITY, Coding
from sparsecli.settings.methods import Method, choose_method
from sparsecli.settings.options import Options, flag, option

DEFAULT_ATOMS = 100
FOUR_BASES = "dct+haar+db4+coif1"
RICH_PIXELS = 256  # the most for which rich is the default: its size grows faster than a patch
RICH_COHERENCE = 0.8
DEFAULT_SIGNALS = 16384
DEFAULT_ROUNDS = 2048
SUPPORTS = ("quotas", "block_size")

SELECTORS = {
    "replacement-greedy": Method("core.selection.replacement:Exact", takes=(*SUPPORTS, "online", "polish")),
    "replacement-omp-decay": Method(
        "core.selection.replacement:Decaying", takes=(*SUPPORTS, "average_sparsity")
    ),
    "replacement-omp": Method(
        "core.selection.replacement:Bounded", takes=(*SUPPORTS, "average_sparsity", "online")
    ),
    "modular": Method("core.selection.replacement:Modular", takes=(*SUPPORTS, "online")),
    "omp-evaluation": Method("core.selection.evaluation:OmpEvaluation"),
}
EXCLUSIVE = {"average_sparsity": (*SUPPORTS, "online"), "online": ("count",)}


@dataclass(frozen=True, kw_only=True)
class Selecting(Options):
    atoms: int | None = option(
        None, f"How many atoms to select. [default: {DEFAULT_ATOMS}, fewer on a small problem]", least=1
    )
    sparsity: int | None = option(
        None,
        f"Use at most this many atoms for a signal. [default: {DEFAULT_SPARSITY}, less on a small problem, "
        "no limit with --average-sparsity]",
        least=1,
    )
    method: str | None = option(
        None,
        "The selector. [default: replacement-greedy, or replacement-omp-decay with --average-sparsity]",
        choices=SELECTORS,
    )
    average_sparsity: float | None = option(
        None, "Select for one budget of this many atoms a signal, shared by all signals.", above=0
    )
    quotas: str | None = option(
        None,
        "Let a signal use at most so many atoms of a family, as in dct=2,haar=3.",
        metavar="FAMILY=N,...",
    )
    block_size: int = option(1, "Make each run of this many signals share one support.", least=1)
    max_coherence: float | None = option(
        None,
        f"Select no two atoms that correlate more than this. [default: {RICH_COHERENCE} for rich, "
        "while such atoms last; else 1]",
        above=0,
        most=1,
    )
    polish: bool | None = option(
        None, "End by revising the atoms for as long as that helps. [default: with replacement-greedy]"
    )
    count: int | None = option(
        None,
        "Select on this many signals; a number above the input's means all. "
        f"[default: {DEFAULT_SIGNALS:,} that stand for the whole]",
        least=1,
    )
    online: bool = option(False, "Select in one pass over all signals, in memory that does not grow.")
    batch_size: int | None = option(
        None, f"Signals in a round of --online. [default: enough for {DEFAULT_ROUNDS:,} rounds]", least=1
    )

    @property
    def is_sampled(self) -> bool:
        """Whether signals are drawn one by one, so that patches are best cut at every position."""
        return not self.online and self.block_size == 1

    def with_method(self) -> Self:
        """Name the method, refusing options that it would ignore."""
        given = self.given()
        for name, others in EXCLUSIVE.items():
            if name in given and (other := next((other for other in others if other in given), None)):
                raise UsageError(f"{flag(name)} and {flag(other)}: do not go together; drop one")
        if self.batch_size is not None and not self.online:
            raise UsageError("--batch-size: applies only to --online; drop it")
        split = f"would split a block of {self.block_size}; raise it"
        if self.batch_size and self.batch_size % self.block_size:
            raise UsageError(f"--batch-size: {self.batch_size} {split}")
        if self.count and self.count < self.block_size:
            raise UsageError(f"--count: {self.count} {split}")
        method = choose_method(SELECTORS, self.method, given)
        polish = self.polish is not False and "polish" in SELECTORS[method].takes
        return replace(self, method=method, polish=polish)

    def resolved(self, candidates: int, width: int, room: int) -> Self:
        """With the sizes filled in, for a ground set of which the quotas let one signal use `room` atoms."""
        atoms = self.atoms or min(max(DEFAULT_ATOMS, self.sparsity or 0), candidates)
        if atoms > candidates:
            raise UsageError(
                f"--atoms: {atoms:,} is more than the ground set's {candidates:,} distinct atoms; lower it"
            )
        sparsity = self.coding().resolved(atoms, width).sparsity
        if self.sparsity is not None and self.sparsity > room:
            raise UsageError(
                f"--sparsity: {self.sparsity} is more than the {room} that --quotas allow; lower it"
            )
        if self.average_sparsity is not None:
            check_average(self.average_sparsity, self.sparsity, atoms, width)
        return replace(self, atoms=atoms, sparsity=sparsity and min(sparsity, room))

    def capacity(self, width: int) -> int:
        """The most atoms in one support."""
        return min(self.sparsity or self.atoms or width, width)

    def coding(self) -> Coding:
        return Coding(sparsity=self.sparsity, average_sparsity=self.average_sparsity)

    def family_quotas(self) -> dict[str, int]:
        entries = [] if self.quotas is None else self.quotas.split(",")
        pairs = [re.fullmatch(r"\s*(.+?)\s*=\s*([0-9]{1,9})\s*", entry) for entry in entries]
        quotas = {pair[1]: int(pair[2]) for pair in pairs if pair}
        if len(quotas) < len(entries):
            raise UsageError(
                f"--quotas: cannot use {self.quotas!r}; name each family once, as in dct=2,haar=3"
            )
        return quotas


def check_average(average: float, sparsity: int | None, atoms: int, width: int) -> None:
    for limit, what in ((sparsity, "that --sparsity allows"), (atoms, "atoms"), (width, "features")):
        if limit is not None and average > limit:
            raise UsageError(f"--average-sparsity: {average:g} is more than the {limit} {what}; lower it")


def total_budget(average: float, signals: int) -> int:
    """Of the number as it was written: in floats, 0.29 times 100 is below 29."""
    if budget := int(Fraction(str(average)) * signals):
        return budget
    raise UsageError(f"--average-sparsity: {average:g} leaves not one atom for {signals:,} signals; raise it")
