"""Removing noise from images."""

from typing import Any

from numpy.typing import ArrayLike

from sparsecli.api.arguments import AtomsLike, takes
from sparsecli.api.pictures import ArrayImage, patch_atoms
from sparsecli.core.arrays import Array
from sparsecli.imaging.denoising import denoise_stack
from sparsecli.imaging.stack import Stack
from sparsecli.settings.denoising import Denoising
from sparsecli.settings.running import seed_of


@takes(Denoising)
def denoise(
    image: ArrayLike,
    *,
    dictionary: AtomsLike | None = None,
    facts: dict[str, Any] | None = None,
    **options: Any,
) -> Array:
    """`image` without its noise, in its shape and type. Without `sigma` the noise is measured.

    `image` is (height, width) or (height, width, 1 to 4 samples), and leading axes count pages, which share
    one measurement. A dictionary given as `facts` receives what `--json` reports of the noise. The other
    options are those of `sparsecli denoise`, such as `effort` or `threads`.
    """
    settings = Denoising.pick(options).with_method(dictionary is not None)
    picture, atoms = ArrayImage(image), None if dictionary is None else patch_atoms(dictionary)
    check_atoms(atoms, picture.stack)
    found = {} if facts is None else facts
    return picture.assemble(denoise_stack(picture.stack, settings, found, atoms, seed_of(options)))


def check_atoms(atoms: Array | None, stack: Stack) -> None:
    if atoms is not None:
        from sparsecli.imaging.patch_coding import check_fit

        for shape in set(stack.shapes):
            check_fit(atoms, shape, stack.name)
