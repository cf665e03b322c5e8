"""Settings of the whole process, which a command may change and a library may not."""

import ctypes
import os
import platform
import sys
from importlib.util import LazyLoader, find_spec, module_from_spec

TRIM_THRESHOLD, MMAP_THRESHOLD = -1, -3  # as malloc.h numbers them
LARGEST_KEPT = 1 << 25  # where glibc's own thresholds end up in a process that has run for a while
UNUSED_NUMPY = ("f2py", "testing")


def tune_process() -> None:
    """Before NumPy is loaded."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # its own threads are never used, and are slow to start
    # For child processes. Dask's may warn of a lock, harmlessly, if the job ends as a lost worker restarts.
    sys.warnoptions.append("ignore:resource_tracker")
    _keep_freed_memory()
    _put_off_unused_numpy()


def _keep_freed_memory() -> None:
    """For the next blocks: glibc would hand it back to the system, and fault it in again."""
    if platform.libc_ver()[0] == "glibc":
        library = ctypes.CDLL(None)
        library.mallopt(MMAP_THRESHOLD, LARGEST_KEPT)
        library.mallopt(TRIM_THRESHOLD, 2 * LARGEST_KEPT)


def _put_off_unused_numpy() -> None:
    """Importing SciPy names every part of NumPy, and loading these takes a sixth of a short command."""
    import numpy

    for name in UNUSED_NUMPY:
        if f"numpy.{name}" not in sys.modules and (spec := find_spec(f"numpy.{name}")) and spec.loader:
            spec.loader = LazyLoader(spec.loader)
            sys.modules[spec.name] = vars(numpy)[name] = module = module_from_spec(spec)
            spec.loader.exec_module(module)
