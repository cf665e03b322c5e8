"""Dictionary learning beside SPAMS and dictlearn, and the recovery of planted atoms."""

import tempfile
from functools import partial
from pathlib import Path

import h5py
import numpy as np
from common import arguments, command, in_spams_process, photo_patches, table, timed

import sparsecli
from sparsecli.settings.learning import LEARNERS

L1, SPARSITY, PASSES = 0.15, 8, 10


def score(held_out, atoms, **coding):
    return sparsecli.encode(held_out, atoms, **coding).objective


def spams_atoms(signals, batches):
    import spams

    options = {"K": 256, "lambda1": L1, "iter": batches, "batchsize": 512, "numThreads": 1, "verbose": False}
    seconds, atoms = timed(partial(spams.trainDL, np.asfortranarray(signals.T), mode=2, **options))
    return seconds, atoms.T


def row(work, peer, ours, target):
    """`peer` and `ours` are seconds and held-out objectives."""
    return [
        work,
        f"{peer[0]:.1f} s, {peer[1]:.4f}",
        f"{ours[0]:.2f} s, {ours[1]:.4f}",
        f"{peer[0] / ours[0]:.0f}×",
        target,
    ]


def lasso_rows(signals, held_out):
    peers = {}
    for batches in (400, 1000):
        seconds, atoms = in_spams_process(spams_atoms, signals, batches)
        peers[batches] = seconds, score(held_out, atoms, l1=L1)
    for rounds in range(1, 30):
        seconds, result = timed(
            partial(sparsecli.learn_dict, signals, l1=L1, iterations=rounds, tolerance=0, threads=1), 2
        )
        if (reached := score(held_out, result)) <= peers[400][1]:
            break
    yield row("To the objective of 400 SPAMS batches of 512", peers[400], (seconds, reached), "10×")
    with tempfile.TemporaryDirectory() as folder:
        patches, learned = Path(folder, "patches.h5"), Path(folder, "dict.h5")
        with h5py.File(patches, "w") as file:
            file["signals"] = signals
        seconds = min(
            command("learn-dict", patches, "-o", learned, "--l1", L1, "--threads", 1)[0] for _ in range(2)
        )
        ours = seconds, score(held_out, sparsecli.read_result(learned))
    yield row("The whole default command, against 1,000 SPAMS batches", peers[1000], ours, "4×, no worse")


def greedy_rows(signals, held_out):
    from dictlearn import DictionaryLearning

    peer = DictionaryLearning(
        256, fit_algorithm="aksvd", n_nonzero_coefs=SPARSITY, max_iter=PASSES, random_state=0
    )
    seconds, _ = timed(partial(peer.fit, signals))
    theirs = seconds, 2 * score(held_out, peer.components_, sparsity=SPARSITY)
    passes = {"iterations": PASSES, "tolerance": 0}
    for work, options, target in [
        ("`--sparsity 8`, against dictlearn's approximate K-SVD", {}, "10×, 10% lower"),
        ("`--method ksvd`, the same 10 passes", {"method": "ksvd", **passes}, "20×, no worse"),
        ("`--method approximate-ksvd`, the same", {"method": "approximate-ksvd", **passes}, "20×, no worse"),
    ]:
        seconds, result = timed(
            partial(sparsecli.learn_dict, signals, sparsity=SPARSITY, threads=1, **options)
        )
        yield row(work, theirs, (seconds, 2 * score(held_out, result)), target)


def planted_rows(seeds=5):
    cases = {f"`{name}`": {"method": name, "sparsity": 3} for name in LEARNERS}
    cases["`lagrange-dual`"] = {"method": "lagrange-dual", "l1": 0.1}
    for name in ("online", "ksvd"):
        cases[f"`{name}`, non-negative"] = cases[f"`{name}`"] | {
            "nonnegative": True,
            "nonnegative_atoms": True,
        }
    for name, options in cases.items():
        shares = [recovered(options, np.random.default_rng(seed)) for seed in range(seeds)]
        yield [name, f"{np.mean(shares):.0%}", f"{min(shares):.0%}"]


def recovered(options, random):
    def sparse_rows(count, width, size):
        return random.standard_normal((count, width)) * (random.random((count, width)).argsort(axis=1) < size)

    truth, codes = random.standard_normal((50, 20)), sparse_rows(1500, 50, 3)
    if options["method"] == "sparse-ksvd":
        base = np.linalg.qr(random.standard_normal((20, 20)))[0]
        truth, options = sparse_rows(50, 20, 8) @ base, options | {"base": base, "atom_sparsity": 8}
    if options.get("nonnegative"):
        truth, codes = truth.clip(0), np.abs(codes)
    truth /= np.linalg.norm(truth, axis=1, keepdims=True)
    clean = codes @ truth
    signals = clean + 0.1 * np.sqrt(np.mean(clean**2)) * random.standard_normal(clean.shape)
    atoms = sparsecli.learn_dict(signals, atoms=50, **options).atoms
    return (np.abs(truth @ atoms.T).max(axis=1) > 0.99).mean()


if __name__ == "__main__":
    patches = photo_patches(arguments(__doc__).data, 8, 210_000)
    held_out, signals = patches[:10_000], patches[10_000:]
    table(
        "Learning",
        "256 atoms from unit-length 8×8 patches on one thread: 200,000 for the lasso (`--l1 0.15`), "
        "40,000 against dictlearn. Each cell is the time, then the lasso objective or the squared residual "
        "on 10,000 other patches, coded by `encode`.",
        ["Work", "Peer", "sparsecli", "Faster by", "Target"],
        [*lasso_rows(signals, held_out), *greedy_rows(signals[:40_000], held_out)],
    )
    table(
        "Planted atoms",
        "50 random atoms of 20 features, 1,500 signals of 3 atoms, noise at 20 dB, five seeds. An atom "
        "counts as recovered at a cosine of 0.99; the target is 90%.",
        ["Learner", "Mean", "Worst seed"],
        list(planted_rows()),
    )
