"""The kernel as a benchmark solver, `--solver dense`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from time import perf_counter
from typing import ClassVar

import numpy as np
from scipy import sparse

from formulations.core.program import Feature, LinearProgram, Vector
from formulations.core.solution import Solution, Status
from formulations.errors import InputError, UnsupportedError
from formulations.solvers.dense.box_program import BoxProgram, InfeasibleBoxError, NumericalError
from formulations.solvers.dense.crossover import run_crossover
from formulations.solvers.dense.interior_point import run_interior_point
from formulations.solvers.dense.matrices import Matrix, is_very_sparse, limit_blas_threads, to_dense
from formulations.solvers.dense.slacks import add_slack_columns
from formulations.solvers.dense.span import MAX_COLUMNS, Span
from formulations.solvers.protocol import Option, Settings

SHAPE_NOTE = "The dense solver takes linear programs with few rows and bounded columns."
ROW_TOLERANCE = 1e-9  # Relative to its terms, how far a row that depends on others may be from holding.


@dataclass(frozen=True)
class Dense:
    """Predictor-corrector on the normal equations, then crossover, on the whole program: no sifting."""

    name: str = "dense"
    options: Mapping[str, Option] = field(default_factory=dict)
    supported_features: ClassVar[frozenset[Feature]] = frozenset()

    def describe(self, settings: Settings) -> Mapping[str, Option]:
        if self.options:
            raise InputError(f'The dense solver has no options. Write "dense" for "{self.name}".')
        return {"version": version("lp-formulations"), "threads": settings.threads}

    def load(self, program: LinearProgram, settings: Settings) -> Callable[[], Solution]:
        rows, column_count, _ = program.size
        if program.is_mip:
            raise UnsupportedError(f"{SHAPE_NOTE} This one has integer variables.")
        if rows > MAX_COLUMNS:
            raise UnsupportedError(f"{SHAPE_NOTE} This one has {rows:,} rows; the limit is {MAX_COLUMNS:,}.")
        program = add_slack_columns(program)
        lower, upper = _derive_finite_bounds(program)
        columns = sparse.csr_array(program.matrix.T)
        if not is_very_sparse(columns):
            columns = to_dense(columns)

        def solve() -> Solution:
            deadline = perf_counter() + settings.time_limit
            try:
                with limit_blas_threads(settings.threads), np.errstate(all="ignore"):
                    solution = _solve_program(program, columns, lower, upper, deadline)
            except TimeoutError:
                return Solution(Status.TIME_LIMIT)
            except InfeasibleBoxError:
                return Solution(Status.INFEASIBLE)
            except NumericalError as error:
                return Solution(Status.ERROR, message=f"The dense solver failed: {error}.")
            return solution if solution.x is None else replace(solution, x=solution.x[:column_count])

        return solve


def _derive_finite_bounds(program: LinearProgram) -> tuple[Vector, Vector]:
    """Close each open side with a bound that some row implies, widened so that it never binds."""
    lower, upper = program.col_lower, program.col_upper
    if (np.isinf(lower) & np.isinf(upper)).any():
        raise UnsupportedError(f"{SHAPE_NOTE} This one has free variables.")
    is_unbounded = np.isinf(upper - lower)
    if not is_unbounded.any():
        return lower, upper
    finite_bounds = np.where(np.isinf(lower), upper, lower)
    rows = sparse.csr_array(program.matrix @ sparse.diags_array(np.where(np.isinf(lower), -1.0, 1.0)))
    row_slacks = np.abs(program.row_lower - program.matrix @ finite_bounds)
    width = np.full(len(lower), np.inf)
    # Measured from the anchors all variables are non-negative, so a row of one sign limits each of its own.
    for i in np.flatnonzero((rows.min(axis=1).toarray() >= 0) | (rows.max(axis=1).toarray() <= 0)):
        row = rows[[i]]
        width[row.indices] = np.minimum(width[row.indices], 2 * (row_slacks[i] or 1.0) / np.abs(row.data))
    if np.isinf(width[is_unbounded]).any():
        raise UnsupportedError(f"{SHAPE_NOTE} This one has variables that no bound or single row limits.")
    return np.where(np.isinf(lower), upper - width, lower), np.where(np.isinf(upper), lower + width, upper)


def _solve_program(
    program: LinearProgram, columns: Matrix, lower: Vector, upper: Vector, deadline: float
) -> Solution:
    sense = 1.0 if program.maximize else -1.0
    cost, x = sense * program.cost, lower.copy()
    if (lower > upper).any():
        return Solution(Status.INFEASIBLE)
    free = lower < upper
    rhs = program.row_lower - program.matrix @ np.where(free, 0.0, lower)
    span = Span(columns if free.all() else columns[free], intercept=False)
    dual, iterations = np.zeros(span.rank), 0
    if span.rank:
        box = BoxProgram(
            span.get_rows(), cost[free], span.transform_rhs(rhs), lower[free], upper[free], deadline
        )
        start = span.fit_least_squares(box.cost)
        mu = float(np.mean(np.abs(box.price_columns(start)) * (box.upper - box.lower)))
        point = run_interior_point(box, start, mu or 1.0)
        vertex = run_crossover(box, point)
        x[free], dual, iterations = vertex.x, vertex.dual, point.iterations + vertex.pivots
    else:
        x = np.where(cost > 0, upper, lower)
    if span.rank < len(rhs):  # The rows that were left out follow from the others, or contradict them.
        terms = abs(program.matrix) @ (np.abs(x) + upper - lower)
        if (np.abs(program.matrix @ x - program.row_lower) > ROW_TOLERANCE * terms).any():
            return Solution(Status.INFEASIBLE)
    return Solution(Status.OPTIMAL, x, sense * span.get_coefficients(dual), iterations)
