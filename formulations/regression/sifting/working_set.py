"""Solving a quantile regression on some of its rows, with the multipliers of all others fixed."""

from dataclasses import replace

import numpy as np

from formulations.core.program import Indices, Vector
from formulations.regression.losses import Pinball
from formulations.regression.sifting.initial_estimate import Estimate, estimate_mu
from formulations.regression.spans import AnySpan
from formulations.solvers.dense.box_program import NumericalError
from formulations.solvers.dense.crossover import Vertex, run_crossover, run_dual_simplex
from formulations.solvers.dense.interior_point import run_interior_point

MAX_WARM_START_VIOLATIONS = 10  # Up to this many, pivots from the last basis beat a new interior-point solve.


class WorkingSet:
    """The `get_rows` that are solved on, and multipliers `d` for all rows, which are fixed outside them."""

    def __init__(self, span: AnySpan, loss: Pinball, estimate: Estimate, reduction: float) -> None:
        self.span, self.loss, self.start, self.rows = span, loss, estimate.weights, estimate.rows
        self.d, self.weighted_sum = estimate.multipliers, estimate.weighted_sum
        self.reduction = reduction

    def solve(self, y: Vector, basis: Indices | None = None) -> Vertex:
        """Add the rows that the fit puts on the wrong side, until none is. The basis is one of rows.

        Raises NumericalError if the set proves too far from the optimum for that.
        """
        while True:
            vertex = self._solve_once(y, basis)
            violated_rows = self._find_violated_rows(y, vertex)
            if not len(violated_rows):
                return vertex
            if len(violated_rows) > len(self.rows):
                raise NumericalError("the fit violates more rows than the working set has")
            basis = vertex.basis if len(violated_rows) <= MAX_WARM_START_VIOLATIONS else None
            self.rows = np.union1d(self.rows, violated_rows)

    def _solve_once(self, y: Vector, basis: Indices | None) -> Vertex:
        rows = self.rows
        A = self.span.get_rows(rows)
        program = self.loss.select_rows(rows).build_program(A, y[rows], self.d[rows] @ A - self.weighted_sum)
        if basis is None:
            point = run_interior_point(program, self.start, estimate_mu(program, self.start), self.reduction)
            vertex = run_crossover(program, point)
        else:
            vertex = run_dual_simplex(program, np.searchsorted(rows, basis), self.d[rows])
        self.d[rows], self.weighted_sum = vertex.x, vertex.x @ A - program.rhs
        return replace(vertex, basis=rows[vertex.basis])

    def _find_violated_rows(self, y: Vector, vertex: Vertex) -> Indices:
        residuals = self.span.get_residuals(y, vertex.dual)
        residuals[self.rows] = 0
        violated_rows = np.flatnonzero((residuals > 0) != (self.d > 0))
        return violated_rows[np.abs(residuals[violated_rows]) > vertex.tie]
