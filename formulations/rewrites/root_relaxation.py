"""The linear relaxation of an integer model, solved again from its last basis as cutting planes are added."""

from collections.abc import Callable
from time import perf_counter

import numpy as np

from formulations.core.program import LinearProgram, Vector
from formulations.core.solution import Status
from formulations.rewrites.strengthened import Rows, append_rows
from formulations.solvers.highs import Highs
from formulations.solvers.protocol import Settings

# A cut must be violated by this much. Rows here have coefficients near 1, and smaller violations tail off.
MIN_VIOLATION = 1e-3
# The share of the time limit that the relaxation may use. The rest is left for branch and bound.
TIME_SHARE = 0.25


class RootRelaxation:
    """`x` is the optimum with all cuts so far, or None if there is none or the time limit was reached."""

    def __init__(self, program: LinearProgram, settings: Settings) -> None:
        time_limit = TIME_SHARE * settings.time_limit
        self._deadline = perf_counter() + time_limit
        self._solve = Highs().create_incremental_solver(Settings(settings.threads, settings.seed, time_limit))
        self.program = program.relax_integrality()
        self.x: Vector | None = None
        self.bounds: list[float] = []
        """The objective value after each round, starting with the program as given."""
        self._solve_relaxation()

    def add_violated_cuts(self, find_cuts: Callable[[Vector], Rows]) -> bool:
        """Add the violated rows of `find_cuts(x)`, solve again, and return whether there were any."""
        if self.x is None or perf_counter() > self._deadline:
            return False
        cuts = find_cuts(self.x)
        violated = np.flatnonzero(cuts.matrix @ self.x - cuts.limit > MIN_VIOLATION)
        if len(violated):
            self.program = append_rows(self.program, Rows(cuts.matrix[violated], cuts.limit[violated]))
            self._solve_relaxation()
        return bool(len(violated))

    def compute_gain(self, first_round: int) -> float:
        """The relative change of the bound since `first_round`, with or without the objective's constant."""
        ends = np.array([self.bounds[first_round], self.bounds[-1]])
        magnitude = min(np.abs(ends).max(), np.abs(ends - self.program.offset).max())
        return float(np.ptp(ends) / magnitude) if magnitude else 0.0

    def _solve_relaxation(self) -> None:
        solution = self._solve(self.program)
        self.x = solution.x if solution.status == Status.OPTIMAL else None
        if self.x is not None:
            self.bounds.append(self.program.evaluate_objective(self.x))
