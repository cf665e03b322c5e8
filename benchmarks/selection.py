"""Dictionary selection: recovery, speed beside SPAMS, growth, scarce data, and online against offline."""

import tempfile
from functools import partial
from pathlib import Path

import h5py
import numpy as np
from coding import spams_codes
from common import arguments, command, in_spams_process, photographs, table, timed

import sparsecli
from sparsecli.core.bases import built_in_atoms
from sparsecli.settings.selection import FOUR_BASES

ATOMS, SPARSITY = 100, 5
select = partial(sparsecli.select_dict, atoms=ATOMS, sparsity=SPARSITY, threads=1)


def split_patches(data, count):
    """Centred 8×8 patches in random order, to train on; and from other photographs, to test on."""
    images = photographs(data)
    parts = [
        sparsecli.patches(*images[first::2], count=size).signals for first, size in ((0, count), (1, 40_000))
    ]
    return [np.random.default_rng(0).permutation(part[part.any(axis=1)]) for part in parts]


def error(held_out, atoms, **coding):
    """The mean squared residual of a pixel, on a scale of 0 to 255."""
    return sparsecli.encode(held_out, atoms, **(coding or {"sparsity": SPARSITY})).objective * 2 * 255**2 / 64


def planted_rows(seeds=5):
    grounds = {
        "the four bases": built_in_atoms(FOUR_BASES, (8, 8, 1))[0],
        "256 random atoms": np.random.default_rng(0).standard_normal((256, 64)) / 8,
    }
    for name, ground in grounds.items():
        shares = []
        for random in map(np.random.default_rng, range(seeds)):
            truth = random.choice(len(ground), ATOMS, replace=False)
            codes = random.standard_normal((1000, ATOMS)) * (
                random.random((1000, ATOMS)).argsort() < SPARSITY
            )
            found = select(codes @ ground[truth], ground_set=ground).atom_names
            shares.append(np.mean([f"row:{row}" in found for row in truth]))
        yield [
            f"Planted atoms recovered from {name}",
            f"{np.mean(shares):.1%}, worst {min(shares):.0%}",
            "99%",
        ]


def speed_rows(signals, held_out):
    ground = built_in_atoms(FOUR_BASES, (8, 8, 1))[0].astype(signals.dtype)
    one_pass, codes = in_spams_process(spams_codes, signals, ground, "sparsity", SPARSITY)
    peer_error = np.square(signals - codes @ ground).sum()
    ours = np.square(sparsecli.encode(signals, ground, sparsity=SPARSITY).residual_norms).sum()
    assert abs(peer_error / ours - 1) < 0.01, "SPAMS did other work"
    with tempfile.TemporaryDirectory() as folder:

        def run(count, *options):
            patches, output = Path(folder, f"{count}.h5"), Path(folder, "dict.h5")
            with h5py.File(patches, "w") as file:
                file["signals"] = signals[:count]
            seconds, megabytes = command("select-dict", patches, "-o", output, "--threads", 1, *options)
            return seconds, megabytes, sparsecli.read_result(output).atoms

        count, bases = len(signals), ("--ground-set", FOUR_BASES)
        default, rich = run(count, *bases), run(count)
        tenth, whole = (run(size, *bases, "--count", size) for size in (count // 10, count))
    loss = error(held_out, default[2]) / error(held_out, whole[2]) - 1
    passes = f"{default[0]:.2f} s: {default[0] / one_pass:.1f} `spams.omp` passes of {one_pass:.2f} s"
    yield [f"The whole command on {count:,} patches", passes, "10 passes"]
    yield ["Its held-out error, against using all the patches", f"{loss:+.2%}", "+0.5%"]
    gain = error(held_out, rich[2]) / error(held_out, default[2]) - 1
    yield ["The same with the default ground set, `rich`", f"{rich[0]:.2f} s, error {gain:+.0%}", ""]
    growth = f"{tenth[0]:.1f} s to {whole[0]:.1f} s: {whole[0] / tenth[0]:.1f}×"
    yield ["Ten times the signals, all used", growth, "12×"]
    each = (whole[1] - tenth[1]) * 2**20 / (0.9 * count)
    yield ["Memory for each further signal (of 256 bytes)", f"{each:.0f} bytes", "no row of 1,012 bytes"]


def spams_dictionaries(signals):
    import spams

    learn = partial(
        spams.trainDL, np.asfortranarray(signals.T), K=ATOMS, iter=50, numThreads=1, verbose=False
    )
    unit = float(np.sqrt(np.square(signals).sum(axis=1).mean()))
    return [
        learn(mode=3, lambda1=SPARSITY).T,
        *(learn(mode=2, lambda1=l1 * unit).T for l1 in (0.05, 0.15, 0.4)),
    ]


def scarce_rows(signals, held_out, draws=3):
    scores = []
    for few in np.split(signals[: 100 * draws], draws):
        learn = partial(sparsecli.learn_dict, few, atoms=ATOMS, sparsity=SPARSITY)
        ours = [learn(), learn(method="ksvd"), learn(method="mod")]
        groups = [select(few)], ours, in_spams_process(spams_dictionaries, few)
        scores.append([min(error(held_out, atoms) for atoms in group) for group in groups])
    selected, learned, peer = np.mean(scores, axis=0)
    found = f"{selected:.1f}, against {learned:.1f} learned and {peer:.1f} by SPAMS"
    yield ["100 training patches, `rich`", f"{found}: {selected / min(learned, peer) - 1:+.0%}", "-15%"]


def online_rows(signals, held_out):
    """The polish keeps all of 2,000 signals, so it is also left out, and also given more than it can keep."""
    cases = [(FOUR_BASES, 2000, False), ("rich", 2000, False), ("rich", 2000, True), ("rich", 40_000, True)]
    for ground, count, polish in cases:
        run = partial(select, signals[:count], ground_set=ground)
        seconds, online = timed(partial(run, online=True, batch_size=count // 2000, polish=polish))
        found = f"{error(held_out, online) / error(held_out, run()) - 1:+.1%}, in {seconds:.1f} s"
        work = f"`{ground}`, {count:,} signals{'' if polish else ', `--no-polish`'}"
        yield [f"Online against offline, 2,000 rounds: {work}", found, "+3%"]


def budget_rows(signals, held_out):
    plain, shared = select(signals), select(signals, sparsity=None, average_sparsity=SPARSITY)
    errors = [
        error(held_out, plain),
        *(error(held_out, each, average_sparsity=SPARSITY) for each in (plain, shared)),
    ]
    yield [
        "`--sparsity 5`; `--average-sparsity 5` in `encode`; in `select-dict` too",
        "; ".join(f"{each:.1f}" for each in errors),
        "about half",
    ]


if __name__ == "__main__":
    patches, held_out = split_patches(arguments(__doc__).data, 210_000)
    parts = (speed_rows, scarce_rows, online_rows, budget_rows)
    table(
        "Selection",
        f"100 atoms, sparsity 5, one thread, and the ground set `{FOUR_BASES}` unless another is named. "
        "Errors are mean squared residuals of a pixel (0 to 255) on 40,000 centred 8×8 patches of other "
        "photographs. Planted atoms: 1,000 signals, five seeds. Scarce data: three draws, each against the "
        "best of three learners of ours and four settings of `spams.trainDL`. The shared budget uses `rich`.",
        ["Work", "Measured", "Target"],
        [*planted_rows(), *(row for part in parts for row in part(patches[:200_000], held_out))],
    )
