"""From signals and a ground set to the chosen atoms and the figures about them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.coding.coder import code_block, make_coder
from sparsecli.core.coding.projected import FEATURES_PER_ATOM
from sparsecli.core.iteration import iterate, random_for
from sparsecli.core.memory import require_memory
from sparsecli.core.result import relative_error
from sparsecli.core.selection.ground import Ground
from sparsecli.core.selection.market import SharedBudget
from sparsecli.core.selection.online import Online
from sparsecli.core.selection.polish import Polish
from sparsecli.core.selection.replacement import Exact
from sparsecli.core.selection.sample import Sample, draw_pool, thinned
from sparsecli.core.selection.selector import Selector
from sparsecli.core.signals import Block, Signals, require_energy
from sparsecli.core.source import ArraySource
from sparsecli.errors import InputError, UsageError
from sparsecli.settings.coding import Coding
from sparsecli.settings.selection import SELECTORS, Selecting, total_budget
from sparsecli.settings.signals import Preparing

SHORTLIST = 3  # atoms from each expert
THINNING = 1  # an occasion for random numbers


@dataclass(frozen=True)
class Selected:
    chosen: Array  # positions in the ground set
    coding: Coding
    arrays: dict[str, Any]
    summary: dict[str, Any]


def select(signals: Signals, ground: Ground, selecting: Selecting, seed: int) -> Selected:
    """`selecting` has its method and its sizes filled in."""
    count = selecting.atoms or 0
    if selecting.block_size > signals.count:
        raise UsageError(
            f"--block-size: {selecting.block_size:,} is more than the {signals.count:,} signals; lower it"
        )
    if selecting.average_sparsity:
        total_budget(selecting.average_sparsity, signals.count)
    subject = f"--atoms: selecting {count:,} of {len(ground):,} atoms"
    require_memory(64 * (count + selecting.block_size) * len(ground), subject, "ask for fewer")
    return (_online if selecting.online else _offline)(signals, ground, selecting, seed)


def _offline(signals: Signals, ground: Ground, selecting: Selecting, seed: int) -> Selected:
    pool = draw_pool(signals, selecting, ground.atoms, seed)
    if FEATURES_PER_ATOM * len(ground) <= signals.width:
        ground, pool = ground.in_own_span(pool)
    selector = _selector(pool, ground, selecting, seed)
    chosen, history, exchanges = _choose(selector)
    coding, block = _coding(signals, selecting, len(chosen)), Block(pool)
    coder = make_coder(ground.atoms[chosen], coding).fitted_to(Signals(ArraySource(pool), Preparing()))
    coded = code_block(coder, block)
    summary = {
        "signals": selector.sample.signals,
        "iterations": len(history),
        "exchanges": exchanges,
        "relative_error": relative_error(coded.squared_error, block.energy),
        "objective": coder.objective(coded) / len(pool),
        "mean_nonzeros": coded.codes.nnz / len(pool),
    }
    return Selected(chosen, coding, {"history": np.array(history)}, summary)


def _selector(pool: Array, ground: Ground, selecting: Selecting, seed: int) -> Selector:
    method, members = SELECTORS[str(selecting.method)].load(), selecting.block_size
    if selecting.average_sparsity:  # a shared budget would not bear the weights of a thinned pool
        return SharedBudget(Sample(pool, members), ground, selecting, method.curvature)
    if selecting.count:
        return method(Sample(pool, members), ground, selecting)
    blocks = method.default_signals // min(members, 8)
    return method(thinned(pool, members, blocks, random_for(seed, THINNING)), ground, selecting)


def _online(signals: Signals, ground: Ground, selecting: Selecting, seed: int) -> Selected:
    online = Online(signals, ground, selecting, SELECTORS[str(selecting.method)].load(), seed)
    state = iterate(online, online.steps).state
    energies, errors = state["energies"], state["errors"]
    require_energy(signals.name, energies.sum())
    sizes = np.diff(np.arange(0, signals.count, online.batch), append=signals.count)
    chosen = online.leaders(state, SHORTLIST if selecting.polish else 1)
    if selecting.polish and chosen.size:
        chosen = chosen[_choose(Exact(online.reservoir.sample(state), ground.subset(chosen), selecting))[0]]
    summary = {
        "signals": signals.count,
        "iterations": len(errors),
        "batch_size": online.batch,
        "relative_error": relative_error(errors.sum(), energies.sum()),
        "objective": float(errors.sum()) / signals.count / 2,
    }
    arrays = {"history": errors / sizes / 2, "rewards": np.maximum(energies - errors, 0)}
    return Selected(chosen, _coding(signals, selecting, len(chosen)), arrays, summary)


def _choose(selector: Selector) -> tuple[Array, list[float], int]:
    """The atoms, the objective after each step, and how many atoms the polish exchanged."""
    outcome = iterate(selector, selector.selecting.atoms or 0)
    chosen = outcome.state["chosen"]
    if not (selector.selecting.polish and chosen.size):
        return chosen, outcome.history, 0
    polished = iterate(Polish(selector, outcome.state), len(chosen) + 1)
    exchanges = len(polished.history) - polished.settled
    return polished.state["chosen"], outcome.history + polished.history, exchanges


def _coding(signals: Signals, selecting: Selecting, count: int) -> Coding:
    """For the `count` atoms that were found, which may be fewer than were asked for."""
    if not count:
        raise InputError(
            f"{signals.name}: no atom of the ground set correlates with it; give another ground set"
        )
    sparsity, average = selecting.sparsity, selecting.average_sparsity
    coding = replace(
        selecting.coding(),
        sparsity=sparsity and min(sparsity, count),
        average_sparsity=average and min(average, count),
    )
    return coding.with_method()
