"""A LocalExecutor on a Dask worker, and its proxy in this process.

The executor is the result of one task, pinned to its worker, and each call is a further task on that result.
Dask's actors would do the same, but only through the process's default client.
"""

import asyncio
import threading
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, Concatenate

import cloudpickle

from formulations.errors import InputError
from formulations.results.metadata import Environment
from formulations.results.trial import Trial
from formulations.runner.local_executor import LocalExecutor
from formulations.runner.trials import JobRunner
from formulations.study.plan import Job

POLL_INTERVAL_S = 0.2


class WorkerLostError(Exception):
    """The worker has disconnected. Its job is assigned to another."""


class RemoteJobRunner:
    """The proxy of the JobRunner that is open on the worker of `executor`."""

    def __init__(self, executor: RemoteExecutor) -> None:
        def bind_method[**P, R](method: Callable[Concatenate[JobRunner, P], R]) -> Callable[P, R]:
            return lambda *args, **kwargs: executor.call_host(ExecutorHost.call_runner, method, args, kwargs)

        self.measure_model_cost = bind_method(JobRunner.measure_model_cost)
        self.run_trial = bind_method(JobRunner.run_trial)
        self.run_post_analysis = bind_method(JobRunner.run_post_analysis)


class RemoteExecutor:
    """The proxy of the LocalExecutor on the worker at `address`."""

    def __init__(self, client: Any, address: str, setup: bytes) -> None:
        self._client, self.address, self.disconnected = client, address, threading.Event()
        self._host = self._submit_task(ExecutorHost, setup)
        self.get_environment = cache(lambda: self.call_host(ExecutorHost.get_environment))

    def open_job(self, job: Job, history: Sequence[Trial]) -> RemoteJobRunner:
        self.call_host(ExecutorHost.open_job, job.embed_files(), history)
        return RemoteJobRunner(self)

    def close(self) -> None:
        was_connected = not self.disconnected.is_set()
        self.disconnected.set()
        with suppress(Exception):  # a worker or scheduler that cannot be reached has nothing left to close
            if was_connected:
                self._client.run(_close_host, self._host.key, workers=[self.address])
            self._host.cancel()

    def _submit_task(self, function: Callable[..., object], *args: object) -> Any:
        return self._client.submit(function, *args, workers=[self.address], pure=False)

    def call_host[**P, R](
        self, method: Callable[Concatenate[ExecutorHost, P], R], *args: P.args, **kwargs: P.kwargs
    ) -> R:
        request = cloudpickle.dumps((method, args, kwargs))
        future = self._submit_task(ExecutorHost.handle_request, self._host, request)
        while not self.disconnected.is_set():
            try:
                return future.result(timeout=POLL_INTERVAL_S)
            except TimeoutError:
                continue
            except InputError:
                raise
            except Exception as error:
                # Dask reports a failed task before it reports the lost worker.
                if not self.disconnected.wait(10 * POLL_INTERVAL_S):
                    raise InputError(f"Worker {self.address} cannot run this study: {error!r}.") from error
        raise WorkerLostError


class ExecutorHost:
    """The worker's side: a LocalExecutor, and the runner of its open job."""

    _runner: JobRunner

    def __init__(self, setup: bytes) -> None:
        config, solvers = cloudpickle.loads(setup)
        self._executor = LocalExecutor(config)
        self.close = weakref.finalize(self, self._executor.close)  # Dask drops the host if its client dies
        self._executor.register_solvers(solvers)

    def handle_request(self, request: bytes) -> object:
        method, args, kwargs = cloudpickle.loads(request)
        return method(self, *args, **kwargs)

    def get_environment(self) -> Environment:
        return self._executor.get_environment()

    def open_job(self, job: Job, history: Sequence[Trial]) -> None:
        self._runner = self._executor.open_job(job, history)

    def call_runner[R](self, method: Callable[..., R], args: Sequence[Any], kwargs: dict[str, Any]) -> R:
        return method(self._runner, *args, **kwargs)


async def _close_host(key: str, dask_worker: Any) -> None:
    """Not a task, so that it also ends a running trial."""
    await asyncio.to_thread(dask_worker.data[key].close)
