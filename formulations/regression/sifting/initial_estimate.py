"""A quick estimate of a quantile regression, to sift with. Only the speed of a fit depends on it.

A pilot fit to a subsample finds the rows that are near the optimum. On those, Newton's method minimises the
loss smoothed over a band |r| < h, in which the multipliers d run from one bound to the other:

    gradient = -A'd,    Hessian = Σ_band a a' (upper - lower) / 2h.
"""

from dataclasses import dataclass, replace

import numpy as np

from formulations.core.program import Indices, Vector
from formulations.regression.losses import Pinball
from formulations.regression.sampling import (
    estimate_threshold,
    find_lowest_rows,
    get_quantile,
    get_scale,
    sample_indices,
)
from formulations.regression.spans import AnySpan
from formulations.solvers.dense.box_program import BoxProgram, NumericalError
from formulations.solvers.dense.interior_point import run_interior_point
from formulations.solvers.dense.matrices import clip, take_rows
from formulations.solvers.dense.normal_equations import NormalEquations

OUTLIER_THRESHOLD = 100  # Targets beyond this many median deviations are clipped in the cold start.
LARGE_ROW_SCALE = 3.0  # Rare in normal data. The pilot oversamples the rows above it.
PILOT_REDUCTION = 1e-3  # Below the error that sampling causes anyway.
PILOT_ERROR_MARGIN = 4.0  # Standard errors of the pilot. At 3, every other fit needs a second round.
MAX_TIE_FRACTION = 0.01  # Three times what continuous noise puts within the pilot's own precision of it.
JITTER = 1e-5  # Of a typical residual: it splits ties, and takes few other rows across the fit.
MAX_NEWTON_STEPS = 12  # Two to four are usual.
STEP_TOLERANCE = 0.3  # A step that moves the residuals by less than this fraction of the band is the last.
MAX_HALVINGS = 8  # A Newton step that needs more has a direction of zero curvature within the band.


@dataclass(frozen=True, eq=False)
class Estimate:
    """A fit that is near the optimum, and the rows that it may have on the wrong side."""

    weights: Vector
    multipliers: Vector
    """Each is at the bound given by the sign of its row's residual."""
    weighted_sum: Vector
    """A' multipliers."""
    rows: Indices


def compute_cold_start(program: BoxProgram, level: float) -> Vector:
    """Least squares, with outliers clipped if that lowers the median residual, shifted to `level`."""
    A, y, widths = program.columns, program.cost, program.upper - program.lower
    normal = NormalEquations(A).factorise(widths)
    median = get_quantile(y, 0.5)
    limit = OUTLIER_THRESHOLD * get_scale(y - median)
    weights = normal.solve((widths * y) @ A)
    if np.abs(y - median).max() > limit:
        robust = normal.solve((widths * clip(y, median - limit, median + limit)) @ A)
        weights = min(weights, robust, key=lambda weights: get_scale(program.price_columns(weights)))
    return weights + normal.solve(widths @ A) * get_quantile(program.price_columns(weights), level)


def estimate_mu(program: BoxProgram, weights: Vector) -> float:
    return get_scale(program.price_columns(weights) * (program.upper - program.lower))


def refine_estimate(
    span: AnySpan, y: Vector, loss: Pinball, row_scales: Vector, start: Vector, pool_size: int, size: int
) -> Estimate:
    """Improve `start` on its `pool_size` nearest rows, and select `size` of them as the working set."""
    band_size = int(min(size, max(loss.tail * span.m, 8 * span.rank)))  # Wider than the tail, it has a bias.
    near, limit, d = _partition_rows(span.get_residuals(y, start), loss, row_scales, pool_size)
    A, part = span.get_rows(near), loss.select_rows(near)
    program = part.build_program(A, y[near], -span.multiply_left(d))
    weights, scales = start, row_scales[near]
    if pool_size > size:
        weights = _minimize_smoothed_loss(program, start, scales, band_size)
        if len(near) < span.m and not get_scale(A @ (weights - start) / scales) < limit / PILOT_ERROR_MARGIN:
            # The step is so long that the residuals of fixed rows may have changed sign.
            return refine_estimate(span, y, loss, row_scales, weights, 2 * pool_size, size)
    residuals = program.price_columns(weights)
    d[near] = slopes = part.get_subgradient(residuals)
    rows = near[find_lowest_rows(np.abs(residuals) / scales, size)]
    return Estimate(weights, d, slopes @ A - program.rhs, rows)


def add_jitter(y: Vector, scale: float) -> Vector:
    """Break the ties of `y` by a random perturbation. `scale` is the size of a typical residual.

    Rows with a zero residual, common with counts, cannot be fixed at a bound. The perturbation gives each
    a sign, and either sign is optimal for the unperturbed `y`.
    """
    scale = max(scale, JITTER * get_scale(y))
    return y + np.random.default_rng(0).uniform(-JITTER * scale, JITTER * scale, len(y))


def _partition_rows(r: Vector, loss: Pinball, scales: Vector, count: int) -> tuple[Indices, float, Vector]:
    """About `count` rows of least scaled residual `r`, their threshold, and the other rows' multipliers."""
    d = loss.get_subgradient(r)
    distances = np.divide(np.abs(r, out=r), scales, out=r)
    limit = estimate_threshold(distances, count)
    near = np.flatnonzero(~(distances > limit))
    d[near] = 0
    return near, limit, d


def _sample_rows(scales: Vector, size: int) -> tuple[Indices, Vector]:
    """Sample about `size` rows, favouring large `scales`. Return them and their inverse probabilities."""
    uniform, large = sample_indices(len(scales), size), np.flatnonzero(scales > LARGE_ROW_SCALE)
    rate = len(uniform) / len(scales)
    uniform = uniform[scales[uniform] <= LARGE_ROW_SCALE]
    rates = rate * scales[large] / LARGE_ROW_SCALE + size * scales[large] ** 2 / (scales @ scales)
    is_sampled = np.random.default_rng(0).random(len(large)) < rates
    probabilities = np.append(np.full(len(uniform), rate), np.minimum(rates[is_sampled], 1))
    return np.append(uniform, large[is_sampled]), 1 / probabilities


def fit_pilot(span: AnySpan, y: Vector, loss: Pinball, row_scales: Vector) -> tuple[Vector, Vector, int]:
    """Fit a subsample. Return `y`, perturbed if it has ties, the fit, and the count of undecided rows."""
    # A pilot on s rows leaves m sqrt(k/s) rows undecided. This s balances the work on the two sets.
    size = int(np.cbrt(span.m**2 * span.rank / 10)) + 10 * span.rank
    pool_size = int(PILOT_ERROR_MARGIN * span.m * np.sqrt(span.rank / size))
    if loss.weights is not None:
        row_scales = row_scales * np.maximum(2 * loss.weights / loss.weights.mean(), 1)
    rows, sampling_weights = _sample_rows(row_scales, size)
    sample_loss = loss.with_weights(loss.select_rows(rows).apply_weights(sampling_weights))
    program = sample_loss.build_program(span.get_rows(rows), y[rows])
    start = compute_cold_start(program, loss.level)
    if size > span.m / 4:  # Then Newton's method on all rows is cheaper.
        return y, start, pool_size
    mu = estimate_mu(program, start)
    weights = run_interior_point(program, start, mu, 2 * loss.tail * PILOT_REDUCTION).dual
    scale = max(get_scale(program.price_columns(start)), JITTER * get_scale(program.cost))
    tie = 3 * PILOT_REDUCTION * scale
    tie_count = np.count_nonzero(np.abs(program.price_columns(weights)) < tie)
    if tie_count < 2 * span.rank + MAX_TIE_FRACTION * len(rows):
        return y, weights, pool_size
    y = add_jitter(y, scale)
    mu = loss.tail * tie * get_scale(program.upper - program.lower)
    return y, run_interior_point(replace(program, cost=y[rows]), weights, mu, JITTER).dual, pool_size


def _minimize_smoothed_loss(program: BoxProgram, weights: Vector, scales: Vector, band_size: int) -> Vector:
    """Newton's method on the smoothed loss, with the band redrawn at each step to hold `band_size` rows."""
    A, residuals = program.columns, program.price_columns(weights)
    half, midpoint = (program.upper - program.lower) / 2, (program.upper + program.lower) / 2

    def smooth_multipliers(residuals: Vector, widths: Vector) -> Vector:
        return midpoint + half * clip(residuals / widths, -1, 1)

    for _ in range(MAX_NEWTON_STEPS):
        distances = np.abs(residuals) / scales
        width = estimate_threshold(distances, min(band_size, len(distances) - 1))
        if not width > 0:
            break
        band, widths = np.flatnonzero(distances <= width), width * scales
        descent = smooth_multipliers(residuals, widths) @ A - program.rhs
        step = NormalEquations(take_rows(A, band)).factorise(half[band] / widths[band]).solve(descent)
        moves, length = A @ step, 1.0
        for _ in range(MAX_HALVINGS):  # Backtrack until the final slope is below half the initial one.
            end_slope = smooth_multipliers(residuals - length * moves, widths) @ moves - program.rhs @ step
            if end_slope > -(descent @ step) / 2:
                break
            length /= 2
        else:
            raise NumericalError("the band of rows is too narrow")
        weights, residuals = weights + length * step, residuals - length * moves
        if get_scale(moves / scales) < STEP_TOLERANCE * width:
            break
    return weights
