"""Scoring signals by how unusual they are."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from sparsecli.api.arguments import AtomsLike, SignalsLike, as_dictionary, as_signals, takes
from sparsecli.api.patches import image_patches
from sparsecli.api.training import pattern_of, prepared_like
from sparsecli.core.coding.coder import make_coder
from sparsecli.core.detection.detector import Detector
from sparsecli.core.detection.training import train_detector
from sparsecli.core.detection.units import Units
from sparsecli.core.iteration import random_for
from sparsecli.core.memory import require_memory
from sparsecli.core.parallel import Span
from sparsecli.core.provenance import settings_for
from sparsecli.core.result import Part, Result, Stream, settings_of, signal_labels_of
from sparsecli.core.signals import Signals
from sparsecli.errors import InputError, UsageError
from sparsecli.imaging.heat import heat_maps
from sparsecli.settings.coding import Coding
from sparsecli.settings.detection import DEFAULT_FALSE_ALARMS, DetectorTraining, Flagging
from sparsecli.settings.learning import Learning
from sparsecli.settings.options import flag
from sparsecli.settings.running import seed_of
from sparsecli.settings.signals import Patching, Preparing

SAMPLE_SIGNALS, SAMPLE_VALUES = 40_000, 1 << 24
WANTED_ALARMS = 50  # among the held-out scores, which sets their rate to within about a seventh


@takes(Flagging, DetectorTraining, Preparing)
def detect(
    signals: SignalsLike,
    dictionary: AtomsLike | None = None,
    *,
    train: SignalsLike | None = None,
    patch_size: int | None = None,
    **options: Any,
) -> Result:
    """`scores`, higher for more unusual signals, and `flags` for those above the `threshold`.

    Give a result of `learn_dict`, or normal signals to `train` on. With `patch_size` the arrays are images,
    and the result has a `heat_map`. The options are those of `sparsecli detect`, such as `false_alarms`.
    """
    if patch_size is None:
        return detecting(signals, dictionary, train, options).collect()
    image = image_patches([signals], {**options, "patch_size": patch_size})
    if train is not None:
        train = image_patches([train], {**options, "patch_size": patch_size, "stride": 1})
    result = detecting(image, dictionary, train, options).collect()
    pages = [heat for *_, heat in heat_maps(image, result["scores"])]
    heat_map = pages[0] if len(pages) == 1 else np.stack(pages)
    return replace(result, arrays={**result.arrays, "heat_map": heat_map})


def detecting(
    signals: SignalsLike, dictionary: AtomsLike | None, train: SignalsLike | None, options: dict[str, Any]
) -> Stream:
    flagging, training = Flagging.pick(options), DetectorTraining.pick(options)
    if flagging.threshold is not None and flagging.false_alarms is not None:
        raise UsageError("--threshold and --false-alarms: each sets the threshold; drop one")
    rate, chosen = flagging.false_alarms or DEFAULT_FALSE_ALARMS, {}
    if train is not None and dictionary is None:
        normal = as_signals(train, {**options, "stride": None}, sampled=True)
        prepared = prepared_like(pattern_of(normal), signals, options)
        chosen = {**vars(training), "seed": seed_of(options)}
        detector = _trained(normal, prepared, training, flagging.sparsity, rate, chosen["seed"])
    elif dictionary is not None and train is None:
        if given := list(training.given()):
            raise UsageError(f"{flag(given[0])}: applies to --train, not to a dictionary; drop it")
        prepared = as_signals(signals, options, dictionary)
        checked = as_dictionary(dictionary, prepared, Patching.pick(options).patch_size)
        detector = _stored(checked, prepared, flagging)
    else:
        raise UsageError("-d and --train: exactly one of them must say what is normal")
    is_given = flagging.threshold is not None
    threshold = detector.threshold(rate) if flagging.threshold is None else flagging.threshold
    chosen |= {"threshold": threshold, "false_alarms": None if is_given else rate}
    settings = settings_of(prepared, **chosen, sparsity=detector.coder.coding.sparsity)
    summary = {"signals": prepared.count, "threshold": threshold, "held_out": len(detector.normal_scores)}
    labels = signal_labels_of(prepared)
    return Stream(
        Result("scores", settings, labels, summary),
        prepared.spans(detector.work),
        partial(_score_block, prepared, detector, threshold),
        "Scoring",
        lambda totals: {"flagged": totals["flagged"], "flagged_share": totals["flagged"] / prepared.count},
    )


def _trained(
    normal: Signals,
    signals: Signals,
    training: DetectorTraining,
    sparsity: int | None,
    rate: float,
    seed: int,
) -> Detector:
    normal = Signals(normal.source, replace(normal.preparing, dtype=signals.dtype.name))
    count = min(training.count or min(SAMPLE_SIGNALS, max(1000, SAMPLE_VALUES // normal.width)), normal.count)
    size = 6.0 * count * normal.width * normal.dtype.itemsize
    require_memory(size, f"{normal.name}: a sample of {count:,} signals", "lower --count")
    overlap = 1.0  # how many of the sampled signals say the same
    if normal.patch_shape and (stride := normal.recipe.get("stride")):
        sharing = np.prod([max(1, side / stride) for side in normal.patch_shape[:2]])
        overlap = max(1, sharing * count / normal.count)
    learning = Learning(atoms=training.atoms, sparsity=sparsity, iterations=training.iterations)
    return train_detector(
        normal.sample(count, random_for(seed)), normal, learning, overlap * WANTED_ALARMS / rate, seed
    )


def _stored(dictionary: Result, signals: Signals, flagging: Flagging) -> Detector:
    """With any other dictionary than one from `learn_dict`, scores are in the signals' own units."""
    if "detector/normal_scores" not in dictionary:
        if flagging.threshold is None:
            raise InputError(
                f"{dictionary.name}: holds no scores of normal signals to set a threshold by; "
                "make it with learn-dict from 10 signals or more, or give --threshold"
            )
        units = Units(np.zeros(signals.width, signals.dtype), np.ones(signals.width, signals.dtype))
        coder = make_coder(dictionary.atoms, Coding(sparsity=flagging.sparsity))
        return Detector(coder, units, np.array([0, np.inf]), np.empty(0))
    detector = Detector.stored(dictionary)
    _refuse_changes(dictionary, signals, detector.coder.coding.sparsity, flagging.sparsity)
    return detector


def _refuse_changes(dictionary: Result, signals: Signals, sparsity: int | None, wanted: int | None) -> None:
    learned = {**settings_for(dictionary, signals.medium), "sparsity": sparsity}
    asked = {**vars(signals.preparing), "sparsity": wanted or sparsity}
    for name in ("sparsity", "center", "normalize", "log1p"):
        # Patches that were given as a matrix came centred already.
        if asked[name] != learned.get(name) and (name != "center" or signals.medium == learned.get("medium")):
            value = learned.get(name)
            made = flag(name if value else f"no_{name}") if isinstance(value, bool) else value
            raise UsageError(
                f"{flag(name)}: the threshold of {dictionary.name} holds for {made} only; "
                "drop it, or use --train"
            )


def _score_block(signals: Signals, detector: Detector, threshold: float, span: Span) -> Part:
    scores = detector(signals.block(*span))
    flags = scores > np.float64(threshold)
    return Part({"scores": scores, "flags": flags}, {"flagged": int(flags.sum())})
