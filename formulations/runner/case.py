"""One formulation on one instance: built, compiled and checked in this process."""

import gc
from collections.abc import Callable
from typing import Any

from formulations.analysis.verifier import SolutionVerifier
from formulations.core.problem import Problem
from formulations.core.solution import Solution
from formulations.core.verification import VerifiedSolution
from formulations.errors import InputError, make_unknown_name_error
from formulations.frontends.registry import build_model
from formulations.results.metadata import RunConfig
from formulations.rewrites.recipe import resolve_recipe
from formulations.solvers.protocol import Settings, Solver, load_program
from formulations.study.plan import Job, Plan, make_plan
from formulations.study.settings import make_study


class Case:
    """Builds a model in this process, through the same code as a study, for pytest-benchmark to time."""

    def __init__(self, problem: Problem, formulation: str, data: Any) -> None:
        if formulation not in problem.formulations:
            raise make_unknown_name_error("formulation", formulation, problem.formulations)
        self.problem, self.data = problem, data
        self.model, self.build_s, self.compile_s = build_model(problem.formulations[formulation], data)
        self.program = self.model.program

    @classmethod
    def of(cls, *targets: Any, **settings: Any) -> Case:
        """The single model that these targets and settings of `benchmark()` name."""
        return cls.from_job(get_single_job(make_plan(make_study(targets, settings))))

    @classmethod
    def from_job(cls, job: Job) -> Case:
        with job.source.open_objects() as objects:
            problem = job.find_problem(objects)
            return cls(problem, job.formulations[0], job.make_data(problem))

    def load(self, solver: str | Solver = "highs") -> Callable[[], Solution]:
        """Hand the program to a new solver object, and return the call that solves it, once."""
        backend = resolve_recipe(solver)
        backend.describe(Settings())
        gc.collect()
        return load_program(backend, self.program, Settings())

    def verify(
        self, solution: Solution, tolerance: float = RunConfig.tolerance, mip_gap: float = RunConfig.mip_gap
    ) -> VerifiedSolution:
        """Check an answer against the program, then against the raw data. Raises VerificationError."""
        check = self.problem.bind_check(self.data)
        return SolutionVerifier(self.model, check, tolerance, mip_gap).verify_solution(solution)


def get_single_job(plan: Plan) -> Job:
    """The plan's job, if it has a single model."""
    job = plan.jobs[0]
    if len(plan.jobs) > 1 or len(job.formulations) > 1:
        names = ", ".join(job.formulations)
        raise InputError(f"This takes one model. Name one formulation ({names}), and one instance.")
    return job
