"""How images are enlarged, and how the dictionaries for that are learned."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from sparsecli.settings.coding import CODERS
from sparsecli.settings.learning import LEARNERS, Learning
from sparsecli.settings.methods import Method
from sparsecli.settings.options import Options, option

COUPLED = "coupled"  # the kind of a result that holds dictionaries for `upscale`
DEFAULT_SCALE, LARGEST_SCALE = 2, 4
COUPLED_ATOMS, COUPLED_EXAMPLES = 1024, 3_000_000
COUPLED_L1, COUPLED_ITERATIONS = 0.2, 3  # better atoms than these make no sharper image

UPSCALERS = {
    "anchored": Method("imaging.upscaling.anchored:AnchoredRegression"),
    "sparse": Method("imaging.upscaling.sparse:SparseSynthesis"),
}


@dataclass(frozen=True, kw_only=True)
class Coupling(Options):
    scale: int | None = option(
        None,
        "Learn coupled dictionaries from sharp images, for `upscale` by 2, 3 or 4. "
        f"The defaults are then --l1 {COUPLED_L1}, --iterations {COUPLED_ITERATIONS}, "
        f"and at most --atoms {COUPLED_ATOMS} and --count {COUPLED_EXAMPLES}.",
        least=2,
        most=LARGEST_SCALE,
    )


def coupled_learning(options: Mapping[str, Any]) -> Learning:
    """Codes are the lasso's, unless an option calls for greedy ones."""
    lasso = Learning.pick({"iterations": COUPLED_ITERATIONS, "l1": COUPLED_L1, **options})
    takes_l1 = (
        "l1" in LEARNERS[lasso.method or "online"].takes and "l1" in CODERS[lasso.coder or "lars"].takes
    )
    is_greedy = not takes_l1 or lasso.sparsity is not None or lasso.max_error is not None
    return (replace(lasso, l1=options.get("l1")) if is_greedy else lasso).with_method()


@dataclass(frozen=True, kw_only=True)
class Upscaling(Options):
    scale: int | None = option(
        None,
        f"Enlarge by 2, 3 or 4. [default: the dictionary's, else {DEFAULT_SCALE}]",
        least=2,
        most=LARGEST_SCALE,
    )
    method: str = option(
        "anchored", "Regress from each patch's nearest atom, or code the patch.", choices=UPSCALERS
    )
