"""Enlarging every page of an image, with a dictionary that is given or learned from the image itself."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from sparsecli.imaging.plane import Plane
from sparsecli.imaging.stack import Stack
from sparsecli.imaging.upscaling.coupled import Coupled
from sparsecli.imaging.upscaling.enlarging import Predictor, enlarge
from sparsecli.imaging.upscaling.examples import distinct_examples
from sparsecli.settings.upscaling import DEFAULT_SCALE, UPSCALERS, Upscaling, coupled_learning

OWN_LEARNING = coupled_learning({"count": 400_000, "iterations": 1})
LEAST_EXAMPLES = 50  # what fewer teach does more harm than good


class Upscaler:
    """Made once for any number of images. `dictionary` is whatever was given for one, if anything."""

    def __init__(self, settings: Upscaling, dictionary: object, seed: int) -> None:
        given = None if dictionary is None else Coupled.of(dictionary, settings.scale)
        self.scale = given.scale if given else settings.scale or DEFAULT_SCALE
        self.method, self.seed = settings.method, seed
        self._given = self._predictor(given) if given else None

    def planes(self, stack: Stack, facts: dict[str, Any]) -> Iterator[Plane]:
        """An image that is too small or too flat to learn from is enlarged by back-projection alone."""
        predictor = self._given
        if predictor is None and distinct_examples(stack, self.scale) >= LEAST_EXAMPLES:
            from sparsecli.imaging.upscaling.training import train  # it loads SciPy's sparse arrays

            trained = train([stack], self.scale, OWN_LEARNING, self.seed)
            predictor = self._predictor(trained.dictionary) if trained else None
        facts.update(scale=self.scale, method=self.method if predictor else "back-projection")
        yield from stack.map(partial(_enlarge_page, self.scale, predictor))

    def _predictor(self, dictionary: Coupled) -> Predictor:
        predictor: Predictor = UPSCALERS[self.method].load()(dictionary)
        return predictor


def _enlarge_page(scale: int, predictor: Predictor | None, page: int, plane: Plane) -> Plane:
    return enlarge(plane, scale, predictor)
