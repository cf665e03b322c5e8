"""What is missing from an image, and how it is filled."""

from dataclasses import dataclass, replace
from typing import Self

from sparsecli.settings.denoising import EFFORTS
from sparsecli.settings.methods import Method, choose_method
from sparsecli.settings.options import Options, option

FILLERS = {
    "nonlocal": Method("imaging.group_fill:GroupFill", takes=("effort",)),
    "ksvd": Method("imaging.dictionary_fill:DictionaryFill", takes=("dictionary",)),
}


@dataclass(frozen=True, kw_only=True)
class MaskReading(Options):
    mask_marks: str | None = option(
        None,
        "What marks a missing pixel in the mask. [default: bright, above half its brightest]",
        choices=("bright", "dark", "transparent", "opaque"),
    )


@dataclass(frozen=True, kw_only=True)
class Inpainting(Options):
    missing: str | None = option(None, "Fill the values that are NaN, too.", choices=("nan",))
    grow_mask: int = option(0, "Widen what is missing by this many pixels on every side.", least=0)
    sigma: float | None = option(
        None,
        "Also remove white noise of this level, in the file's own pixel units, from all pixels.",
        least=0,
    )
    method: str | None = option(
        None,
        "Code similar patches together, or each alone on a dictionary. [default: nonlocal, or ksvd with -d]",
        choices=FILLERS,
    )
    effort: str | None = option(None, "How long nonlocal works. [default: normal]", choices=EFFORTS)

    def with_method(self, has_dictionary: bool) -> Self:
        """Name the method, refusing options that it would ignore."""
        given = [*self.given(), *["dictionary"] * has_dictionary]
        return replace(self, method=choose_method(FILLERS, self.method, given))
