"""Refusing a job that cannot fit, before anything is allocated."""

import os
from functools import cache
from pathlib import Path

from sparsecli.errors import InputError

CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@cache
def machine_bytes() -> int:
    """The physical memory, or the container's share of it."""
    stated = [Path(name).read_text().strip() for name in CONTAINER_LIMITS if os.access(name, os.R_OK)]
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([physical, *(int(limit) for limit in stated if limit.isdigit())])


def require_memory(size: float, subject: str, remedy: str) -> None:
    """Raise unless `size` bytes fit in this machine."""
    if size > machine_bytes():
        raise InputError(
            f"{subject} needs about {size / 1e9:,.1f} GB of memory and this machine has "
            f"{machine_bytes() / 1e9:,.1f} GB; {remedy}"
        )
