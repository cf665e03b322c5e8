"""What the benchmarks share: data, timing, running peers, and printing tables."""

import argparse
import os
import pickle
import platform
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

import sparsecli
from sparsecli.core.kernels import current_tier

# SPAMS bundles an OpenBLAS that falls back to its oldest kernels on recent processors.
SPAMS_ENVIRONMENT = {"OPENBLAS_CORETYPE": "Haswell"} if platform.machine() == "x86_64" else {}
CALL = """
import importlib, pickle, sys
sys.path.insert(0, sys.argv[1])
with open(sys.argv[2], "rb") as file:
    module, name, arguments = pickle.load(file)
answer = getattr(importlib.import_module(module), name)(*arguments)
with open(sys.argv[2], "wb") as file:
    pickle.dump(answer, file)
"""


def arguments(description, **flags):
    """`--data` and `--full`, and any more flags with their help."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, help="the folder of benchmark data; see docs/benchmarks.md")
    for name, help in {"full": "run the slow cases too", **flags}.items():
        parser.add_argument(f"--{name}", action="store_true", help=help)
    return parser.parse_args()


def timed(function, repeats=1, threads=1):
    """The least wall time of some calls, with BLAS and OpenMP held to `threads`, and the last answer."""
    times = []
    with threadpool_limits(threads):
        for _ in range(repeats):
            started = time.perf_counter()
            answer = function()
            times.append(time.perf_counter() - started)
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


def command(*words):
    """The wall seconds and the peak resident megabytes of one whole sparsecli command."""
    # A child's peak starts from its parent's, so a small process stands in between.
    measure = (
        "import os, sys, time; started = time.perf_counter(); "
        "_, status, usage = os.wait4(os.posix_spawnp('sparsecli', sys.argv[1:], os.environ), 0); "
        "print(time.perf_counter() - started, usage.ru_maxrss / 1024); sys.exit(status != 0)"
    )
    line = [sys.executable, "-c", measure, "sparsecli", *map(str, words)]
    printed = subprocess.run(line, check=True, stdout=subprocess.PIPE, text=True).stdout
    seconds, megabytes = map(float, printed.split()[-2:])
    return seconds, megabytes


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
    for row in (header, ["---"] * len(header), *rows):
        print(
            "|",
            " | ".join(f"{cell:.4g}" if isinstance(cell, float | np.floating) else str(cell) for cell in row),
            "|",
        )
    sys.stdout.flush()
