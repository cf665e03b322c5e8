"""Kills, a full disk and a lost worker. None of the figures depends on the machine's load."""

import hashlib
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
from common import table

from sparsecli.cli.main import main

JOBS = [
    "encode few.npy -d atoms.npy --sparsity 8 -o out.h5",
    "learn-dict few.npy --atoms 48 --iterations 5 -o out.h5",
    "factorize few.npy --rank 4 --iterations 12 -o out.h5",
    "select-dict few.npy --atoms 12 --count 3000 -o out.h5",
    "denoise noisy.png --sigma 25 --effort fast -o out.png",
]
OLD = b"the old output"


def digest(path):
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def run_here(job):
    sys.argv = ["sparsecli", *job.split(), "--threads", "1"]
    os.environ["SPARSECLI_CHECKPOINT_EVERY"] = "0.01"
    try:
        main()
    except SystemExit as ending:
        return ending.code or 0
    finally:
        del os.environ["SPARSECLI_CHECKPOINT_EVERY"]


def run_forked(job, kill_after=None, size_limit=None):
    """A fork has nothing to import, so every kill lands in the work. Its moment is in CPU seconds."""
    if child := os.fork():
        _, status, usage = os.wait4(child, 0)
        return os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime
    status = 70
    try:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        if kill_after:
            signal.setitimer(signal.ITIMER_PROF, kill_after)  # unhandled, its signal ends it as SIGKILL does
        if size_limit:
            resource.setrlimit(resource.RLIMIT_FSIZE, (size_limit, size_limit))
        status = run_here(job)
    finally:
        os._exit(status)


def trials(count, fault, random, facts):
    """How many of `count` failed runs left a checkpoint, a bad output, a wrong rerun, and litter."""
    tally, done = np.zeros(4, int), 0
    while done < count:
        job = JOBS[done % len(JOBS)]
        output, (right, seconds, size) = Path(job.split()[-1]), facts[job]
        output.write_bytes(OLD)
        if fault == "kill":
            status, _ = run_forked(job, kill_after=random.uniform(0.001, seconds))
        else:
            status, _ = run_forked(job, size_limit=int(random.integers(1, size)))
        if status == 0 and digest(output) == right:
            continue  # it ended first
        is_bad = status == 0 or (output.read_bytes() != OLD and digest(output) != right)
        has_checkpoint = any(Path().glob(".*.checkpoint"))
        is_wrong = run_forked(job)[0] != 0 or digest(output) != right
        tally += has_checkpoint, is_bad, is_wrong, any(Path().glob(".*"))
        done += 1
    return tally.tolist()


def lose_a_worker(words):
    subprocess.run(["sparsecli", *words, "-o", "right.h5"], check=True)
    line = ["sparsecli", *words, "-o", "out.h5", "--scheduler", "local", "--threads", "2"]
    job = psutil.Popen([*line, "--checkpoint-every", "0.01"], stderr=subprocess.PIPE)
    while job.poll() is None and not any(Path().glob(".*.checkpoint/*")):
        time.sleep(0.01)
    max(job.children(), key=lambda child: child.cpu_times().user).kill()
    errors = job.communicate()[1]
    is_wrong = job.returncode != 0 or bool(errors) or digest("out.h5") != digest("right.h5")
    return ["-", int(is_wrong), "-", int(any(Path().glob(".*")))]


def faults(patches, kills):
    """In the current folder, which has atoms.npy."""
    np.save("few.npy", np.abs(patches[:20_000]))
    np.save("more.npy", patches[:50_000])
    Path("noisy.png").write_bytes((Path(__file__).parent.parent / "sample_data/noisy.png").read_bytes())
    random, facts = np.random.default_rng(0), {}
    for job in JOBS:
        assert run_here(job) == 0
        output = Path(job.split()[-1])
        facts[job] = digest(output), run_forked(job)[1], output.stat().st_size
    rows = [
        ["killed", kills, *trials(kills, "kill", random, facts)],
        ["out of room", kills // 10, *trials(kills // 10, "room", random, facts)],
        ["Dask worker killed", 1, *lose_a_worker(["encode", *["more.npy"] * 20, "-d", "atoms.npy"])],
    ]
    table(
        "Kills and full disks",
        "encode, learn-dict, factorize, select-dict and denoise in turn, saving every 0.01 s, are ended by "
        "an unhandled signal at a seeded random moment, or run under a seeded limit on file size that stands "
        "for a full disk. Each is then run again. The target for the last three columns is 0.",
        ["Fault", "Runs", "Left a checkpoint", "Damaged outputs", "Wrong reruns", "Files left behind"],
        rows,
    )
