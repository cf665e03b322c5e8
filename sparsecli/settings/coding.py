"""How signals are coded."""

from dataclasses import dataclass, replace
from typing import Self

from sparsecli.errors import UsageError
from sparsecli.settings.methods import Method, choose_method
from sparsecli.settings.options import Options, option

DEFAULT_SPARSITY = 5
DEFAULT_WEAKNESS = 0.5
DEFAULT_EXPONENT = 0.5
DEFAULT_TOLERANCE = 1e-4
DEFAULT_FIT_TOLERANCE = 1e-6
DEFAULT_ITERATIONS = 1_000_000
LONGEST_RIDGE_PATH = 512  # atoms
LARGEST_PATH_GRAM = 4e9  # multiplications; working sets need no Gram matrix of all the atoms
MOST_PATH_ATOMS = 4096

BOUNDS = ("sparsity", "max_error")
GREEDY = (*BOUNDS, "average_sparsity", "nonnegative")
LASSO = ("l1", "l2", "nonnegative", "error_l1")
STOPPING = ("iterations", "tolerance")
SPLIT = ("l1", "l2", "nonnegative", *STOPPING, "split")
PENALTIES = ("l1", "group_l1", "fused")
LEAST_NORM = ("basis-pursuit", "bregman", "palm", "dalm")
PROXIMAL = (*LASSO, *STOPPING, "groups", "group_l1", "fused")
SHRINKING = Method("core.coding.descent:Descent", takes=(*PROXIMAL, "continuation"))

CODERS = {
    "forward": Method("core.coding.greedy:ForwardRegression", takes=GREEDY),
    "omp": Method("core.coding.greedy:OrthogonalPursuit", takes=GREEDY),
    "mp": Method("core.coding.matching:MatchingPursuit", takes=(*BOUNDS, "nonnegative")),
    "weak-mp": Method("core.coding.matching:WeakMatchingPursuit", takes=(*BOUNDS, "nonnegative", "weakness")),
    "threshold": Method("core.coding.matching:Thresholding", takes=BOUNDS),
    "lars": Method("core.coding.lars:Lars", takes=(*LASSO, "tolerance"), needs=("l1",)),
    "cd": Method("core.coding.descent:Descent", takes=(*LASSO, *STOPPING, "order"), needs=("l1",)),
    "fista": SHRINKING,
    "ista": SHRINKING,
    "sparsa": SHRINKING,
    "admm": Method("core.coding.descent:Descent", takes=PROXIMAL),
    "parallel-cd": Method("core.coding.parallel_cd:ParallelGreedy", takes=SPLIT, needs=("l1",)),
    "parallel-fista": Method("core.coding.parallel_fista:ParallelFista", takes=SPLIT, needs=("l1",)),
    "basis-pursuit": Method("core.coding.lars:BasisPursuit", takes=("max_error", "nonnegative", "error_l1")),
    "bregman": Method("core.coding.exact_fit:Bregman", takes=(*STOPPING, "error_l1")),
    "palm": Method("core.coding.exact_fit:Palm", takes=(*STOPPING, "error_l1")),
    "dalm": Method("core.coding.exact_fit:Dalm", takes=(*STOPPING, "error_l1")),
    "focuss": Method("core.coding.focuss:Focuss", takes=("max_error", "exponent", *STOPPING)),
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
    method: str | None = option(
        None,
        "The coder. [default: forward; with --l1, lars or cd, by the size of the problem]",
        choices=CODERS,
    )
    average_sparsity: float | None = option(
        None, "Use this many atoms a signal on average, spent where they lower the error most.", above=0
    )
    error_l1: float | None = option(
        None,
        "Allow for gross errors e in a few features, stored as /errors: fit x − e, and add this times ‖e‖₁.",
        above=0,
    )
    groups: str | int | None = option(
        None, "Groups of consecutive atoms: one size for all, or each size, as in 3,5,2.", metavar="SIZES"
    )
    group_l1: float | None = option(
        None, "Add this times the length of each group's weights (the group lasso).", above=0
    )
    fused: float | None = option(
        None, "Add this times the absolute differences of neighbouring weights (the fused lasso).", above=0
    )
    order: str | None = option(
        None,
        "The order in which cd visits the atoms. [default: random]",
        choices=("cyclic", "greedy", "random"),
    )
    split: str | None = option(
        None,
        "How parallel methods share out the dictionary: by atoms or by features. [default: its longer side]",
        choices=("rows", "columns"),
    )
    continuation: bool = option(False, "Start from a heavy penalty and lighten it in stages (FPC).")
    weakness: float | None = option(
        None,
        f"The cosine to the residual at which weak-mp accepts an atom. [default: {DEFAULT_WEAKNESS}]",
        above=0,
        most=1,
    )
    exponent: float | None = option(
        None, f"The p of the Σ|a|^p that focuss minimises. [default: {DEFAULT_EXPONENT}]", least=0, most=1
    )
    iterations: int | None = option(
        None, f"Give up on a signal after this many. [default: {DEFAULT_ITERATIONS:,}]", least=1, most=10**15
    )
    tolerance: float | None = option(
        None,
        "The share by which a code may miss its optimality conditions. "
        f"[default: {DEFAULT_TOLERANCE:g} with a penalty, else {DEFAULT_FIT_TOLERANCE:g}]",
        above=0,
        most=1,
    )

    def with_method(self, option: str = "--method") -> Self:
        """Name the method, refusing options that it would ignore. Messages call it by `option`."""
        method = choose_method(CODERS, self.method, self.given(), option)
        if (self.groups is None) != (self.group_l1 is None):
            raise UsageError("--groups and --group-l1: each needs the other; give both")
        if self.group_l1 and self.fused:
            raise UsageError("--group-l1 and --fused: no method takes these together; drop one")
        if "fused" in CODERS[method].takes and not self.penalties():
            others = ", --group-l1 or --fused" if option == "--method" else ""
            raise UsageError(f"{option} {method}: needs a penalty; give --l1{others}")
        if method == "lars" and self.error_l1 and self.l2:
            if self.method:
                raise UsageError("--method lars: does not take --l2 with --error-l1; use --method cd")
            method = "cd"
        return replace(self, method=method)

    @property
    def is_split(self) -> bool:
        return self.split is not None or (self.method is not None and "split" in CODERS[self.method].takes)

    @property
    def is_isotropic(self) -> bool:
        """Whether the named method sees nothing of the signals but their products and lengths."""
        return bool({"sparsity", "l1"} & set(CODERS[str(self.method)].takes)) and not self.error_l1

    def penalties(self) -> dict[str, float]:
        """The weights that were given for the penalties that make codes sparse."""
        return {name: weight for name in PENALTIES if (weight := getattr(self, name))}

    def scaled(self, factor: float) -> Self:
        """For signals that were multiplied by `factor`."""
        given = self.given()
        names = list(self.penalties())
        names += ["error_l1"] if names else ["max_error"]  # against a bare ‖a‖₁, error_l1 is a pure number
        return replace(self, **{name: given[name] * factor for name in names if name in given})

    def resolved(self, atoms: int, width: int) -> Self:
        """With the method and the sparsity filled in, for a dictionary of this shape."""
        coding = self.with_method()
        if self.sparsity is not None and self.sparsity > atoms:
            raise UsageError(f"--sparsity: {self.sparsity} is more than the {atoms} atoms; lower it")
        if self.method is None and coding.method == "lars" and self._outgrows_path(atoms, width):
            return replace(coding, method="cd")
        is_unbounded = (self.sparsity, self.max_error, self.average_sparsity) == (None, None, None)
        if is_unbounded and "sparsity" in CODERS[str(coding.method)].takes:
            return replace(coding, sparsity=max(1, min(DEFAULT_SPARSITY, atoms // 2, width // 2)))
        return coding

    def group_sizes(self, atoms: int) -> list[int]:
        """Without groups, each atom is one."""
        words = str(1 if self.groups is None else self.groups).split(",")
        sizes = [int(word) if word.strip().isdecimal() else 0 for word in words]
        if 0 in sizes:
            raise UsageError(f"--groups: {self.groups!r} is not a list of sizes; write it as 8, or as 3,5,2")
        if len(sizes) == 1:
            sizes *= max(atoms // sizes[0], 1)
        if sum(sizes) != atoms:
            raise UsageError(
                f"--groups: these cover {sum(sizes)} atoms but there are {atoms}; change the sizes"
            )
        return sizes

    def _outgrows_path(self, atoms: int, width: int) -> bool:
        if self.error_l1:
            return True
        is_large = atoms > MOST_PATH_ATOMS or atoms * atoms * width > LARGEST_PATH_GRAM
        return is_large or (self.l2 > 0 and atoms > LONGEST_RIDGE_PATH)
