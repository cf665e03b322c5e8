"""How a matrix is factorized."""

import re
from dataclasses import dataclass, replace
from typing import Self

from sparsecli.errors import UsageError
from sparsecli.settings.coding import Coding
from sparsecli.settings.methods import Method, choose_method
from sparsecli.settings.options import Options, flag, option

DEFAULTS = {"loss": "frobenius", "bound": "minimum", "shrink": 0.002}
SPARSENESS = ("atom_sparseness", "code_sparseness")

FACTORIZERS = {
    "nmf": Method("core.factorization.sparse:nmf_model", takes=("l1", "sparsity")),
    "multiplicative": Method("core.factorization.multiplicative:multiplicative_model", takes=("loss",)),
    "hoyer": Method("core.factorization.hoyer:Hoyer", takes=SPARSENESS),
    "shift-invariant": Method("core.factorization.simplex:ShiftInvariant", takes=("bound",)),
    "affine": Method("core.factorization.simplex:Affine", takes=("shrink", "whiten")),
}


@dataclass(frozen=True, kw_only=True)
class Factorizing(Options):
    rank: str | int | None = option(
        None,
        "How many atoms to find; or a range such as 2:12 or 10:50:5 to choose from, by held-out error. "
        "[default: as many as --init has]",
        metavar="K|LOW:HIGH",
    )
    method: str | None = option(
        None, "The model. [default: nmf, or what the options imply]", choices=FACTORIZERS
    )
    loss: str | None = option(
        None,
        f"What multiplicative updates lower; kl suits counts. [default: {DEFAULTS['loss']}]",
        choices=("frobenius", "kl"),
    )
    l1: float | None = option(None, "Minimise ½‖x − aD‖² + l1·‖a‖₁, for x after preprocessing.", above=0)
    sparsity: int | None = option(None, "Use at most this many atoms for a signal.", least=1)
    atom_sparseness: float | None = option(
        None, "Hoyer's sparseness of every atom, between 0 (flat) and 1 (one feature).", above=0, most=1
    )
    code_sparseness: float | None = option(
        None, "Hoyer's sparseness of every atom's weights across the signals.", above=0, most=1
    )
    bound: str | None = option(
        None,
        "What shift-invariant atoms stay above: each feature's minimum, zero (not exactly invariant) "
        f"or nothing. [default: {DEFAULTS['bound']}]",
        choices=("minimum", "zero", "none"),
    )
    shrink: float | None = option(
        None,
        "Pull affine atoms towards the mean, with this share of the weight of their signals. "
        f"[default: {DEFAULTS['shrink']}]",
        least=0,
    )
    whiten: bool = option(
        False, "Fit affine atoms to whitened signals: no linear map then changes the codes."
    )
    restarts: int = option(
        1, "Fit from this many starts, keep the best, and report the atoms' stability.", least=1
    )
    iterations: int = option(1000, "Stop a fit after this many passes.", least=1)
    tolerance: float = option(
        5e-3,
        "Stop once ten passes gain less than this share of the objective, and of the gain so far.",
        least=0,
    )

    def resolved(self) -> Self:
        """Name the method and fill in its defaults, refusing options that it would ignore."""
        given = self.given()
        method = choose_method(FACTORIZERS, self.method, given)
        if self.l1 and self.sparsity:
            raise UsageError("--l1 and --sparsity: each makes the codes sparse in its own way; drop one")
        if method == "hoyer" and not set(SPARSENESS) & set(given):
            raise UsageError(f"--method hoyer: needs {' or '.join(map(flag, SPARSENESS))}")
        if self.sparsity and self.ranks and self.sparsity > self.ranks[0]:
            raise UsageError(f"--sparsity: {self.sparsity} is more than --rank {self.ranks[0]}; lower it")
        defaults = {name: DEFAULTS[name] for name in FACTORIZERS[method].takes if name in DEFAULTS}
        return replace(self, **{**defaults, **given, "method": method})

    @property
    def ranks(self) -> range:
        """Empty if no rank is given."""
        if self.rank is None:
            return range(0)
        if parts := re.fullmatch(r"(\d{1,9})(?::(\d{1,9})(?::(\d{1,9}))?)?", str(self.rank).strip()):
            low, high, step = int(parts[1]), int(parts[2] or parts[1]), int(parts[3] or 1)
            if 1 <= low <= high and step:
                return range(low, high + 1, step)
        raise UsageError(
            f"--rank: must be a positive whole number or a range such as 2:12, not {self.rank!r}"
        )

    @property
    def is_convex(self) -> bool:
        """Whether each code sums to one."""
        return self.method in ("shift-invariant", "affine")

    @property
    def needs_nonnegative(self) -> bool:
        return not self.is_convex or self.bound == "zero"

    def coding(self) -> Coding:
        """The coder that finds the best codes for the finished atoms."""
        if self.l1 or self.sparsity:
            return Coding(l1=self.l1, sparsity=self.sparsity, nonnegative=True).with_method()
        return Coding(method="simplex" if self.is_convex else "kl" if self.loss == "kl" else "nnls")


@dataclass(frozen=True, kw_only=True)
class Holding(Options):
    memory: float | None = option(
        None,
        "Keep at most this many gigabytes of the input in memory, and read the rest again in every pass; "
        "the result is the same. [default: a quarter of the machine's]",
        least=0,
        metavar="GB",
    )
