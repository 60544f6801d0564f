"""The child process that runs the user's code: it makes instances, builds models and verifies solutions."""

import gc
import math
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from formulations.analysis.context import ModelContext
from formulations.analysis.verifier import SolutionVerifier, VerificationResult
from formulations.core.problem import Problem
from formulations.core.program import LinearProgram, Vector
from formulations.core.solution import Solution, Status
from formulations.errors import FormulationsError, InputError
from formulations.frontends.registry import build_model
from formulations.redaction import register_secrets
from formulations.results.metadata import RunConfig
from formulations.runner.processes.child import ChildProcess, ProcessLauncher, ProcessTerminatedError
from formulations.study.fingerprints import hash_program
from formulations.study.plan import Job, PlanRequest, make_jobs
from formulations.study.sources import Source

PATTERN_CELLS = 100
# The libraries that a model file imports can take this long, however short the limit for a solve.
MIN_LOAD_TIMEOUT_S = 15.0
# A check may make a solve or two of its own, each with the limit of one phase.
VERIFICATION_TIMEOUT_FACTOR = 2.5

Solutions = Mapping[str, Vector | None]
"""By formulation, its best solution if one is known."""


@dataclass(frozen=True)
class BuiltModel:
    """The part of a model that is sent to the parent process. The model itself stays in the child."""

    program: LinearProgram
    build_s: float
    compile_s: float
    digest: str
    pattern: list[str]


class ModelCache:
    """The models of one job, each built on first use. This lives in the child."""

    def __init__(self, problem: Problem, data: Any, config: RunConfig) -> None:
        self._problem, self._data, self._config = problem, data, config
        self._verifiers: dict[str, SolutionVerifier] = {}
        self._optima: dict[str, VerificationResult] = {}

    def build_model(self, formulation: str) -> BuiltModel:
        model, build_s, compile_s = build_model(self._problem.formulations[formulation], self._data)
        check, config, program = self._problem.bind_check(self._data), self._config, model.program
        verifier = SolutionVerifier(model, check, config.tolerance, config.mip_gap, config.phase_limit)
        self._verifiers[formulation] = verifier
        pattern = compute_sparsity_pattern(program)
        return BuiltModel(program, build_s, compile_s, hash_program(program), pattern)

    def verify_claim(self, formulation: str, solution: Solution) -> VerificationResult:
        verifier = self.get_verifier(formulation)
        if self._is_confirmed(formulation, verifier.model.program, solution):
            verifier = replace(verifier, refute=False)
        result = replace(verifier.verify_claim(solution), solution=None)  # the runner needs no arrays
        if result.status == Status.OPTIMAL and result.verified:
            self._optima[formulation] = result
        return result

    def _is_confirmed(self, formulation: str, program: LinearProgram, solution: Solution) -> bool:
        """Whether another formulation reached this integer optimum, so that no search need try to beat it."""
        if not program.is_mip or solution.x is None or solution.x.shape != program.cost.shape:
            return False
        value, gap = program.evaluate_objective(solution.x), self._config.mip_gap
        return any(
            math.isclose(value, other.objective or 0.0, rel_tol=gap, abs_tol=other.margin or 0.0)
            for name, other in self._optima.items()
            if name != formulation
        )

    def solve_relaxation(self, formulation: str) -> float | None:
        optimum = self.get_verifier(formulation).relaxation
        return None if optimum is None else optimum.value

    def get_verifier(self, formulation: str) -> SolutionVerifier:
        if formulation not in self._verifiers:  # the process that first built it has ended
            self.build_model(formulation)
        return self._verifiers[formulation]


class ModelServer:
    """The object that the child hosts. It holds one source's problems and one job's models at a time."""

    def __init__(self) -> None:
        self._imports = ExitStack()
        # A source's code is run once for as long as these refer to it.
        self._planned: tuple[PlanRequest, list[Job]] | None = None
        self._source: Source | None = None
        self._objects: Mapping[str, Any] = {}
        self._models: ModelCache | None = None

    def plan_jobs(self, request: PlanRequest) -> list[Job]:
        self._planned = request, make_jobs(request)
        return self._planned[1]

    def open_job(self, job: Job, config: RunConfig) -> None:
        """Release the previous job's models, and make the instance of `job`."""
        self._models = None
        gc.collect()
        gc.enable()
        if job.source != self._source:
            self._imports.close()
            self._source = None
            self._objects = self._imports.enter_context(job.source.open_objects())
            self._source = job.source
            gc.freeze()  # so that the collection above does not walk the libraries
        problem = job.find_problem(self._objects)
        self._models = ModelCache(problem, job.make_data(problem), config)
        gc.disable()  # models hold millions of objects, which each collection would walk

    def call_with_models[R](self, function: Callable[[ModelCache], R]) -> R:
        assert self._models is not None
        return function(self._models)


class ModelProcess:
    """Runs the user's code in a child process, and replaces the process if it dies."""

    def __init__(self, launcher: ProcessLauncher, config: RunConfig, pyomo: bool) -> None:
        preloads = ["formulations.frontends.pyomo.compiler"] if pyomo else []
        self._start_child = partial(ChildProcess, launcher, ModelServer, *preloads)
        self._child, self._config = self._start_child(), config
        self._load_timeout = max(config.phase_limit, MIN_LOAD_TIMEOUT_S)
        self._verification_timeout = VERIFICATION_TIMEOUT_FACTOR * config.phase_limit
        self._job: Job | None = None
        self._failure: FormulationsError | None = None
        self._built: dict[str, BuiltModel | FormulationsError] = {}
        self._cached_names: set[str] = set()
        """The models that the current child holds in memory."""

    def plan_jobs(self, request: PlanRequest) -> list[Job]:
        try:
            return self._child.call_method(self._load_timeout, ModelServer.plan_jobs, request)
        except ProcessTerminatedError as error:
            raise InputError(f"{error} while loading the models' file.") from error

    def build_model(self, job: Job, name: str) -> BuiltModel:
        """The model of the formulation `name`. It, or its error, is cached until another job is opened."""
        if job is not self._job or name not in self._built:
            timeout = self._config.phase_limit
            try:
                self._built[name] = self._call_cache(job, name, timeout, lambda it: it.build_model(name))
            except FormulationsError as error:
                self._built[name] = error
        if isinstance(built := self._built[name], FormulationsError):
            raise built
        return built

    def verify_claim(self, job: Job, name: str, solution: Solution) -> VerificationResult:
        timeout = self._verification_timeout
        return self._call_cache(job, name, timeout, lambda it: it.verify_claim(name, solution))

    def solve_relaxation(self, job: Job, name: str) -> float | None:
        return self._call_cache(job, name, self._verification_timeout, lambda it: it.solve_relaxation(name))

    def run_analysis[R](
        self, job: Job, timeout: float, function: Callable[..., R], solutions: Solutions, *args: object
    ) -> R:
        """Call `function` in the child, with a ModelContext for each entry of `solutions`, then `args`."""
        key = job.key  # the closure must not carry the job's data

        def analyze_models(cache: ModelCache) -> R:
            contexts = (ModelContext(key, n, cache.get_verifier(n).model, x) for n, x in solutions.items())
            return function(*contexts, *args)

        self._open_job(job)
        self._cached_names.update(solutions)
        return self._child.call_method(timeout, ModelServer.call_with_models, analyze_models)

    def _call_cache[R](self, job: Job, name: str, timeout: float, function: Callable[[ModelCache], R]) -> R:
        """Call `function`, which uses the model `name`. Retry alone if other models shared its memory."""
        self._open_job(job)
        self._cached_names.add(name)
        try:
            return self._child.call_method(timeout, ModelServer.call_with_models, function)
        except ProcessTerminatedError as error:
            if error.status == Status.MEMORY_LIMIT and len(self._cached_names) > 1:
                return self._call_cache(job, name, timeout, function)
            raise

    def _open_job(self, job: Job) -> None:
        if job is self._job and self._failure is not None:
            raise self._failure
        if job is not self._job:
            self._built.clear()
            register_secrets(*job.instance.secrets)
        if job is not self._job or not self._child.alive:
            self._job, self._failure, self._cached_names = job, None, set()
            self._child = self._child if self._child.alive else self._start_child()
            try:
                self._child.call_method(self._load_timeout, ModelServer.open_job, job, self._config)
            except FormulationsError as error:
                self._failure = error
                raise


def compute_sparsity_pattern(program: LinearProgram) -> list[str]:
    """The matrix on a coarse grid, one digit a cell: 0 is empty, 1 barely used, 9 full."""
    rows, columns, nonzeros = program.size
    if not nonzeros:
        return []
    height, width = min(rows, PATTERN_CELLS), min(columns, PATTERN_CELLS)
    row_cell, column_cell = np.arange(rows) * height // rows, np.arange(columns) * width // columns
    cells = row_cell[program.matrix.indices] * width + np.repeat(column_cell, np.diff(program.matrix.indptr))
    counts = np.bincount(cells, minlength=height * width).reshape(height, width)
    share = counts / np.outer(np.bincount(row_cell), np.bincount(column_cell))
    digits = (np.ceil(9 * share) + ord("0")).astype(np.uint8)
    return [row.tobytes().decode() for row in digits]
