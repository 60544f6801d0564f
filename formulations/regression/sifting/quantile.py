"""Quantile regression by sifting.

At the optimum, a row's multiplier is at the bound given by the sign of its residual, except in the k
rows that the fit interpolates. Given a good estimate, all rows but those near it can therefore be fixed,
which leaves a small program. If the fit that solves it leaves every fixed row on its side, it is optimal.

S. Portnoy and R. Koenker, "The Gaussian hare and the Laplacian tortoise", Statistical Science 12 (1997).
"""

from contextlib import suppress
from functools import cached_property

import numpy as np

from formulations.core.program import Vector
from formulations.regression.losses import Pinball
from formulations.regression.sampling import (
    CandidateFit,
    count_duplicates,
    estimate_row_scales,
    get_quantile,
    get_scale,
)
from formulations.regression.sifting.duplicates import find_duplicates
from formulations.regression.sifting.importance_sampling import FINE_REDUCTION, solve_on_sample
from formulations.regression.sifting.initial_estimate import (
    MAX_TIE_FRACTION,
    OUTLIER_THRESHOLD,
    Estimate,
    add_jitter,
    compute_cold_start,
    estimate_mu,
    fit_pilot,
    refine_estimate,
)
from formulations.regression.sifting.working_set import WorkingSet
from formulations.regression.spans import AnySpan, GroupedSpan
from formulations.solvers.dense.box_program import NumericalError
from formulations.solvers.dense.crossover import run_crossover
from formulations.solvers.dense.interior_point import REDUCTION, run_interior_point

MIN_SIFTING_RATIO = 3  # Sifting is faster once it fixes two rows in three.
MIN_GROUPED_RATIO = 25  # With many groups, an estimate is poor in some, and the full program is cheap.
SAMPLE_GROWTH = 1.15  # Each sample is larger than the last, so at worst the full program is solved.
MAX_WARM_START_DISTANCE = 0.1  # A fit to a quantile within this distance is a better start than a pilot.
PATH_DEVIATIONS = 10  # Measured: the working set must cover this many standard deviations of a path step.
TREND_LENGTH = 5  # The path is continued along its trend over this many quantiles.
# A loose tolerance for few columns, where a pivot costs less than an iteration and seldom needs another.
MAX_COARSE_RANK, LOW_RANK_REDUCTION = 16, 1e-4
INITIAL_MU_FACTOR = 0.3  # Of the usual first mu. Measured: from least squares, that saves an iteration.
MAX_ENTRIES_WITHOUT_PILOT = 60_000  # Up to here, Newton's method from least squares beats a pilot.


class QuantileSifting:
    """Minimises the pinball loss of y - A weights. Each solved quantile warm-starts the next."""

    def __init__(self, span: AnySpan, y: Vector, weights: Vector | None, merge: bool = True) -> None:
        self._span, self._y, self._target = span, y, y
        weight_dispersion = 1.0 if weights is None else float(np.mean((weights / weights.mean()) ** 2))
        # Measured: the rows that a refined estimate leaves on the wrong side lie among this many nearest.
        self._size = int(3 * span.rank + 0.55 * (span.m * span.rank * weight_dispersion) ** 0.5 + 300)
        is_simple = span.rank <= MAX_COARSE_RANK and weights is None
        self._reduction = LOW_RANK_REDUCTION if is_simple else REDUCTION
        self._path: list[tuple[float, Vector]] = []  # The quantiles solved so far, and their fits.
        self._duplicates = find_duplicates(span, y, weights) if merge else None
        if unique := self._duplicates:
            self._merged = QuantileSifting(unique.span, y[unique.first_rows], unique.weights, merge=False)

    def __call__(self, loss: Pinball) -> CandidateFit:
        if duplicates := self._duplicates:
            return duplicates.expand_fit(self._merged(loss.with_weights(duplicates.weights)))
        if isinstance(self._span, GroupedSpan) and self._span.m < MIN_GROUPED_RATIO * self._size:
            return self._solve_all_rows(loss, FINE_REDUCTION)  # Here a pivot costs as much as an iteration.
        if self._span.m < MIN_SIFTING_RATIO * self._size:
            return self._solve_all_rows(loss, self._reduction)
        fit = self._sift_rows(loss)
        self._path.append((loss.level, fit.weights))
        return fit

    def _sift_rows(self, loss: Pinball) -> CandidateFit:
        if warm_start := self._start_from_path(loss) or self._start_from_least_squares(loss):
            with suppress(NumericalError):
                return self._sift_from(loss, *warm_start)
        self._target, start, pool_size = fit_pilot(self._span, self._y, loss, self._row_scales)
        with suppress(NumericalError):
            return self._sift_from(loss, start, max(pool_size, 4 * self._size))
        return self._solve_by_sampling(loss, start)

    def _sift_from(self, loss: Pinball, start: Vector, pool_size: int) -> CandidateFit:
        size, target = min(pool_size, self._size), self._target
        estimate = refine_estimate(self._span, target, loss, self._row_scales, start, pool_size, size)
        reduction = self._reduction if target is self._y else REDUCTION
        return self._solve_working_set(loss, target, estimate, reduction)

    @cached_property
    def _row_scales(self) -> Vector:
        return estimate_row_scales(self._span)

    def _solve_all_rows(self, loss: Pinball, reduction: float) -> CandidateFit:
        program = loss.build_program(self._span.get_rows(), self._y)
        start = compute_cold_start(program, loss.level)
        mu = INITIAL_MU_FACTOR * estimate_mu(program, start)
        vertex = run_crossover(program, run_interior_point(program, start, mu, reduction / INITIAL_MU_FACTOR))
        return CandidateFit(vertex.dual, vertex.x)

    def _start_from_path(self, loss: Pinball) -> tuple[Vector, int] | None:
        """A start extrapolated from nearby solved quantiles, and its count of undecided rows."""
        max_step = min(MAX_WARM_START_DISTANCE, 2 * loss.tail)
        if not self._path or abs(step := loss.level - self._path[-1][0]) > max_step:
            return None
        span, (level, last) = self._span, self._path[-1]
        crossing = abs(step) * span.m
        for earlier, first in self._path[-TREND_LENGTH:-1]:
            if abs(step) / 2 < abs(level - earlier) <= 2 * MAX_WARM_START_DISTANCE:
                # Which rows change sign is random, so about sqrt(k * crossing) of them are mispredicted.
                pool_size = int(PATH_DEVIATIONS * (span.rank * crossing) ** 0.5) + 4 * span.rank
                start = last + (last - first) * step / (level - earlier)
                return start, pool_size if pool_size <= self._size else 4 * pool_size
        return self._shift_to_quantile(last, loss), int(2 * crossing) + 4 * self._size

    def _start_from_least_squares(self, loss: Pinball) -> tuple[Vector, int] | None:
        """The same from least squares, for a small table without outliers or ties."""
        span, y = self._span, self._y
        if span.m * span.rank > MAX_ENTRIES_WITHOUT_PILOT or np.abs(y).max() > OUTLIER_THRESHOLD:
            return None
        if count_duplicates(y) > MAX_TIE_FRACTION * span.m:
            return None
        return self._shift_to_quantile(span.fit_least_squares(y), loss), span.m

    def _shift_to_quantile(self, weights: Vector, loss: Pinball) -> Vector:
        """The fit, moved up or down to the loss's quantile of its residuals."""
        shift = get_quantile(self._span.get_residuals(self._y, weights), loss.level)
        return weights + self._span.fit_least_squares(np.full(self._span.m, shift))

    def _solve_working_set(self, loss: Pinball, y: Vector, start: Estimate, reduction: float) -> CandidateFit:
        working = WorkingSet(self._span, loss, start, reduction)
        vertex = working.solve(y)
        if y is not self._y:  # Without the jitter the same basis is optimal, or nearly so.
            vertex = working.solve(self._y, vertex.basis)
        return CandidateFit(vertex.dual, working.d)

    def _solve_by_sampling(self, loss: Pinball, start: Vector) -> CandidateFit:
        """Find the optimum from a fit that proved too poor to sift with."""
        span, size, basis = self._span, 2 * self._size, np.empty(0, dtype=np.intp)
        if (y := self._target) is self._y:  # Later iterates may have ties that the pilot did not have.
            y = add_jitter(y, get_scale(span.get_residuals(y, start)))
        while size < span.m:
            try:
                estimate, basis, missed = solve_on_sample(span, y, loss, self._row_scales, start, basis, size)
                start = estimate.weights
                if 2 * missed < size:
                    return self._solve_working_set(loss, y, estimate, FINE_REDUCTION)
            except NumericalError:
                size += size // 2
            size = int(size * SAMPLE_GROWTH)
        return self._solve_all_rows(loss, FINE_REDUCTION)
