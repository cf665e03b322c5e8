"""How a dictionary is learned."""

from dataclasses import dataclass, replace
from typing import Self

from sparsecli.settings.coding import CODERS, CodeModel, Coding
from sparsecli.settings.methods import Method, choose_method
from sparsecli.settings.options import option

DEFAULT_ATOMS = 256
DEFAULT_BASE = "dct"
GREEDY_CODES = ("sparsity", "max_error")
ANY_CODES = (*GREEDY_CODES, "l1", "l2")

LEARNERS = {
    "online": Method("core.learning.online:Online", takes=(*ANY_CODES, "batch_size", "nonnegative_atoms")),
    "ksvd": Method("core.learning.ksvd:KSvd", takes=(*GREEDY_CODES, "nonnegative_atoms")),
    "approximate-ksvd": Method(
        "core.learning.ksvd:ApproximateKSvd", takes=(*GREEDY_CODES, "nonnegative_atoms")
    ),
    "sparse-ksvd": Method(
        "core.learning.sparse_ksvd:SparseKSvd", takes=(*GREEDY_CODES, "atom_sparsity", "base")
    ),
    "mod": Method("core.learning.mod:OptimalDirections", takes=ANY_CODES),
    "lagrange-dual": Method("core.learning.lagrange_dual:LagrangeDual", takes=ANY_CODES),
}


@dataclass(frozen=True, kw_only=True)
class Learning(CodeModel):
    atoms: int | None = option(
        None, f"How many atoms to learn. [default: {DEFAULT_ATOMS}, fewer on a small problem]", least=1
    )
    method: str | None = option(None, "The learner. [default: online]", choices=LEARNERS)
    coder: str | None = option(None, "The coder that it learns for. [default: as for encode]", choices=CODERS)
    nonnegative_atoms: bool = option(
        False, "Allow no negative value in the atoms; patches are then not centred. See also --nonnegative."
    )
    atom_sparsity: int | None = option(
        None,
        "For sparse-ksvd: the atoms of --base in each atom. [default: a quarter of the features]",
        least=1,
    )
    count: int | None = option(
        None,
        "Learn from this many signals, an equal share from each image. "
        "[default: what fits in 128 MB, and at least 100 an atom]",
        least=1,
    )
    batch_size: int | None = option(None, "Signals between two updates. [default: 4 an atom]", least=1)
    iterations: int = option(
        100, "Stop after this many passes or, for the online learner, rounds of 16 batches.", least=1
    )
    tolerance: float = option(
        0.0025,
        "Stop once the last 12 iterations, or the later half, gain less than this share on held-out signals.",
        least=0,
    )

    def with_method(self, has_base: bool = False) -> Self:
        """Name the learner, refusing options that it or its coder would ignore."""
        method = choose_method(LEARNERS, self.method, [*self.given(), *["base"] * has_base])
        self.coding().with_method("--coder")  # only a check: the best coder depends on the atoms' shape
        return replace(self, method=method)

    def coding(self) -> Coding:
        return Coding(**CodeModel.pick(vars(self)).given(), method=self.coder)
