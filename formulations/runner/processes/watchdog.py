"""A process that outlives the runner just long enough to clean up after it, even after `kill -9`.

It reads `+PID` and `-PID` lines. When the runner's end of the pipe closes, it kills every process still
listed and removes the temporary directory.
"""

import os
import shutil
import signal
import sys
from contextlib import suppress

import psutil


def kill_process_tree(pid: int) -> None:
    """Kill the process `pid` and its descendants."""
    members = []
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        members = [root, *root.children(recursive=True)]
    if sys.platform != "win32":  # the group also holds what a crashed child left behind
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)
    for member in members:
        with suppress(psutil.Error):
            member.kill()


def main(temp_directory: str) -> None:
    alive: set[int] = set()
    for line in sys.stdin:
        (alive.add if line.startswith("+") else alive.discard)(int(line[1:]))
    for pid in alive:
        kill_process_tree(pid)
    shutil.rmtree(temp_directory, ignore_errors=True)


if __name__ == "__main__":
    main(sys.argv[1])
