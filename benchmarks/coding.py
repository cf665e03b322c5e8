"""Greedy and lasso coding beside SPAMS, on each kernel tier, and what a second thread gains."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from common import arguments, in_spams_process, photo_patches, table, timed

import sparsecli
from sparsecli.core.kernels import available_tiers

# Patch side, atoms, sparsity, l1, signals.
PATCHES = [
    (6, 100, 5, 0.15, 80_000),
    (8, 256, 8, 0.15, 40_000),
    (12, 512, 10, 0.1, 12_000),
    (16, 1024, 16, 0.1, 5_000),
]
ROUNDS = 4
TARGETS = {"sparsity": {"v3": 3, "v4": 3}, "l1": {"v3": 4, "v4": 5}}


def problems(data):
    for side, count, sparsity, l1, signals in PATCHES:
        patches = photo_patches(data, side, signals + 20_000)
        atoms = sparsecli.learn_dict(patches[signals:], atoms=count, l1=l1, iterations=1).atoms
        yield (
            f"{side}×{side} patches, {count} atoms",
            patches[:signals],
            atoms,
            {"sparsity": sparsity, "l1": l1},
        )
    random = np.random.default_rng(0)
    atoms = unit(random.standard_normal((300, 100)))
    codes = random.standard_normal((30_000, 300)) * (random.random((30_000, 300)) < 0.03)
    signals = unit(codes @ atoms + 0.05 * random.standard_normal((30_000, 100)))
    yield "100 random features, 300 atoms", signals, atoms, {"sparsity": 10, "l1": 0.05}


def unit(rows):
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)


def objective(signals, atoms, codes, l1):
    codes = codes.astype(np.float64)
    return (np.square(signals - codes @ atoms).sum() / 2 + l1 * abs(codes).sum()) / len(signals)


def spams_codes(signals, atoms, option, value, repeats=3):
    import spams

    columns = np.asfortranarray(signals.T), np.asfortranarray(atoms.T)
    if option == "l1":
        solve = partial(spams.lasso, *columns, lambda1=value, mode=2)
    else:  # without the two zeros it returns no codes in float32
        solve = partial(spams.omp, *columns, L=value, eps=0.0, lambda1=0.0)
    seconds, codes = timed(partial(solve, numThreads=1), repeats)
    return seconds, codes.T.tocsr()


def compare(cases, option, tiers):
    rows, ratios = [], []
    for name, signals, atoms, values in cases:
        value = values[option]
        signals, l1 = (signals[: len(signals) // 3], value) if option == "l1" else (signals, 0)
        times = np.empty((ROUNDS, 1 + len(tiers)))
        for each in times:  # in turns, so that a slow spell of the machine falls on both sides
            each[0], peer_codes = in_spams_process(spams_codes, signals, atoms, option, value)
            for column, tier in enumerate(tiers, 1):
                os.environ["SPARSECLI_KERNELS"] = tier
                ours = partial(sparsecli.encode, signals, atoms, threads=1, **{option: value})
                each[column], result = timed(ours, 3)
        peer_seconds, peer_objective = times[:, 0].min(), objective(signals, atoms, peer_codes, l1)
        assert peer_objective < 0.45, "SPAMS returned no useful codes"
        ratios.append(peer_seconds / times[:, 1:].min(axis=0))
        quality = objective(signals, atoms, result.codes, l1) / peer_objective
        speeds = [f"{ratio:.1f}×" for ratio in ratios[-1]]
        rows.append([name, value, f"{len(signals) / peer_seconds:,.0f}", *speeds, f"{quality:.6f}"])
    means = np.exp(np.log(ratios).mean(axis=0))
    rows.append(["**Geometric mean**", "", "", *(f"**{mean:.1f}×**" for mean in means), ""])
    rows.append(
        [
            "Target",
            "",
            "",
            *(f"{TARGETS[option][tier]}×" if tier != "baseline" else "" for tier in tiers),
            "≤ 1",
        ]
    )
    table(
        "Lasso" if option == "l1" else "Greedy coding",
        f"`sparsecli.encode` against `spams.{'lasso' if option == 'l1' else 'omp'}` on one thread, best of "
        "twelve runs each, on float32 signals of unit length. Both objectives are recomputed from the codes.",
        ["Problem", f"`--{option}`", "SPAMS, signals a second", *tiers, "Objective over SPAMS's"],
        rows,
    )


def two_threads(signals, atoms):
    many = np.tile(signals, (25, 1))
    blocks = np.array_split(many, 200)

    def product(threads):
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(lambda block: (block @ atoms.T).shape, blocks))

    def gain(work):
        return timed(partial(work, threads=1), 5)[0] / timed(partial(work, threads=2), 5)[0]

    floor = gain(product)
    gains = {
        "`--sparsity 8`": gain(partial(sparsecli.encode, many, atoms, sparsity=8)),
        "`--l1 0.15`": gain(partial(sparsecli.encode, many[:400_000], atoms, l1=0.15)),
    }
    table(
        "Two threads against one",
        "A million 8×8 patches (400,000 for the lasso) and 256 atoms, "
        "beside the plain product `signals @ atoms.T`.",
        ["Work", "Gain", "The product's gain", "Share (target 90%)"],
        [[name, f"{each:.2f}×", f"{floor:.2f}×", f"{each / floor:.0%}"] for name, each in gains.items()],
    )


if __name__ == "__main__":
    cases = list(problems(arguments(__doc__).data))
    for option in TARGETS:
        compare(cases, option, available_tiers())
    two_threads(*cases[1][1:3])
