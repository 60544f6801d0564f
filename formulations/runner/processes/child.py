"""Objects that live in child processes, whose every call has a deadline and a memory limit.

The children are plain subprocesses rather than a pool: pools have no time limit per call, re-run the
caller's script or recycle workers that hold state, and leave a solver's own children behind.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from time import monotonic, time
from typing import Any, Concatenate

import cloudpickle
import psutil

from formulations.core.solution import Solution, Status
from formulations.errors import CHILD_PROCESS_VARIABLE, FormulationsError, InfeasibleError, UnsupportedError
from formulations.redaction import redact_secrets
from formulations.results.metadata import THREAD_VARIABLES
from formulations.runner.processes import memory
from formulations.runner.processes.watchdog import kill_process_tree
from formulations.system_memory import get_memory_limit_bytes

POLL_INTERVAL_S = 0.025
# Imports and licence checks can be slow on a network drive, and belong to no trial.
START_TIMEOUT_S = 120.0
# A longer wait between two polls means that this process was not running: Ctrl-Z, or a sleeping laptop.
SUSPENSION_THRESHOLD_S = 0.5


class ProcessTerminatedError(FormulationsError):
    """A call that ended its process: by a limit or by a crash."""

    def __init__(self, status: Status, message: str) -> None:
        super().__init__(message)
        self.status = status


def get_error_status(error: FormulationsError) -> Status:
    """The status of a trial whose call to a child process raised `error`."""
    if isinstance(error, ProcessTerminatedError):
        return error.status
    statuses = {UnsupportedError: Status.UNSUPPORTED, InfeasibleError: Status.INFEASIBLE}
    return statuses.get(type(error), Status.ERROR)


def convert_error_to_solution(error: FormulationsError, phase: str) -> Solution:
    message = f"{error} while {phase}." if isinstance(error, ProcessTerminatedError) else str(error)
    return Solution(get_error_status(error), message=message)


class ProcessLauncher:
    """Starts children, and ensures that none outlives this process."""

    def __init__(self, threads: int, memory_limit: float | None) -> None:
        # By default, stop short of the point where the kernel's out-of-memory killer starts.
        self.memory_limit = memory_limit or 0.9 * get_memory_limit_bytes() / memory.MB
        self.temp_directory = Path(directory := tempfile.mkdtemp(prefix="formulations-"))
        self._environment = {
            **os.environ,
            **dict.fromkeys(THREAD_VARIABLES, str(threads)),
            **dict.fromkeys(("TMPDIR", "TEMP"), directory),
            "PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path),
            CHILD_PROCESS_VARIABLE: "1",
            "PYTHONHASHSEED": "0",  # a model built from a set gets the same order every time
            "MPLBACKEND": "agg",  # a script that shows a plot does not wait for its window to close
        }
        # Dask sets this for its workers, and it slows a solver that frees and allocates memory often.
        self._environment.pop("MALLOC_TRIM_THRESHOLD_", None)
        self._children: set[ChildProcess[Any]] = set()
        self._closed = False
        self._watchdog = self.spawn_module("watchdog", directory, bufsize=0, stderr=subprocess.DEVNULL)

    def spawn_module(self, module: str, *arguments: str, **options: Any) -> subprocess.Popen[bytes]:
        """Run one of our modules in a session of its own, where a terminal's Ctrl-C does not reach it."""
        if self._closed:
            raise RuntimeError("The run has ended.")
        command = [sys.executable, "-P", "-u", "-m", f"formulations.runner.processes.{module}", *arguments]
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        if sys.platform == "win32":  # which ignores start_new_session
            options["creationflags"] = subprocess.CREATE_NEW_PROCESS_GROUP
        return subprocess.Popen(command, env=self._environment, start_new_session=True, **pipes, **options)

    def track_child(self, child: ChildProcess[Any], alive: bool) -> None:
        (self._children.add if alive else self._children.discard)(child)
        assert self._watchdog.stdin is not None
        with suppress(BrokenPipeError):
            self._watchdog.stdin.write(f"{'+' if alive else '-'}{child.pid}\n".encode())

    def close(self) -> None:
        self._closed = True
        for child in list(self._children):
            child.kill()
        if self._watchdog.returncode is None:
            self._watchdog.communicate()


class ChildProcess[Server]:
    """An instance of `server_type` in a process of its own.

    The process imports that type and `preloads` at once, and nothing waits for it before the first call.
    """

    def __init__(self, launcher: ProcessLauncher, server_type: type[Server], *preloads: str) -> None:
        self.alive, self.peak_mb = True, 0.0
        self.suspended_s = 0.0
        """For how long this process was suspended during the last call."""
        self._launcher, self._started = launcher, False
        with tempfile.NamedTemporaryFile(dir=launcher.temp_directory, suffix=".log", delete=False) as log:
            self._log, self._log_offset = Path(log.name), 0
            arguments = server_type.__module__, server_type.__name__, *preloads
            self._process = launcher.spawn_module("serve", *arguments, stderr=log)
        self.pid = self._process.pid
        self._psutil_process = psutil.Process(self.pid)
        launcher.track_child(self, alive=True)
        self._replies: queue.SimpleQueue[Any] = queue.SimpleQueue()
        threading.Thread(target=self._read_replies, daemon=True).start()

    def call_method[**P, R](
        self, timeout: float, method: Callable[Concatenate[Server, P], R], *args: P.args, **kwargs: P.kwargs
    ) -> R:
        """Call `method` on the server, and raise its error as a FormulationsError.

        Raises ProcessTerminatedError if the process crashes, or exceeds `timeout` or the memory limit.
        """
        if not self._started:  # so that the imports count towards no call's timeout
            self._started = True
            self.call_method(START_TIMEOUT_S, lambda _: None)
        assert self._process.stdin is not None
        # Pickled twice, so that a request that the child cannot load keeps the stream synchronised. Arrays
        # bypass the inner pickle, which would copy them.
        arrays: list[pickle.PickleBuffer] = []
        request = cloudpickle.dumps((method, args, kwargs), protocol=5, buffer_callback=arrays.append)
        sent = monotonic(), time()
        with suppress(OSError):  # a dead child is diagnosed below
            pickle.dump((request, arrays), self._process.stdin, protocol=5)
            self._process.stdin.flush()
        reply = self._wait_for_reply(timeout, sent)
        if isinstance(reply, MemoryError):
            raise self._terminate_with_error(Status.MEMORY_LIMIT, "Ran out of memory")
        if isinstance(reply, FormulationsError):
            raise reply
        return reply

    def get_resident_mb(self) -> float:
        return memory.get_resident_mb(self._psutil_process)

    def reset_log_and_peak(self) -> None:
        """Discard the log so far, and reset `peak_mb`."""
        self.read_log()
        self.peak_mb = 0.0

    def read_log(self) -> str:
        """What the process has printed since this was last called."""
        with self._log.open("rb") as log:
            log.seek(self._log_offset)
            text = log.read()
        self._log_offset += len(text)
        return text.decode(errors="replace")

    def kill(self) -> None:
        if self.alive:
            self.alive = False
            kill_process_tree(self.pid)
            self._process.wait()
            self._launcher.track_child(self, alive=False)
            assert self._process.stdin is not None
            with suppress(OSError):
                self._process.stdin.close()

    def _read_replies(self) -> None:
        assert self._process.stdout is not None
        with self._process.stdout as replies, suppress(EOFError, pickle.UnpicklingError):
            while True:
                self._replies.put(pickle.load(replies))

    def _wait_for_reply(self, timeout: float, last: tuple[float, float]) -> Any:
        waited, self.suspended_s = 0.0, 0.0
        while True:
            replies = []
            with suppress(queue.Empty):
                replies.append(self._replies.get(timeout=POLL_INTERVAL_S))
            # The monotonic clock stops while the machine sleeps, and the other can be set back.
            now = monotonic(), time()
            step, last = max(now[0] - last[0], now[1] - last[1]), now
            waited += min(step, SUSPENSION_THRESHOLD_S)
            self.suspended_s += step if step > SUSPENSION_THRESHOLD_S else 0.0
            if replies:
                return replies[0]
            if (code := self._process.poll()) is not None:
                raise self._terminate_with_error(Status.ERROR, self._describe_exit(code))
            resident = self.get_resident_mb()
            self.peak_mb = max(self.peak_mb, resident)
            if resident > (limit_mb := self._launcher.memory_limit):
                raise self._terminate_with_error(Status.MEMORY_LIMIT, f"Used over {limit_mb:,.0f} MB")
            if waited > timeout and step <= SUSPENSION_THRESHOLD_S:
                raise self._terminate_with_error(Status.TIME_LIMIT, f"Timed out after {timeout:,.1f} s")

    def _terminate_with_error(self, status: Status, message: str) -> ProcessTerminatedError:
        self.kill()
        return ProcessTerminatedError(status, message)

    def _describe_exit(self, code: int) -> str:
        cause = f"exited with status {code}" if code >= 0 else f"was ended by signal {-code}"
        if -code in signal.Signals:
            cause = f"was ended by {signal.Signals(-code).name} ({signal.strsignal(-code)})"
        printed = redact_secrets(self._log.read_bytes()[self._log_offset :].decode(errors="replace"))
        output, _, trace = printed.partition("Fatal Python error")
        # faulthandler lists the innermost Python frame first.
        frames = [line.strip() for line in trace.splitlines() if line.startswith("  File ")]
        details = [*output.strip().splitlines()[-1:], *frames[:1]]
        return f"The process {cause}" + (f" [{'; '.join(details)[:300]}]" if details else "")
