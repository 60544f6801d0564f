"""Spread a study over a Dask cluster.

Each worker hosts one LocalExecutor. The schedule and the store stay here, with one thread for each
worker, so a job's trials run there one at a time and are stored as they end.
"""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from time import monotonic, sleep
from typing import Any

import cloudpickle

from formulations.errors import InputError
from formulations.redaction import redact_secrets
from formulations.results.metadata import Environment, RunConfig, describe_differences
from formulations.runner.remote_executor import POLL_INTERVAL_S, RemoteExecutor, WorkerLostError
from formulations.solvers.protocol import Solver
from formulations.study.plan import Job

CONNECT_TIMEOUT_S = 10
# A batch queue may take this long to supply a worker. The study can be resumed after the timeout.
WORKER_TIMEOUT_S = 3600
RESUME_HINT = "The same command and --out resume the study."

JobHandler = Callable[[Job, RemoteExecutor], None]


class DaskExecutor:
    """Assigns each job to an idle worker, and to another if that one is lost."""

    def __init__(self, scheduler: Any, config: RunConfig) -> None:
        try:
            from distributed import Client
            from distributed.comm import resolve_address
        except ImportError:
            raise InputError('A cluster needs Dask: pip install "dask[distributed]"') from None
        self._config, self._owns_client = config, not isinstance(scheduler, Client)
        self._client = scheduler
        if self._owns_client:
            try:
                resolve_address(scheduler)  # a Client that fails on a malformed address hangs at exit
                self._client = Client(scheduler, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
            except (OSError, TypeError, ValueError) as error:
                message = redact_secrets(f"Cannot reach a Dask scheduler at {scheduler}: {error}")
                raise InputError(message) from error
        self._executors: dict[str, RemoteExecutor] = {}
        self._setup = b""
        self._environment: Environment | None = None
        self._last_seen = monotonic()

    def register_solvers(self, solvers: Mapping[str, Solver]) -> None:
        self._setup = cloudpickle.dumps((self._config, solvers))

    def get_environment(self) -> Environment:
        while self._environment is None:
            for address in self._list_workers()[:1]:
                with suppress(WorkerLostError):
                    self._environment = self._get_executor(address).get_environment()
        return self._environment

    def run_jobs(self, jobs: Sequence[Job], handler: JobHandler) -> None:
        queue = deque(jobs)
        running: dict[Future[None], tuple[str, Job]] = {}
        with ThreadPoolExecutor(max_workers=len(queue)) as threads:
            try:
                while queue or running:
                    busy = {address for address, _ in running.values()}
                    for address in [each for each in self._list_workers() if each not in busy][: len(queue)]:
                        job = queue.popleft()
                        future = threads.submit(self._run_job, handler, job, self._get_executor(address))
                        running[future] = address, job
                    for future in wait(running, POLL_INTERVAL_S, FIRST_COMPLETED).done:
                        address, job = running.pop(future)
                        try:
                            future.result()
                        except WorkerLostError:
                            self._executors.pop(address).close()
                            queue.appendleft(job)
            except BaseException:
                self._close_executors()  # which also ends the threads
                raise

    def close(self) -> None:
        self._close_executors()
        if self._owns_client:
            self._client.close()

    def _close_executors(self) -> None:
        while self._executors:
            self._executors.popitem()[1].close()

    def _run_job(self, handler: JobHandler, job: Job, executor: RemoteExecutor) -> None:
        # Machines may differ, since each job stays on one. Their package versions may not.
        first, current = self.get_environment(), executor.get_environment()
        differences = [*describe_differences(first.packages, current.packages)]
        differences += describe_differences(first.solvers, current.solvers)
        if details := "; ".join(differences):
            raise InputError(f"Worker {executor.address} has other software than the first: {details}.")
        handler(job, executor)

    def _get_executor(self, address: str) -> RemoteExecutor:
        if address not in self._executors:
            self._executors[address] = RemoteExecutor(self._client, address, self._setup)
        return self._executors[address]

    def _list_workers(self) -> list[str]:
        """The workers' addresses, after a short wait if there are none."""
        try:
            addresses = sorted(self._client.nthreads())
        except (OSError, RuntimeError) as error:
            raise InputError(f"Lost the Dask scheduler ({error}). {RESUME_HINT}") from error
        for address, executor in self._executors.items():
            if address not in addresses:
                executor.disconnected.set()
        if addresses:
            self._last_seen = monotonic()
        elif monotonic() - self._last_seen > WORKER_TIMEOUT_S:
            raise InputError(f"The cluster has had no workers for an hour. {RESUME_HINT}")
        else:
            sleep(POLL_INTERVAL_S)
        return addresses
