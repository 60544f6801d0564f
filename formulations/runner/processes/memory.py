"""Resident memory. Linux keeps an exact peak; elsewhere the parent's samples approximate it."""

import ctypes
import re
from contextlib import suppress
from pathlib import Path

import psutil

MB = 1e6


def get_resident_mb(process: psutil.Process) -> float:
    """The resident memory of `process` and its descendants."""
    total = 0
    with suppress(psutil.Error):
        for member in [process, *process.children(recursive=True)]:
            with suppress(psutil.Error):
                total += member.memory_info().rss
    return total / MB


def reset_peak() -> None:
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")


def get_peak_mb() -> float:
    """This process's peak since `reset_peak`, or its resident memory if the system records no peak."""
    with suppress(OSError):
        if peak := re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text()):
            return int(peak[1]) * 1024 / MB
    return psutil.Process().memory_info().rss / MB


def trim_heap() -> None:
    """Return freed memory to the system, which glibc does only on request."""
    with suppress(AttributeError, OSError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)
