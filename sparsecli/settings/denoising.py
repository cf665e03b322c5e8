"""How images are denoised."""

from dataclasses import dataclass, replace
from typing import Self

from sparsecli.settings.methods import Method, choose_method
from sparsecli.settings.options import Options, option

EFFORTS = ("fast", "normal", "best")

DENOISERS = {
    "nonlocal": Method("imaging.collaborative:denoise", takes=("effort",)),
    "ksvd": Method("imaging.denoising:by_ksvd", takes=("dictionary",)),
}


@dataclass(frozen=True, kw_only=True)
class Denoising(Options):
    sigma: float | None = option(
        None,
        "The standard deviation of white noise, in the file's own pixel units. [default: the noise is "
        "measured, with its spectrum and its growth with brightness]",
        least=0,
    )
    method: str | None = option(
        None,
        "nonlocal codes similar patches together; ksvd codes each alone, on one dictionary. "
        "[default: nonlocal, or ksvd with -d]",
        choices=DENOISERS,
    )
    effort: str | None = option(None, "How long nonlocal works. [default: normal]", choices=EFFORTS)

    def with_method(self, has_dictionary: bool) -> Self:
        """Name the method, refusing options that it would ignore."""
        given = [*self.given(), *["dictionary"] * has_dictionary]
        return replace(self, method=choose_method(DENOISERS, self.method, given))
