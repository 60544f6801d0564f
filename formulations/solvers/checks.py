"""Checks that backends share: a smoke test, the cause of a missing optimum, and dropped coefficients."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from formulations.core.conditioning import find_noise_entries
from formulations.core.program import BOUND_TOLERANCE, LinearProgram
from formulations.core.solution import Solution, Status
from formulations.core.verification import SOLVER_TOLERANCE, verify_solution
from formulations.errors import UnsupportedError, VerificationError
from formulations.solvers.protocol import Settings, Solver


def run_smoke_test(solver: Solver, settings: Settings) -> Solution:
    """Solve a tiny LP. That detects a missing licence, and initialises the library before any trial."""
    from scipy.sparse import csc_array

    ones, matrix = np.ones(6), csc_array(np.random.default_rng(0).uniform(1, 2, (6, 6)) + 3 * np.eye(6))
    program = LinearProgram(ones, matrix, ones, np.inf * ones, 0 * ones, ones, np.zeros(6, bool))
    return solver.load(program, settings)()


def classify_no_optimum(solver: Solver, program: LinearProgram, settings: Settings) -> Status:
    """Distinguish infeasible from unbounded, by solving `program` with a zero objective."""
    if not program.cost.any():
        return Status.INFEASIBLE
    status = solver.load(replace(program, cost=np.zeros_like(program.cost)), settings)().status
    return Status.UNBOUNDED if status == Status.OPTIMAL else status


def has_significant_small_entries(program: LinearProgram, zero_threshold: float) -> bool:
    """Whether a coefficient up to `zero_threshold` could, within its variable's bounds, change a row."""
    sizes = np.abs(program.matrix.data)
    if not (is_dropped := (sizes > 0) & (sizes <= zero_threshold)).any():
        return False
    is_dropped &= ~find_noise_entries(program)
    max_values = np.repeat(np.maximum(-program.col_lower, program.col_upper), np.diff(program.matrix.indptr))
    return bool((sizes[is_dropped] * max_values[is_dropped] > BOUND_TOLERANCE).any())


def require_same_model(
    solver_name: str, zero_threshold: float, program: LinearProgram, solution: Solution | None
) -> None:
    """Raise if the solver drops significant coefficients, unless `solution` is a verified LP optimum."""
    if not has_significant_small_entries(program, zero_threshold):
        return
    if not program.is_mip:
        if solution is None or solution.status.endswith("limit"):
            return
        with suppress(VerificationError):
            verify_solution(program, solution, SOLVER_TOLERANCE, 0.0)
            return
    raise UnsupportedError(
        f"{solver_name} drops coefficients of {zero_threshold:g} or less, and this model has one of "
        f"{np.abs(program.matrix.data).min():.1e}. Rescale it, or remove it if it is noise."
    )
