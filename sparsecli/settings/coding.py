"""How signals are coded."""

from dataclasses import dataclass, replace
from typing import Self

from sparsecli.errors import UsageError
from sparsecli.settings.methods import Method, choose_method
from sparsecli.settings.options import Options, option

DEFAULT_SPARSITY = 5
GREEDY = ("sparsity", "max_error", "nonnegative")

CODERS = {
    "forward": Method("core.coding.greedy:ForwardRegression", takes=GREEDY),
    "omp": Method("core.coding.greedy:OrthogonalPursuit", takes=GREEDY),
    "lars": Method("core.coding.lars:Lars", takes=("l1", "l2", "nonnegative"), needs=("l1",)),
}


@dataclass(frozen=True, kw_only=True)
class Coding(Options):
    method: str | None = option(None, "The coder. [default: forward, or lars with --l1]", choices=CODERS)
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

    def with_method(self) -> Self:
        """Name the method, refusing options that it would ignore."""
        return replace(self, method=choose_method(CODERS, self.method, self.given()))

    def resolved(self, atoms: int, width: int) -> Self:
        """With every default filled in, for a dictionary of this shape."""
        coding = self.with_method()
        if self.sparsity is not None and self.sparsity > atoms:
            raise UsageError(f"--sparsity: {self.sparsity} is more than the {atoms} atoms; lower it")
        if "sparsity" in CODERS[str(coding.method)].takes and self.sparsity is None and self.max_error is None:
            return replace(coding, sparsity=max(1, min(DEFAULT_SPARSITY, atoms // 2, width // 2)))
        return coding
