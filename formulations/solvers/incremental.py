"""Solving a program that grows by rows, each time from the last basis where the solver can."""

from collections.abc import Callable
from time import perf_counter
from typing import Any, Protocol, runtime_checkable

import numpy as np

from formulations.core.program import LinearProgram
from formulations.core.solution import Solution
from formulations.errors import UnsupportedError
from formulations.solvers.protocol import Settings, Solver

IncrementalSolver = Callable[[LinearProgram], Solution]
"""Solves programs in turn. Each is the one before with more rows at the end, or other column bounds."""


@runtime_checkable
class IncrementalBackend(Solver, Protocol):
    """A backend that can carry its basis over to a program with more rows."""

    def create_incremental_solver(self, settings: Settings) -> IncrementalSolver:
        """The time limit is for all the rounds together."""


def create_incremental_solver(solver: Solver, settings: Settings) -> IncrementalSolver:
    """Warm-start each round if `solver` is an IncrementalBackend, and otherwise solve it from scratch."""
    if isinstance(solver, IncrementalBackend):
        return solver.create_incremental_solver(settings)
    start = perf_counter()
    return lambda program: solver.load(program, settings.deduct_time(start))()


class IncrementalHighs:
    """Keeps one HiGHS object, and passes it only what changed since the last round."""

    def __init__(self, highs: Any, pass_model: Callable[..., None], solve: Callable[..., Solution]) -> None:
        self._highs, self._pass_model, self._solve = highs, pass_model, solve
        self._previous: LinearProgram | None = None

    def __call__(self, program: LinearProgram) -> Solution:
        if self._previous is None:
            self._pass_model(self._highs, program)
        else:
            self._update_model(self._previous, program)
        self._previous = program
        return self._solve(self._highs, program)

    def _update_model(self, previous: LinearProgram, program: LinearProgram) -> None:
        changed = np.flatnonzero(
            (previous.col_lower != program.col_lower) | (previous.col_upper != program.col_upper)
        )
        old_row_count = previous.size.rows
        rows = program.matrix[old_row_count:].tocsr()
        col_lower, col_upper = program.col_lower[changed], program.col_upper[changed]
        lower, upper = program.row_lower[old_row_count:], program.row_upper[old_row_count:]
        statuses = (
            self._highs.changeColsBounds(len(changed), changed, col_lower, col_upper),
            self._highs.addRows(len(lower), lower, upper, rows.nnz, rows.indptr, rows.indices, rows.data),
        )
        if any(status.name == "kError" for status in statuses):
            raise UnsupportedError("HiGHS refused a row. It takes coefficients below 1e15.")
