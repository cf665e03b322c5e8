"""Cutting images and recordings into signals."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sparsecli.api.arguments import as_source, takes, with_gaps
from sparsecli.api.pictures import ArrayImage
from sparsecli.core.arrays import Array
from sparsecli.core.iteration import random_for
from sparsecli.core.parallel import Span, spans
from sparsecli.core.result import Part, Result, Stream, labels_of, settings_of
from sparsecli.core.signals import SCAN_WORK, Signals
from sparsecli.core.source import Source
from sparsecli.core.windows import WindowSource, as_recording
from sparsecli.imaging.patch_source import PatchSource, choose_patch_shape
from sparsecli.settings.options import check_keywords
from sparsecli.settings.recordings import Windowing
from sparsecli.settings.running import Running, seed_of
from sparsecli.settings.signals import Patching, Preparing, Sampling


@takes(Patching, Sampling, Preparing)
def patches(image: ArrayLike, *more: ArrayLike, **options: Any) -> Result:
    """The centred patches of the images as `signals`, with their `means`. Integers are scaled to [0, 1].

    The result can be given to `learn_dict` and `encode`. The options are those of `sparsecli patches`.
    With `window` the arrays are recordings, time × channel, and their values are used as they are.
    """
    if size := Windowing.pick(options).window:
        check_keywords(options, Windowing, Sampling, Preparing, Running)
        given = [as_source(each, f"recording {number}") for number, each in enumerate([image, *more])]
        stride = options.get("stride") or (1 if options.get("count") else size)
        return cutting(WindowSource(list(map(as_recording, given)), size, stride), options).collect()
    return cutting(image_patches([image, *more], options), options).collect()


def image_patches(images: Sequence[Any], options: Mapping[str, Any]) -> PatchSource:
    patching, takes_nan = Patching.pick(options), bool(options.get("missing"))
    arrays = [ArrayImage(each, f"image {number}", takes_nan) for number, each in enumerate(images)]
    stacks = [array.stack for array in arrays]
    shape = choose_patch_shape(stacks, patching)
    stride = patching.stride or (1 if options.get("count") else shape[0])
    dtype = np.float64 if any(array.values.dtype == np.float64 for array in arrays) else np.float32
    return PatchSource(stacks, shape, stride, dtype)


def cutting(source: Source, options: dict[str, Any]) -> Stream:
    signals = Signals(source, Preparing.pick(options))
    count, seed = Sampling.pick(options).count, seed_of(options)
    rows = signals.sample_rows(count, random_for(seed)) if count and count < signals.count else None
    total = signals.count if rows is None else len(rows)
    settings = settings_of(signals, count=count, seed=seed if count else None)
    labels = labels_of(signals, rows is None)
    if rows is not None and isinstance(source, WindowSource):
        labels |= source.origins(rows)
    head = Result("patches", settings, labels, {"signals": total, "features": signals.width})
    pieces = spans(total, SCAN_WORK * signals.width, signals.width)
    return Stream(head, pieces, partial(_cut_block, signals, rows), "Cutting")


def _cut_block(signals: Signals, rows: Array | None, span: Span) -> Part:
    block = signals.block(*span) if rows is None else signals.block_at(rows[slice(*span)])
    return Part({"signals": with_gaps(block), **block.columns()})
