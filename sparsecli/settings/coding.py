"""How signals are coded."""

from dataclasses import dataclass, replace
from typing import Self

from sparsecli.errors import UsageError
from sparsecli.settings.methods import Method, choose_method
from sparsecli.settings.options import Options, option

DEFAULT_SPARSITY = 5
GREEDY = ("sparsity", "max_error", "average_sparsity", "nonnegative")

CODERS = {
    "forward": Method("core.coding.greedy:ForwardRegression", takes=GREEDY),
    "omp": Method("core.coding.greedy:OrthogonalPursuit", takes=GREEDY),
    "lars": Method("core.coding.lars:Lars", takes=("l1", "l2", "nonnegative", "error_l1"), needs=("l1",)),
    "nnls": Method("core.coding.nnls:NonnegativeLeastSquares", takes=("nonnegative",)),
    "simplex": Method("core.coding.simplex:Simplex", takes=("nonnegative",)),
    "kl": Method("core.coding.kl:KullbackLeibler", takes=("nonnegative",)),
}


@dataclass(frozen=True, kw_only=True)
class CodeModel(Options):
    """What a good code is. Learners share these options with the coders."""

    sparsity: int | None = option(
        None,
        f"Use at most this many atoms for a signal. [default: {DEFAULT_SPARSITY}, less on a small problem]",
        least=1,
    )
    max_error: float | None = option(
        None, "Stop once a residual's length (not its square) is this small, after preprocessing.", least=0
    )
    l1: float | None = option(
        None, "Minimise ½‖x − aD‖² + l1·‖a‖₁ + ½·l2·‖a‖², for x after preprocessing.", above=0
    )
    l2: float = option(0.0, "The ridge weight that goes with --l1 (the elastic net).", least=0)
    nonnegative: bool = option(False, "Allow no negative value in the codes.")


@dataclass(frozen=True, kw_only=True)
class Coding(CodeModel):
    method: str | None = option(None, "The coder. [default: forward, or lars with --l1]", choices=CODERS)
    average_sparsity: float | None = option(
        None, "Use this many atoms a signal on average, spent where they lower the error most.", above=0
    )
    error_l1: float | None = option(
        None,
        "Allow for gross errors e in a few features, stored as /errors: fit x − e, and add this times ‖e‖₁.",
        above=0,
    )

    def with_method(self) -> Self:
        """Name the method, refusing options that it would ignore."""
        return replace(self, method=choose_method(CODERS, self.method, self.given()))

    def scaled(self, factor: float) -> Self:
        """For signals that were multiplied by `factor`."""
        return replace(
            self, l1=self.l1 and self.l1 * factor, max_error=self.max_error and self.max_error * factor
        )

    def resolved(self, atoms: int, width: int) -> Self:
        """With every default filled in, for a dictionary of this shape."""
        coding = self.with_method()
        if self.sparsity is not None and self.sparsity > atoms:
            raise UsageError(f"--sparsity: {self.sparsity} is more than the {atoms} atoms; lower it")
        is_unbounded = (self.sparsity, self.max_error, self.average_sparsity) == (None, None, None)
        if is_unbounded and "sparsity" in CODERS[str(coding.method)].takes:
            return replace(coding, sparsity=max(1, min(DEFAULT_SPARSITY, atoms // 2, width // 2)))
        return coding
