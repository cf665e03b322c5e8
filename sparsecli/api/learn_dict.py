"""Learning atoms from signals."""

from typing import Any

from sparsecli.api.arguments import AtomsLike, SignalsLike, as_dictionary, as_signals, takes
from sparsecli.api.learn_coupled import learn_coupled
from sparsecli.core.coding.coder import Status, code_block, make_coder
from sparsecli.core.coding.penalty import NEARLY_ALL, can_empty, penalty_advice
from sparsecli.core.detection.training import detector_arrays
from sparsecli.core.iteration import random_for
from sparsecli.core.learning.loop import Learned, learn
from sparsecli.core.memory import require_memory
from sparsecli.core.result import Result, labels_of, relative_error, settings_of
from sparsecli.core.signals import Block, Signals
from sparsecli.errors import warn
from sparsecli.settings.learning import DEFAULT_ATOMS, DEFAULT_BASE, Learning
from sparsecli.settings.running import seed_of
from sparsecli.settings.signals import Preparing
from sparsecli.settings.upscaling import Coupling

SAMPLE_BYTES = 1 << 27
LEAST_PER_ATOM = 100


@takes(Learning, Preparing, Coupling)
def learn_dict(
    signals: SignalsLike, *, init: AtomsLike | None = None, base: AtomsLike | None = None, **options: Any
) -> Result:
    """Learn unit `atoms` on which the signals have sparse codes. `history` is the held-out objective.

    `init` gives atoms to start from, and `base` those that sparse K-SVD builds its atoms of. The options are
    those of `sparsecli learn-dict`, such as `atoms`, `sparsity` or `l1`. With `scale`, `signals` is an image
    or a list of images, and the result is a dictionary for `upscale`.
    """
    if (scale := options.pop("scale", None)) is not None:
        return learn_coupled(signals, {**options, "scale": scale, "init": init, "base": base}, _summary)
    learning = Learning.pick(options).with_method(has_base=base is not None)
    preparing = {"center": False, **options} if learning.nonnegative_atoms else options
    prepared, seed = as_signals(signals, preparing, init, sampled=True), seed_of(options)
    initial = None if init is None else as_dictionary(init, prepared).atoms
    base = DEFAULT_BASE if base is None and learning.method == "sparse-ksvd" else base
    base_atoms = None if base is None else as_dictionary(base, prepared).atoms
    sample = _sample(prepared, learning, seed)
    learned = learn(sample, learning, seed, initial, prepared.name, base_atoms)
    settings = settings_of(prepared, **{**vars(learned.learning), "coder": learned.coding.given()}, seed=seed)
    arrays = {**learned.arrays, "history": learned.history, **labels_of(prepared, per_signal=False)}
    arrays |= detector_arrays(sample, prepared, learned, learning, seed)
    return Result("dictionary", settings, arrays, {"signals": len(sample), **_summary(learned)})


def _sample(signals: Signals, learning: Learning, seed: int) -> Block:
    row_bytes = signals.width * signals.dtype.itemsize
    fitting = max(SAMPLE_BYTES // (row_bytes + 64), LEAST_PER_ATOM * (learning.atoms or DEFAULT_ATOMS))
    count = min(learning.count or fitting, signals.count)
    copies = (0 if signals.is_sparse else 1) + (0 if learning.method == "online" else 3)
    require_memory(
        copies * count * row_bytes, f"{signals.name}: a sample of {count:,} signals", "lower --count"
    )
    return signals.sample(count, random_for(seed))


def _summary(learned: Learned) -> dict[str, Any]:
    """Of the held-out signals."""
    coder, held_out = make_coder(learned.atoms, learned.coding), learned.held_out
    coded = code_block(coder, held_out)
    if can_empty(learned.coding) and (coded.codes.count_nonzero(axis=1) == 0).mean() >= NEARLY_ALL:
        warn(penalty_advice(held_out.values, learned.atoms, learned.coding))
    return {
        "features": learned.atoms.shape[1],
        "atoms": len(learned.atoms),
        "method": learned.learning.method,
        "iterations": len(learned.history),
        "converged": learned.settled,
        "relative_error": relative_error(coded.squared_error, held_out.energy),
        "objective": coder.objective(coded) / len(held_out),
        "mean_nonzeros": coded.codes.nnz / len(held_out),
        "unconverged": int((coded.status == Status.UNCONVERGED).sum()),
    }
