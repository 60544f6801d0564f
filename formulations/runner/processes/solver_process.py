"""The child process that runs a solver, and times it."""

import gc
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any

from formulations.core.program import LinearProgram, Size
from formulations.core.solution import Solution, Status
from formulations.errors import FormulationsError
from formulations.redaction import find_secrets, redact_text, register_secrets
from formulations.results.metadata import RunConfig
from formulations.runner.processes import memory
from formulations.runner.processes.child import (
    START_TIMEOUT_S,
    ChildProcess,
    ProcessLauncher,
    convert_error_to_solution,
)
from formulations.solvers.protocol import Presolver, Settings, Solver, TimedSolution, load_timed

# A process that keeps more than this from its trials is replaced, so that each peak is its trial's own.
MAX_MEMORY_GROWTH_MB = 25.0
# A solve is run again if the run was suspended for more than this share of it.
MAX_SUSPENDED_FRACTION, MAX_ATTEMPTS = 0.02, 3


class SolverServer:
    """The object that the child hosts. It holds solvers by label, and one loaded program at a time."""

    def __init__(self) -> None:
        self._solvers: dict[str, Solver] = {}
        self._solve: Callable[[], TimedSolution] | None = None

    def add_solver(self, label: str, solver: Solver, settings: Settings) -> dict[str, Any]:
        self._solvers[label] = solver
        register_secrets(*find_secrets("", solver.name))
        description = dict(solver.describe(settings))
        register_secrets(*find_secrets("", description))
        gc.collect()
        gc.freeze()  # so that collecting between trials does not walk the libraries
        return description

    def load_program(self, label: str, program: LinearProgram, settings: Settings) -> float:
        gc.disable()
        memory.reset_peak()
        start = perf_counter()
        self._solve = load_timed(self._solvers[label], program, settings)
        return perf_counter() - start

    def solve_program(self) -> TimedSolution:
        assert self._solve is not None
        timed = self._solve()
        solution = replace(timed.solution, explanations=())  # they refer to whole programs
        return replace(timed, solution=solution, peak_mb=memory.get_peak_mb())

    def compute_presolved_size(self, label: str, program: LinearProgram, settings: Settings) -> Size | None:
        solver = self._solvers[label]
        return solver.compute_presolved_size(program, settings) if isinstance(solver, Presolver) else None

    def release_memory(self) -> None:
        """Drop all that the last trial held, so that it counts towards no later one."""
        self._solve = None
        gc.enable()
        gc.collect()
        memory.trim_heap()


class SolverProcess:
    """Runs solvers in a child process, one solve at a time, and replaces the process if it dies or leaks."""

    def __init__(self, launcher: ProcessLauncher, config: RunConfig) -> None:
        self.solvers: dict[str, Solver] = {}
        self._launcher, self._timeout = launcher, config.phase_limit
        self._settings = Settings(
            config.threads, time_limit=config.time_limit, mip_gap=config.mip_gap, log=config.logs
        )
        # Programs hold SciPy's arrays, and that import belongs to no trial.
        self._start_child = partial(ChildProcess, launcher, SolverServer, "scipy.sparse")
        self._child = self._start_child()
        self._descriptions: dict[str, dict[str, Any]] = {}
        self._idle_mb = 0.0

    def describe_solver(self, label: str) -> dict[str, Any]:
        """Make one of `solvers` ready to run, and return its description."""
        if not self._child.alive:
            self._child, self._descriptions = self._start_child(), {}
        if label not in self._descriptions:
            solver = self.solvers[label]
            self._descriptions[label] = self._child.call_method(
                START_TIMEOUT_S, SolverServer.add_solver, label, solver, self._settings
            )
            register_secrets(*find_secrets("", [solver.name, self._descriptions[label]]))
            self._idle_mb = self._child.get_resident_mb()
        return self._descriptions[label]

    def solve_program(
        self, label: str, program: LinearProgram, limit: float, grace: float, seed: int = 0
    ) -> TimedSolution:
        """The solver has `grace` seconds past `limit` to stop by itself and return its incumbent."""
        settings = replace(self._settings, time_limit=limit, seed=seed)
        for _ in range(MAX_ATTEMPTS):
            timed, suspended_s = self._attempt_solve(label, program, settings, grace)
            if suspended_s <= MAX_SUSPENDED_FRACTION * (timed.solve_s or 0.0):
                break
        solution = replace(timed.solution, message=redact_text(timed.solution.message))
        return replace(timed, solution=solution, log=redact_text(timed.log) if self._settings.log else "")

    def _attempt_solve(
        self, label: str, program: LinearProgram, settings: Settings, grace: float
    ) -> tuple[TimedSolution, float]:
        load_s, limit = None, settings.time_limit
        try:
            self.describe_solver(label)
            child = self._child
            child.reset_log_and_peak()
            load_s = child.call_method(self._timeout, SolverServer.load_program, label, program, settings)
            # A backend that took long to load has files to write and read too, outside the solver's time.
            timed = child.call_method(limit + grace + 3 * load_s, SolverServer.solve_program)
        except FormulationsError as error:
            failure = convert_error_to_solution(error, "loading the model" if load_s is None else "solving")
            timed_out = load_s is not None and failure.status == Status.TIME_LIMIT
            timed = TimedSolution(failure, load_s, limit if timed_out else None)
        timed = replace(timed, peak_mb=max(timed.peak_mb, self._child.peak_mb), log=self._child.read_log())
        suspended_s = 0.0 if load_s is None else self._child.suspended_s
        self._release_memory()
        if timed.solve_s is not None and timed.peak_mb > (limit_mb := self._launcher.memory_limit):
            failure = Solution(Status.MEMORY_LIMIT, message=f"Used over {limit_mb:,.0f} MB.")
            timed = replace(timed, solution=failure)
        return timed, suspended_s

    def compute_presolved_size(self, label: str, program: LinearProgram) -> Size | None:
        size = None
        if isinstance(self.solvers[label], Presolver):
            with suppress(FormulationsError):
                self.describe_solver(label)
                size = self._child.call_method(
                    self._timeout, SolverServer.compute_presolved_size, label, program, self._settings
                )
            self._release_memory()
        return size

    def _release_memory(self) -> None:
        if self._child.alive:
            with suppress(FormulationsError):
                self._child.call_method(START_TIMEOUT_S, SolverServer.release_memory)
            if self._child.get_resident_mb() > self._idle_mb + MAX_MEMORY_GROWTH_MB:
                self._child.kill()
