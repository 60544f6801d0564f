"""How much memory this process may use."""

from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil


def get_memory_limit_bytes(root: Path = Path("/")) -> int:
    """The machine's memory, or less if a container or a batch job limits it through a Linux control group."""
    limits = [psutil.virtual_memory().total]
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if not controllers or "memory" in controllers.split(","):  # version 2 names no controller
                name = "memory.limit_in_bytes" if controllers else "memory.max"
                group_path = PurePosixPath(group.lstrip("/"))
                for level in (group_path, *group_path.parents):
                    with suppress(OSError, ValueError):  # no such level in a container, or "max"
                        limits.append(int((root / "sys/fs/cgroup" / controllers / level / name).read_text()))
    return min(limits)
