"""How signals are classified."""

from dataclasses import dataclass, replace
from typing import Self

from sparsecli.errors import UsageError
from sparsecli.settings.methods import Method, choose_method
from sparsecli.settings.options import Options, option

DEFAULT_L1 = 0.002
DEFAULT_L2 = 0.005

CLASSIFIERS = {
    "src": Method(
        "core.classification:SparseClassifier",
        takes=("l1", "sparsity", "occlusion", "nonnegative", "missing"),
    ),
    "crc": Method("core.classification:CollaborativeClassifier", takes=("l2",)),
}


@dataclass(frozen=True, kw_only=True)
class Classifying(Options):
    method: str | None = option(
        None,
        "Code on the examples sparsely (src), or by ridge regression (crc). [default: src]",
        choices=CLASSIFIERS,
    )
    l1: float | None = option(
        None, f"For src: the lasso's penalty, for signals of length one. [default: {DEFAULT_L1}]", above=0
    )
    sparsity: int | None = option(None, "For src: choose this many examples greedily instead.", least=1)
    occlusion: bool = option(False, "For src: allow for gross errors in some features, as in a covered face.")
    nonnegative: bool = option(False, "For src: give no example a negative weight.")
    l2: float | None = option(None, f"For crc: the ridge weight. [default: {DEFAULT_L2}]", above=0)
    min_confidence: float | None = option(
        None, "Mark signals of a lower confidence in /rejected, as of no known class.", least=0, most=1
    )

    def resolved(self, has_missing: bool) -> Self:
        """With the method and its defaults filled in, refusing options that it would ignore."""
        method = choose_method(CLASSIFIERS, self.method, [*self.given(), *["missing"] * has_missing])
        if self.sparsity and (self.l1 or self.occlusion):
            raise UsageError("--sparsity: does not go with --l1 or --occlusion; drop it")
        if method == "crc":
            return replace(self, method=method, l2=self.l2 or DEFAULT_L2)
        return replace(self, method=method, l1=self.l1 or (None if self.sparsity else DEFAULT_L1))
