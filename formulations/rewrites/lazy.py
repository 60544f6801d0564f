"""`lazy`: solve with few of the inequalities, add those that the solution violates, and solve again."""

from dataclasses import replace
from time import perf_counter

import numpy as np

from formulations.core.program import Indices, LinearProgram, Vector
from formulations.core.solution import Solution, Status
from formulations.errors import UnsupportedError
from formulations.rewrites.protocol import Rewrite, RewrittenProgram, scatter_add
from formulations.solvers.incremental import IncrementalSolver, create_incremental_solver
from formulations.solvers.protocol import Settings, Solver

# Relative to a row's terms. Far below what verification allows, and above the rounding of their sum.
VIOLATION_TOLERANCE = 1e-10
# The distance of an artificial bound, relative to the largest distance of a row from the origin.
ARTIFICIAL_BOUND_FACTOR = 1e4
# A vertex has as many active rows as columns. Each round adds that many, and at least this many.
MIN_BATCH_SIZE = 50


class Lazy(Rewrite):
    name = "lazy"
    summary = "adds inequalities only once they are violated"
    supported_features = frozenset()

    def apply(self, program: LinearProgram, settings: Settings) -> RewrittenProgram:
        if (program.row_lower == program.row_upper).all():
            raise UnsupportedError("The model has no inequalities to add lazily.")
        return RewrittenProgram(program, get_names=lambda names: names)

    def solve_program(self, program: LinearProgram, solver: Solver, settings: Settings) -> Solution:
        return solve_lazily(program, create_incremental_solver(solver, settings), settings.time_limit)


def solve_lazily(program: LinearProgram, solve: IncrementalSolver, time_limit: float) -> Solution:
    """Row generation. Each program that `solve` is given starts with the rows of the one before.

    Without most of its rows a program may be unbounded, so the columns start with artificial bounds in
    their improving directions. No artificial bound is active in the last round.
    """
    deadline = perf_counter() + time_limit
    pending = program.row_lower != program.row_upper
    pool = _RowPool(program)
    rows, iterations = np.flatnonzero(~pending), 0
    batch_size = max(program.size.columns, MIN_BATCH_SIZE)
    current = _add_artificial_bounds(program, pool.max_distance)
    while perf_counter() < deadline:
        lower, upper = program.row_lower[rows], program.row_upper[rows]
        solution = solve(replace(current, matrix=pool.matrix[rows].tocsc(), row_lower=lower, row_upper=upper))
        iterations += solution.iterations or 0
        if solution.status == Status.OPTIMAL:
            assert solution.x is not None
            added = pool.find_most_violated(solution.x, pending, batch_size)
            if not len(added):
                if not _is_near_artificial_bound(solution.x, current, program):
                    duals = (
                        None if solution.duals is None else scatter_add(solution.duals, rows, len(pending))
                    )
                    return Solution(Status.OPTIMAL, solution.x, duals, iterations)
                current = program
        elif solution.status == Status.INFEASIBLE and current is not program:
            added, current = rows[:0], program
        elif solution.status in (Status.UNBOUNDED, Status.ERROR) and (
            pending.any() or current is not program
        ):
            added, current = np.flatnonzero(pending), program
        else:
            return Solution(solution.status, iterations=iterations, message=solution.message)
        rows = np.concatenate([rows, added])
        pending[added] = False
    return Solution(Status.TIME_LIMIT, iterations=iterations)


class _RowPool:
    """All the rows of a program, arranged to find the violated ones quickly."""

    def __init__(self, program: LinearProgram) -> None:
        self.matrix = program.matrix.tocsr()
        self._lower, self._upper = program.row_lower, program.row_upper
        self._sizes = abs(self.matrix)
        lengths = np.sqrt(self._sizes.power(2).sum(axis=1))
        self._lengths = np.where(lengths > 0, lengths, 1.0)
        distances = np.abs(np.array([self._lower, self._upper])) / self._lengths
        self.max_distance = float(distances.max(where=np.isfinite(distances), initial=0.0))

    def find_most_violated(self, x: Vector, is_candidate: np.ndarray, count: int) -> Indices:
        """Return the `count` candidate rows that `x` violates by the largest distance."""
        activity = self.matrix @ x
        excess = np.maximum(self._lower - activity, activity - self._upper)
        violated = np.flatnonzero(is_candidate & (excess > VIOLATION_TOLERANCE * (self._sizes @ np.abs(x))))
        return violated[np.argsort(-excess[violated] / self._lengths[violated], kind="stable")[:count]]


def _add_artificial_bounds(program: LinearProgram, max_distance: float) -> LinearProgram:
    gain = program.cost if program.maximize else -program.cost
    needs_lower = (gain < 0) & np.isinf(program.col_lower)
    needs_upper = (gain > 0) & np.isinf(program.col_upper)
    if not (needs_lower | needs_upper).any():
        return program
    centre = np.clip(0.0, program.col_lower, program.col_upper)
    distance = ARTIFICIAL_BOUND_FACTOR * (max_distance or 1.0)
    lower = np.where(needs_lower, centre - distance, program.col_lower)
    upper = np.where(needs_upper, centre + distance, program.col_upper)
    return replace(program, col_lower=lower, col_upper=upper)


def _is_near_artificial_bound(x: Vector, boxed: LinearProgram, program: LinearProgram) -> bool:
    """Whether `x` is over half way to an artificial bound. An interior point never reaches the bound."""
    centre = np.clip(0.0, program.col_lower, program.col_upper)
    low = (boxed.col_lower != program.col_lower) & (2 * x < centre + boxed.col_lower)
    high = (boxed.col_upper != program.col_upper) & (2 * x > centre + boxed.col_upper)
    return bool((low | high).any())
