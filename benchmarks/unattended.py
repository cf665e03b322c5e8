"""Memory, scaling, Dask and failures. It needs 15 GB in TMPDIR, and the extra `cluster`."""

import contextlib
import pickle
import tempfile
import time
import zlib
from pathlib import Path
from unittest import mock

import h5py
import numpy as np
from common import arguments, command, photo_patches, photographs, table, timed
from unattended_faults import digest, faults

import sparsecli
from sparsecli.core.cluster import BUNDLE_SECONDS, TRIP_SECONDS
from sparsecli.core.parallel import Threads, is_in_block, working
from sparsecli.core.signals import Signals
from sparsecli.io.matrices import open_matrix
from sparsecli.settings.signals import Preparing

PERIOD, CHUNK = 100_000, (6250, 4)  # signals; such chunks are what h5py chooses for a tall matrix
TWO = ("--threads", 2)
NETWORK = 1.25e9  # bytes a second
TASK_SECONDS = 0.003  # of the scheduler and the leading process, for one bundle


def write(path, patches, size, gzip=False):
    """The patches, over and over. Their chunks are compressed once."""
    repeats = max(1, round(size / patches.nbytes))
    with h5py.File(path, "w") as file:
        layout = {"chunks": CHUNK, "compression": "gzip"} if gzip else {}
        dataset = file.create_dataset("signals", (repeats * PERIOD, 64), np.float32, **layout)
        corners = [(row, column) for row in range(0, PERIOD, CHUNK[0]) for column in range(0, 64, CHUNK[1])]
        chunks = {
            (row, column): zlib.compress(patches[row:, column:][: CHUNK[0], : CHUNK[1]].tobytes(), 1)
            for row, column in (corners if gzip else ())
        }
        for start in range(0, len(dataset), PERIOD):
            for (row, column), chunk in chunks.items():
                dataset.id.write_direct_chunk((start + row, column), chunk)
            if not gzip:
                dataset[start : start + PERIOD] = patches
    return repeats * PERIOD


def large_files(patches, atoms, size):
    held = np.tile(patches, (10, 1))
    in_memory = len(held) / timed(lambda: sparsecli.encode(held, atoms, threads=2), 2)[0]
    rows = []
    for kind in ("plain", "gzip"):
        count = write("large.h5", patches, size, kind == "gzip")
        for name, *more in (("encode", "-d", "atoms.npy"), ("learn-dict",)):
            seconds, megabytes = command(name, "large.h5", *more, "-o", f"{name}.h5", *TWO)
            share = f"{count / seconds / in_memory:.0%}" if name == "encode" else "-"
            rows.append([name, kind, seconds, round(megabytes), share])
    table(
        f"A file of {size / 1e9:g} GB",
        f"{count:,} patches of 8×8, 256 atoms, two threads; whole commands, with the file in the page cache. "
        "The speed in memory is that of `sparsecli.encode` on a million of them, which writes nothing.",
        ["Command", "File", "Seconds", "MB resident (target 400)", "Of speed in memory (target 80%, plain)"],
        rows,
    )


def shuffled_pass(patches):
    count = write("large.h5", patches, 10 * patches.nbytes, gzip=True)

    def sequential():
        with h5py.File("large.h5") as file:
            return file["signals"][:]

    def shuffled():
        random = np.random.default_rng(0)
        with working(1):
            return random.permutation(
                Signals(open_matrix("large.h5"), Preparing()).sample(count, random).values
            )

    plain, ours = timed(sequential)[0], timed(shuffled)[0]
    table(
        "A shuffled pass over gzip chunks",
        "A million rows drawn as the learners draw them and then shuffled, against h5py's read of the whole.",
        ["h5py seconds", "Shuffled seconds", "Ratio (target 3)"],
        [[plain, ours, ours / plain]],
    )


def ten_times(patches, size):
    jobs = [
        "encode in.h5 -d atoms.npy -o codes.h5",
        "decode codes.h5 -o out.h5",
        "patches in.h5 -o out.h5",
        "learn-dict in.h5 -o out.h5",
        "select-dict in.h5 --online --ground-set dct --atoms 2 --sparsity 1 -o out.h5",
        "factorize in.h5 --rank 4 --iterations 3 -o out.h5",
    ]
    counts, measured = [], []
    for each in (size / 10, size):
        counts.append(write("in.h5", patches, each))
        measured.append([command(*job.split(), *TWO) for job in jobs])
    rows = [
        [job.split()[0], late / early, round(low), round(high), round((high - low) * 2**20 / np.ptp(counts))]
        for job, (early, low), (late, high) in zip(jobs, *measured, strict=True)
    ]
    table(
        "Ten times the input",
        f"{counts[0]:,} and {counts[1]:,} signals of 256 bytes, on two threads. "
        "select-dict picks 2 of 64 atoms, online. Only factorize may need more memory for more signals.",
        ["Command", "Time ratio (target 11)", "MB resident", "MB for ten times", "Bytes per added signal"],
        rows,
    )


def dask(patches, seconds):
    write("in.h5", patches, 10 * patches.nbytes)
    words = ("-d", "atoms.npy", "--sparsity", 16, "-o", "out.h5")
    digests = set()
    for where in (("--threads", 1), ("--threads", 3), (*TWO, "--scheduler", "local"), TWO):
        once, _ = command("encode", "in.h5", *words, *where)
        digests.add(digest("out.h5"))
    inputs = ["in.h5"] * max(1, round(seconds / once))
    threads, right = command("encode", *inputs, *words, *TWO)[0], digest("out.h5")
    workers = command("encode", *inputs, *words, *TWO, "--scheduler", "local")[0]
    table(
        "Dask against threads",
        f"encode of {len(inputs)} million signals with 16 atoms each; starting the cluster is included. "
        "Bytes are also compared on one, two and three threads.",
        ["Two threads, seconds", "Two workers, seconds", "Speed (target 80%)", "Identical bytes"],
        [[threads, workers, f"{threads / workers:.0%}", len(digests) == 1 and digest("out.h5") == right]],
    )


def scaling_of(job):
    """Runs it on one thread, noting each block that a cluster would be sent."""
    maps, plain, aside = [], Threads.map, [0.0]

    def noting(pool, function, items, pinned=False):
        stays = is_in_block() or "<" in getattr(function, "__qualname__", "") or len(items := list(items)) < 2
        if stays:
            yield from plain(pool, function, items)
            return
        maps.append(blocks := [])
        for item in items:
            started = time.process_time()
            (result,) = plain(pool, function, [item])
            ended = time.process_time()
            blocks.append((ended - started, len(pickle.dumps((item, result)))))
            aside[0] += time.process_time() - ended
            yield result

    with mock.patch.object(Threads, "map", noting):
        started = time.process_time()
        job()
        whole = time.process_time() - started - aside[0]
    sent = [np.array(blocks) for blocks in maps if sum(each for each, _ in blocks) >= TRIP_SECONDS]
    seconds, size = np.mean([block for blocks in maps for block in blocks], axis=0)
    spread, moved = sum((blocks.sum(axis=0) for blocks in sent), np.zeros(2))
    limits = {
        "the leading process": whole - spread,
        "the network": moved / NETWORK,
        "trips": len(sent[1:]) * TRIP_SECONDS + spread / BUNDLE_SECONDS * TASK_SECONDS,
    }
    return [1e3 * seconds, size / 1e3, f"{whole / sum(limits.values()):.0f}×", max(limits, key=limits.get)]


def estimate(patches, atoms, data):
    write("in.h5", np.abs(patches), 4 * patches.nbytes)
    source, random = open_matrix("in.h5"), np.random.default_rng(0)
    image = np.tile(photographs(data)[0], (8, 8))[:1300, :1300] + random.normal(0, 25, (1300, 1300))
    jobs = {
        "encode, 5 atoms": lambda: sparsecli.encode(source, atoms),
        "encode, lasso": lambda: sparsecli.encode(patches, atoms, l1=0.05),
        "learn-dict, online": lambda: sparsecli.learn_dict(patches, iterations=5),
        "learn-dict, K-SVD": lambda: sparsecli.learn_dict(patches, method="ksvd", iterations=3),
        "factorize, rank 16": lambda: sparsecli.factorize(source, rank=16, iterations=5),
        "denoise, by tiles": lambda: sparsecli.denoise(image, sigma=25, effort="fast"),
    }
    with working(1):
        rows = [[name, *scaling_of(job)] for name, job in jobs.items()]
    table(
        "How far a cluster should scale: an estimate",
        "Time and bytes per block are measured on one thread. The speed-up is worked out from them for "
        "unlimited workers on a 10 Gbit/s network, as in [Clusters](cluster.md); no such cluster was run.",
        ["Job", "ms per block", "kB per block", "Estimated most speed-up", "Limited by"],
        rows,
    )


if __name__ == "__main__":
    given = arguments(__doc__, small="a tenth of each size", faults="only the failures, with 200 kills")
    scale = 0.1 if given.small else 1
    patches = np.resize(photo_patches(given.data, 8, PERIOD), (PERIOD, 64))
    atoms = sparsecli.learn_dict(patches, iterations=2, threads=1).atoms
    data = given.data and given.data.resolve()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(Path(folder)):
        np.save("atoms.npy", atoms)
        faults(patches, 200 if given.faults or given.full else 20)
        if not given.faults:
            large_files(patches, atoms, 5e9 * scale)
            shuffled_pass(patches)
            ten_times(np.abs(patches), 2.56e9 * scale)
            dask(patches, 60 * scale)
            estimate(patches, atoms, data)
