"""Importance sampling, which leads to the optimum of a quantile regression from a poor estimate.

Ties, rare levels and extreme quantiles can put the optimum far beyond the rows nearest to an estimate.
Each solve uses a weighted sample: a row sampled with probability p has its multiplier's range scaled by
1/p. The loss is then exact near the estimate, where every row is sampled, and unbiased further away, so
the step length is not limited. Each solve starts from the result of the previous one.
"""

from dataclasses import replace

import numpy as np

from formulations.core.program import Indices, Vector
from formulations.regression.losses import Pinball
from formulations.regression.sifting.initial_estimate import Estimate, estimate_mu
from formulations.regression.spans import AnySpan
from formulations.solvers.dense.crossover import run_crossover
from formulations.solvers.dense.interior_point import run_interior_point
from formulations.solvers.dense.matrices import EPSILON

FINE_REDUCTION = 1e-10  # The residuals of a sample span many orders of magnitude, and the smallest matter.
PROBE_COUNT = 8  # Random directions that estimate a row's leverage, to about a half.
BASE_SAMPLE_FRACTION = 0.3  # The fraction of a sample that is drawn regardless of the residuals.
# Extra weight for the rows beyond an extreme quantile. With too little, the sampled loss is unbounded.
TAIL_WEIGHT = 0.5


def solve_on_sample(
    span: AnySpan, y: Vector, loss: Pinball, row_scales: Vector, start: Vector, basis: Indices, size: int
) -> tuple[Estimate, Indices, int]:
    """Improve `start`, which interpolates the rows `basis`, by a solve on about `size` sampled rows.

    Return the new estimate, its basis, and the number of unsampled rows whose residual changed sign.
    """
    rng, residuals = np.random.default_rng(size), span.get_residuals(y, start)
    d = loss.get_subgradient(residuals)
    # Proximity is a leverage, so it counts in each direction: one level may have many rows at the fit.
    proximity = loss.apply_weights(1 / (np.abs(residuals, out=residuals) + EPSILON))
    proximity[basis] = 0
    directions = span.factorise(proximity).whiten(rng.normal(size=(span.rank, PROBE_COUNT)))
    proximity *= span.get_squared_norms(directions)
    influence = np.abs(d) * row_scales**2
    probabilities = proximity * (size / proximity.sum())
    probabilities += influence * (BASE_SAMPLE_FRACTION * size / influence.sum())
    probabilities[basis] = 1
    rows = np.flatnonzero(~(rng.random(span.m) > probabilities))

    A, fixed, weighted_sum = span.get_rows(rows), d[rows], span.multiply_left(d)
    counts = 1 / np.fmin(probabilities[rows], 1)
    counts += TAIL_WEIGHT * (counts - 1) * (1 - 2 * loss.tail) * ((fixed > 0) == (loss.level > 0.5))
    box = loss.select_rows(rows).build_program(A, y[rows], fixed @ A - weighted_sum)
    box = replace(box, lower=fixed + counts * (box.lower - fixed), upper=fixed + counts * (box.upper - fixed))
    vertex = run_crossover(box, run_interior_point(box, start, estimate_mu(box, start), FINE_REDUCTION))

    crossed = (span.get_residuals(y, vertex.dual) > 0) != (d > 0)
    crossed[rows] = True
    working = np.flatnonzero(crossed)
    return Estimate(vertex.dual, d, weighted_sum, working), rows[vertex.basis], len(working) - len(rows)
