"""What the benchmarks share: data, timing, running peers, and printing tables."""

import argparse
import os
import pickle
import platform
import subprocess
import sys
import tempfile
import time
from itertools import chain
from pathlib import Path

import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

import sparsecli
from sparsecli.core.kernels import current_tier

# SPAMS bundles an OpenBLAS that falls back to its oldest kernels on recent processors.
SPAMS_ENVIRONMENT = {"OPENBLAS_CORETYPE": "Haswell"} if platform.machine() == "x86_64" else {}
CPU_TIME = "BENCHMARK_CPU_TIME"  # in the environment, so that a peer's process sees it too
CALL = """
import importlib, pickle, sys
sys.path.insert(0, sys.argv[1])
with open(sys.argv[2], "rb") as file:
    module, name, arguments = pickle.load(file)
answer = getattr(importlib.import_module(module), name)(*arguments)
with open(sys.argv[2], "wb") as file:
    pickle.dump(answer, file)
"""


def arguments(description, parser=None, **flags):
    """`--data`, `--full` and `--cpu`, and any more flags with their help."""
    parser = parser or argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, help="the folder of benchmark data; see docs/benchmarks.md")
    usual = {"full": "run the slow cases too", "cpu": "count CPU time, which a busy machine disturbs less"}
    for name, help in (usual | flags).items():
        parser.add_argument(f"--{name}", action="store_true", help=help)
    given = parser.parse_args()
    if given.cpu:
        os.environ[CPU_TIME] = "1"
    return given


def timed(function, repeats=1, threads=1):
    """The least time of some calls, with BLAS and OpenMP held to `threads`, and the last answer."""
    times, clock = [], time.process_time if CPU_TIME in os.environ else time.perf_counter
    with threadpool_limits(threads):
        for _ in range(repeats):
            started = clock()
            answer = function()
            times.append(clock() - started)
    return min(times), answer


def in_spams_process(function, *arguments):
    """Call a function of a benchmark script in a process of its own, where SPAMS has its fast BLAS."""
    script = Path(function.__code__.co_filename).resolve()
    with tempfile.TemporaryDirectory() as folder:
        exchange = Path(folder) / "call"
        exchange.write_bytes(pickle.dumps((script.stem, function.__name__, arguments)))
        line = [sys.executable, "-c", CALL, script.parent, exchange]
        subprocess.run(line, env=os.environ | SPAMS_ENVIRONMENT, check=True, stdout=subprocess.DEVNULL)
        return pickle.loads(exchange.read_bytes())


def command(*words, program="sparsecli"):
    """The seconds and the peak resident megabytes of one whole command."""
    # A child's peak starts from its parent's, so a small process stands in between.
    measure = (
        "import os, sys, time; started = time.perf_counter(); "
        "_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0); "
        "print(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024); "
        "sys.exit(status != 0)"
    )
    line = [sys.executable, "-S", "-c", measure, program, *map(str, words)]
    printed = subprocess.run(line, check=True, stdout=subprocess.PIPE, text=True).stdout
    wall, cpu, megabytes = map(float, printed.split()[-3:])
    return cpu if CPU_TIME in os.environ else wall, megabytes


def photographs(data):
    """Grey photographs: `train400` of the benchmark data, or without it those of sample_data/."""
    folder = data / "images/train400" if data else Path(__file__).parent.parent / "sample_data/grey"
    return [np.asarray(Image.open(path).convert("L")) for path in sorted(folder.glob("*.png"))]


def photo_patches(data, size, count, seed=0, unit=True):
    """Centred float32 patches in random order, none flat; of unit length unless told otherwise."""
    options = {"patch_size": size, "count": count + count // 10, "normalize": "l2" if unit else "none"}
    patches = sparsecli.patches(*photographs(data), seed=seed, **options).signals
    return np.random.default_rng(seed).permutation(patches[patches.any(axis=1)])[:count]


def table(title, method, header, rows):
    """Print a Markdown section."""
    print(f"\n### {title}\n\n{method} Kernel tier: {current_tier()}.\n")
    for row in chain([header, ["---"] * len(header)], rows):
        print(
            "|",
            " | ".join(f"{cell:.4g}" if isinstance(cell, float | np.floating) else str(cell) for cell in row),
            "|",
        )
    sys.stdout.flush()
