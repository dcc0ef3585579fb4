"""How much memory this process and its workers may use."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

OWN_GROUPS = Path("/proc/self/cgroup")
GROUPS = Path("/sys/fs/cgroup")


def usable_memory_gb() -> float:
    """The machine's, or less in a container or a SLURM allocation, where the kernel kills at the limit."""
    limits = [psutil.virtual_memory().total]
    for file in _limit_files():
        with suppress(OSError, ValueError):  # no limit is no file, or the word `max`
            limits.append(int(file.read_text(encoding="ascii")))
    return min(limits) / 1e9


def _limit_files() -> Iterator[Path]:
    """Of this process's control group and of each above it, in both versions of Linux's layout."""
    if not OWN_GROUPS.is_file():
        return
    for line in OWN_GROUPS.read_text(encoding="utf-8").splitlines():
        _, controllers, path = line.split(":", 2)
        own = PurePosixPath(path.lstrip("/"))
        for group in (own, *own.parents):
            if not controllers:
                yield GROUPS / group / "memory.max"
            elif "memory" in controllers.split(","):
                yield GROUPS / controllers / group / "memory.limit_in_bytes"
