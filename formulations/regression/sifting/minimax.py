"""Chebyshev regression by constraint generation.

Each row limits the fit from two sides, r <= z and -r <= z, and at the optimum only k + 1 of these 2m sides
bind. So solve on the sides that are nearest to binding, and add those that the fit violates, until none is.
Side i is the upper one of row i, and side m + i the lower one.
"""

from dataclasses import replace

import numpy as np

from formulations.core.program import Indices, Vector
from formulations.regression.losses import Minimax
from formulations.regression.sampling import (
    CandidateFit,
    estimate_row_scales,
    find_lowest_rows,
    sample_indices,
)
from formulations.regression.spans import AnySpan, GroupedSpan
from formulations.solvers.dense.box_program import BoxProgram, Iterate, NumericalError
from formulations.solvers.dense.crossover import run_crossover, run_dual_simplex
from formulations.solvers.dense.interior_point import REDUCTION, run_interior_point
from formulations.solvers.dense.matrices import EPSILON, find_smallest, hash_indices, round_scale

# Solves stop at COARSE_REDUCTION until the largest residual is within COARSE_GAP of their objective z.
COARSE_REDUCTION = 3e-2
COARSE_GAP = 0.05
MAX_COARSE_ROUNDS = 10  # Two to five are usual.
START_MARGIN = 0.1  # The interior-point method starts with z this far above the largest residual.
MIN_START_MARGIN = 1e3 * EPSILON  # Relative to y: keeps the start of an exact fit above rounding error.
RESIDUAL_NOISE = 4 * EPSILON  # Relative to y: the sign of a smaller residual is rounding.
RESCALE_THRESHOLD = 1e-8  # Relative to y: smaller least-squares residuals are fitted instead of y.
MAX_EXCHANGES = 30  # Five to ten are usual.
MIN_GROUPED_RATIO = 200  # Rows for each column. With many smaller groups, the whole program is cheaper.
BOUND_PERTURBATION = 1e-3  # Relative to Σx = 1: makes the vertex unique, and barely moves the optimum.
MAX_WARM_START_VIOLATIONS = 2  # Up to this many, pivots from the last basis beat a new interior-point solve.


def solve_minimax(span: AnySpan, y: Vector, loss: Minimax) -> CandidateFit:
    """Minimise max|y - A weights|, for a y whose largest value is about 1."""
    start = span.fit_least_squares(y)
    residuals = span.get_residuals(y, start)
    if loss.compute_loss(residuals) > RESCALE_THRESHOLD:
        return _generate_constraints(_MinimaxState(span, y, loss, start, residuals, RESIDUAL_NOISE))
    start += span.fit_least_squares(residuals)  # The normal equations have lost digits.
    residuals = span.get_residuals(y, start)
    if loss.compute_loss(residuals) <= RESIDUAL_NOISE * np.sqrt(span.rank + 2):
        return CandidateFit(start, np.zeros(span.m))  # An exact fit, which needs no proof.
    residuals /= (unit := round_scale(loss.compute_loss(residuals)))
    state = _MinimaxState(span, residuals, loss, np.zeros(span.rank), residuals.copy(), RESIDUAL_NOISE / unit)
    weights, d = _generate_constraints(state)
    return CandidateFit(start + unit * weights, d)


def _generate_constraints(state: _MinimaxState) -> CandidateFit:
    span = state.span
    size = 3 * span.rank + 100  # Measured: near the optimum, the sides that bind are among this many nearest.
    if isinstance(span, GroupedSpan) and span.m < MIN_GROUPED_RATIO * span.rank:
        sides, basis = np.arange(2 * span.m), None
    else:
        sides, basis = _run_remez_exchange(state) or (_select_candidate_sides(state, size), None)
    while True:
        program = state.build_program(sides)
        try:
            if basis is None:
                vertex = run_crossover(program, _approach_vertex(state, program))
            else:
                vertex = run_dual_simplex(program, np.searchsorted(sides, basis), np.zeros(len(sides)))
        except NumericalError:
            if len(sides) == 2 * span.m:
                raise
            sides, basis = np.union1d(sides, state.sample_spanning_sides(len(sides))), None
            continue
        state.set_dual(vertex.dual)
        tolerance = max(vertex.tie, state.noise_level)
        violated = np.setdiff1d(state.find_violated_sides(tolerance, len(sides) // 2), sides)
        if not len(violated):
            d = np.zeros(span.m)
            np.add.at(d, sides % span.m, np.where(sides < span.m, vertex.x, -vertex.x))
            return CandidateFit(state.weights, d)
        if len(violated) <= MAX_WARM_START_VIOLATIONS:
            sides, basis = np.union1d(sides, violated), sides[vertex.basis]
        else:
            sides, basis = np.union1d(sides, np.append(violated, state.find_nearest_sides(size))), None


def _approach_vertex(state: _MinimaxState, program: BoxProgram) -> Iterate:
    if not isinstance(state.span, GroupedSpan):
        return state.run_interior_point(program, REDUCTION)
    # Most groups do not bind, so the optimum is not unique, and each would cost a pivot. Randomly perturbed
    # bounds make one vertex optimal, to which the interior-point method converges.
    lower = -BOUND_PERTURBATION * hash_indices(np.arange(len(program.cost))) / len(program.cost)
    return state.run_interior_point(replace(program, lower=lower), REDUCTION**2)


def _run_remez_exchange(state: _MinimaxState) -> tuple[Indices, Indices] | None:
    """Remez's method, if the residuals are a curve with about k + 1 peaks: the sides and basis it ends on.

    On a fine grid the nearly binding sides are adjacent and almost parallel, so it takes one for each peak.
    """
    start, k, basis = state.weights, state.span.rank, np.empty(0, dtype=np.intp)
    for _ in range(MAX_EXCHANGES):
        peaks = state.find_peaks(k + k // 4 + 8)
        sides = np.union1d(peaks, basis)
        if len(peaks) <= k:
            break
        try:
            initial_basis = np.searchsorted(sides, state.select_alternating(peaks))
            vertex = run_dual_simplex(state.build_program(sides), initial_basis, np.zeros(len(sides)))
        except NumericalError:
            break
        state.set_dual(vertex.dual)
        basis = sides[vertex.basis]
        if state.largest <= state.level + max(vertex.tie, state.noise_level):
            return sides, basis
    if len(basis):
        state.set_dual(np.append(start, np.inf))
    return None


def _select_candidate_sides(state: _MinimaxState, size: int) -> Indices:
    """Approach the optimum by low-accuracy solves, and return the sides that may bind there."""
    # Skewed noise would otherwise put all the nearest sides above the fit, or all below.
    state.residuals -= (state.residuals.max() + state.residuals.min()) / 2
    state.level = state.loss.compute_loss(state.residuals)
    sides = state.find_nearest_sides(2 * size)
    for _ in range(MAX_COARSE_ROUNDS if state.span.m > size else 0):
        try:
            point = state.run_interior_point(state.build_program(sides), COARSE_REDUCTION)
        except NumericalError:
            break
        state.set_dual(point.dual)
        if state.largest <= state.level * (1 + COARSE_GAP) + MIN_START_MARGIN:
            return np.union1d(sides[find_smallest(-point.x, size // 2)], state.find_nearest_sides(size))
        added = np.append(state.find_nearest_sides(size), state.find_violated_sides(0.0, size // 8))
        sides = np.union1d(sides, added)
    return sides


class _MinimaxState:
    """The current fit: its weights, its residuals on all rows, and the objective z of its subproblem."""

    def __init__(
        self, span: AnySpan, y: Vector, loss: Minimax, weights: Vector, residuals: Vector, noise_level: float
    ) -> None:
        self.span, self.y, self.loss, self.noise_level = span, y, loss, noise_level
        self.row_scales, self.height = estimate_row_scales(span), 1 / np.sqrt(span.m)
        self.weights, self.residuals = weights, residuals
        self.level = self.largest = loss.compute_loss(residuals)

    def set_dual(self, dual: Vector) -> None:
        self.weights = dual[:-1]
        self.residuals = self.span.get_residuals(self.y, self.weights)
        self.largest = self.loss.compute_loss(self.residuals)
        self.level = min(dual[-1] * self.height, self.largest)

    def build_program(self, sides: Indices) -> BoxProgram:
        rows = sides % self.span.m
        signs = np.where(sides < self.span.m, 1.0, -1.0)
        return self.loss.build_one_sided_program(self.span.get_rows(rows), self.y[rows], signs, self.height)

    def run_interior_point(self, program: BoxProgram, reduction: float) -> Iterate:
        """Start the interior-point method at this fit, where no side is violated."""
        start = np.append(self.weights, (self.largest * (1 + START_MARGIN) + MIN_START_MARGIN) / self.height)
        mu = 1 / np.sum(1 / np.abs(program.price_columns(start)))  # So that Σx = 1 holds from the start.
        return run_interior_point(program, start, mu, reduction)

    def find_nearest_sides(self, count: int) -> Indices:
        """The sides that the smallest move of the fit would make bind."""
        m = self.span.m
        distances = np.abs(self.residuals)
        np.subtract(self.level, distances, out=distances)
        distances /= self.row_scales
        rows = find_lowest_rows(distances, count)
        residuals = self.residuals[rows]
        both = (self.level + np.concatenate([-residuals, residuals])) / np.tile(self.row_scales[rows], 2)
        # Both sides of any one row keep z from falling below zero, and the program from being infeasible.
        return np.union1d(np.append(rows, rows + m)[find_smallest(both, count)], [rows[0], rows[0] + m])

    def find_peaks(self, max_count: int) -> Indices:
        """The side of the largest residual in each run of one sign; none if runs exceed `max_count`."""
        above = self.residuals > 0
        if np.count_nonzero(above[1:] != above[:-1]) > self.span.m // 3:  # Noise, not a curve.
            return np.empty(0, dtype=np.intp)
        clear = np.flatnonzero(np.abs(self.residuals) > self.noise_level)
        starts = clear[1:][np.diff(above[clear])]
        if len(starts) >= max_count:
            return np.empty(0, dtype=np.intp)
        runs = zip([0, *starts], np.split(np.abs(self.residuals), starts), strict=True)
        rows = np.array([start + run.argmax() for start, run in runs])
        return rows + self.span.m * ~above[rows]

    def select_alternating(self, peaks: Indices) -> Indices:
        """k + 1 of the peaks whose signs still alternate: drop the lowest pair, or the lower end."""
        while (excess_count := len(peaks) - self.span.rank - 1) > 0:
            heights = np.abs(self.residuals[peaks % self.span.m])
            pair = int(np.maximum(heights[:-1], heights[1:]).argmin())
            peaks = np.delete(peaks, [pair, pair + 1] if excess_count > 1 else -int(heights[-1] < heights[0]))
        return peaks

    def sample_spanning_sides(self, count: int) -> Indices:
        """Both sides of rows that are likely to span all columns: those of high leverage, and a sample."""
        rows = np.append(find_lowest_rows(-self.row_scales, count), sample_indices(self.span.m, count))
        return np.append(rows, rows + self.span.m)

    def find_violated_sides(self, tie: float, count: int) -> Indices:
        """The `count` most violated sides, and a sample: on a smooth curve the worst are all neighbours."""
        if self.largest <= self.level + tie:
            return np.empty(0, dtype=np.intp)
        rows = np.flatnonzero(np.abs(self.residuals) > self.level + tie)
        worst = find_smallest(-np.abs(self.residuals[rows]), count)
        rows = rows[np.union1d(worst, sample_indices(len(rows), count))]
        return rows + self.span.m * (self.residuals[rows] < 0)
