"""Enlarging an image."""

from typing import Any

from numpy.typing import ArrayLike

from sparsecli.api.arguments import takes
from sparsecli.api.pictures import ArrayImage
from sparsecli.core.arrays import Array
from sparsecli.core.memory import require_memory
from sparsecli.core.result import Result
from sparsecli.imaging.upscaling.upscaler import Upscaler
from sparsecli.settings.running import seed_of
from sparsecli.settings.upscaling import Upscaling


@takes(Upscaling)
def upscale(image: ArrayLike, dictionary: Result | None = None, **options: Any) -> Array:
    """The image at `scale` times its height and width, in its own type and layout.

    `dictionary` comes from `learn_dict(images, scale=...)`; without one, the image's own reduced copies are
    learned from. The options are those of `sparsecli upscale`: `scale` and `method`.
    """
    upscaler, picture = Upscaler(Upscaling.pick(options), dictionary, seed_of(options)), ArrayImage(image)
    size = (1 + 1 / len(picture.stack)) * picture.values.nbytes * upscaler.scale**2
    require_memory(size, "image: its enlargement", "cut it into smaller ones")
    return picture.assemble(upscaler.planes(picture.stack, {}))
