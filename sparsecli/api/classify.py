"""Labelling signals by labelled examples."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sparsecli.api.arguments import SignalsLike, as_signals, as_source, takes
from sparsecli.api.training import pattern_of, prepared_like
from sparsecli.core.arrays import Array, dense, unit_rows
from sparsecli.core.classification import Classifier
from sparsecli.core.iteration import random_for
from sparsecli.core.memory import require_memory
from sparsecli.core.parallel import Span, spans
from sparsecli.core.result import Part, Result, Stream, Totals, settings_of, signal_labels_of
from sparsecli.core.signals import Signals, require_energy
from sparsecli.core.source import ArraySource
from sparsecli.errors import InputError, warn
from sparsecli.settings.classification import CLASSIFIERS, Classifying
from sparsecli.settings.signals import Preparing


@takes(Classifying, Preparing)
def classify(
    signals: SignalsLike,
    train: SignalsLike,
    labels: ArrayLike,
    *,
    true_labels: ArrayLike | None = None,
    **options: Any,
) -> Result:
    """The `labels` of the signals, as those of `train` are given, each with a `confidence` from 0 to 1.

    `class_residuals` has a column for each of `classes`. With `true_labels` there is an `accuracy`. The
    options are those of `sparsecli classify`, such as `method` or `occlusion`.
    """
    result = classifying(signals, train, labels, true_labels, options).collect()
    return replace(result, arrays={**result.arrays, "labels": result["classes"][result["class_numbers"]]})


def classifying(
    signals: SignalsLike,
    train: SignalsLike,
    labels: ArrayLike,
    truth: ArrayLike | None,
    options: dict[str, Any],
) -> Stream:
    """All of the result but `labels`."""
    chosen = Classifying.pick(options).resolved(has_missing=bool(options.get("missing")))
    examples = as_signals(
        as_source(train, "train"), {**options, "normalize": options.get("normalize") or "l2"}
    )
    prepared = prepared_like(pattern_of(examples), signals, options)
    classes, numbers = np.unique(_checked_labels(labels, examples), return_inverse=True)
    if len(classes) < 2:
        raise InputError(
            f"{examples.name}: all its signals have one label; give examples of two classes or more"
        )
    expected = None if truth is None else _numbers_of(_checked_labels(truth, prepared), classes)
    starts = np.cumsum([0, *np.bincount(numbers)])
    by_class = np.argsort(numbers, kind="stable")
    atoms = _read_examples(examples, prepared.dtype, is_solved=chosen.method == "crc")[by_class]
    classifier: Classifier = CLASSIFIERS[str(chosen.method)].load()(atoms, starts, chosen)
    names = signal_labels_of(prepared)
    summary = {
        "signals": prepared.count,
        "examples": len(atoms),
        "classes": len(classes),
        "method": chosen.method,
    }
    return Stream(
        Result("labels", settings_of(prepared, **chosen.given()), {**names, "classes": classes}, summary),
        spans(prepared.count, classifier.work, max(atoms.shape), prepared.chunk_rows),
        partial(_classify_block, prepared, classifier, expected, chosen.min_confidence),
        "Classifying",
        partial(_summary, prepared.count),
    )


def _checked_labels(labels: ArrayLike, signals: Signals) -> Array:
    values = np.asarray(labels)
    if values.size != signals.count or values.size not in (values.shape or (1,)):
        shape = "x".join(map(str, values.shape)) or 1
        raise InputError(
            f"{signals.name}: has {signals.count:,} signals but {shape} labels; "
            "give one label for each, and check --labels and --signals-in"
        )
    values = values.ravel()
    if values.dtype == object and not all(isinstance(value, str) for value in values):
        values = np.array([np.nan if value is None else value for value in values], object)
        if (values == values).all():
            values = np.array(values.tolist())
    if (lacking := values != values).any():
        raise InputError(
            f"{signals.name}: the label of row {lacking.argmax()} is missing; leave that row out"
        )
    return values


def _numbers_of(truth: Array, classes: Array) -> ArraySource:
    """Each label's class, or -1. The label 3 is that of a folder named "3"."""

    def text(label: Any) -> str:
        if isinstance(label, bytes):
            return label.decode(errors="replace")
        return str(int(label) if isinstance(label, bool | float) and label % 1 == 0 else label)

    known = {text(label): number for number, label in enumerate(classes.tolist())}
    distinct, inverse = np.unique(truth, return_inverse=True)
    numbers = np.array([known.get(text(label), -1) for label in distinct.tolist()])
    if numbers.max() < 0:
        theirs, ours = text(distinct.tolist()[0]), next(iter(known))
        warn(f"no true label, such as {theirs!r}, is a class, such as {ours!r}; spell them alike")
    return ArraySource(numbers[inverse, None])


def _read_examples(examples: Signals, dtype: np.dtype[Any], is_solved: bool) -> Array:
    size = (28 if is_solved else 4 * dtype.itemsize) * float(examples.count) * examples.width
    require_memory(size, f"{examples.name}: holding its {examples.count:,} examples", "give fewer")
    block = examples.sample(examples.count, random_for(0))
    if block.known is not None:
        place = examples.locate(*np.argwhere(~block.known)[0])
        raise InputError(f"{place}: is NaN, and an example must be whole; leave it out")
    require_energy(examples.name, block.energy)
    return unit_rows(dense(block.values)).astype(dtype, copy=False)


def _classify_block(
    signals: Signals, classifier: Classifier, expected: ArraySource | None, least: float | None, span: Span
) -> Part:
    verdicts = classifier(signals.block(*span))
    columns = {
        "class_numbers": verdicts.classes,
        "class_residuals": verdicts.residuals,
        "confidence": verdicts.confidence,
    }
    totals = {"unconverged": verdicts.unconverged, "tied": int((verdicts.confidence == 0).sum())}
    if expected is not None:
        totals["correct"] = int((verdicts.classes == expected.read(*span).ravel()).sum())
    if least is not None:
        columns["rejected"] = verdicts.confidence < least
        totals["rejections"] = int(columns["rejected"].sum())
    return Part(columns, totals)


def _summary(count: int, totals: Totals) -> dict[str, Any]:
    if totals["unconverged"]:
        warn(f"{totals['unconverged']:,} of {count:,} codes did not converge; raise --l1")
    if totals["tied"]:
        warn(
            f"{totals['tied']:,} of {count:,} signals fit two classes equally, as a blank one does or any "
            "under too high an --l1; their confidence is 0"
        )
    summary = {name: totals[name] for name in ("unconverged", "rejections") if name in totals}
    return {**summary, "accuracy": totals["correct"] / count} if "correct" in totals else summary
