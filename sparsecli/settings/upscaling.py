"""How images are enlarged, and how the dictionaries for that are learned."""

from dataclasses import dataclass

from sparsecli.settings.methods import Method
from sparsecli.settings.options import Options, option

COUPLED = "coupled"  # the kind of a result that holds dictionaries for `upscale`
DEFAULT_SCALE, LARGEST_SCALE = 2, 4
COUPLED_ATOMS, COUPLED_EXAMPLES = 1024, 3_000_000

UPSCALERS = {
    "anchored": Method("imaging.upscaling.anchored:AnchoredRegression"),
    "sparse": Method("imaging.upscaling.sparse:SparseSynthesis"),
}


@dataclass(frozen=True, kw_only=True)
class Coupling(Options):
    scale: int | None = option(
        None,
        "Learn coupled dictionaries from sharp images, for `upscale` by 2, 3 or 4. "
        f"Defaults are then {COUPLED_ATOMS} atoms and {COUPLED_EXAMPLES:,} patches, fewer on small input.",
        least=2,
        most=LARGEST_SCALE,
    )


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
