"""Standard errors of a quantile regression, by the sandwich that R's quantreg calls "nid".

Fits at the quantiles q ± h give each row's density at the fit, f = 2h / (upper fit - lower fit). Then

    covariance = q (1 - q) H⁻¹ (Σ w² x x') H⁻¹,    H = Σ w f x x',

which allows the spread of the noise to vary with x. The rows must be independent.

W. Hendricks and R. Koenker (1992) proposed it, with the bandwidth h of P. Hall and S. Sheather (1988).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any

import numpy as np
from scipy.special import stdtrit

from formulations.core.program import Vector
from formulations.regression.certificate import get_residual_rounding
from formulations.regression.certified_fit import Fit, Fitter, join_names
from formulations.regression.losses import Pinball
from formulations.regression.sampling import get_scale
from formulations.regression.spans import AnySpan, WideSpan
from formulations.solvers.dense.matrices import Matrix, get_residuals, iter_slices, normalize_columns
from formulations.solvers.dense.span import MAX_COLUMNS

INTERVAL_QUANTILE = 0.975  # Of a 95% interval.
TIE_TOLERANCE = 1e-9  # Relative to the typical distance between the two fits.
# Past these limits, 95% intervals missed more than about one time in seven in simulations.
MIN_ROWS_PER_COLUMN = 3.0  # Between the two fits.
MIN_ROWS_PER_COEFFICIENT = 8.0  # The same, of the rows that influence one coefficient.
MIN_ROWS_PER_LEVEL = 5.0  # The same, of the rows in which one column is not zero.
MAX_CROSSING_FRACTION = 0.25  # Of those influential rows, the ones at which the two fits meet or cross.
MAX_TIE_STEP = 2.0  # The step between tied values of y, in standard errors.

REASON_TIES = "too many rows tie with the fit, as with ratings, counts or many zeros"
REASON_FEW_ROWS = "too few rows lie near this quantile"
REASON_DEPENDENT = "the column is a combination of others"
REASON_TOO_WIDE = f"there are more than {MAX_COLUMNS:,} columns"


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """For the intercept, then each coefficient: its standard error and its 95% interval, or NaN and why."""

    errors: Vector
    intervals: Matrix
    reasons: list[str]
    """Empty where there is a number, and for an intercept that was not fitted."""

    def describe_missing(self, features: Sequence[str]) -> list[str]:
        """A note for each distinct reason. `features` has the name of each column."""
        names, notes = ["the intercept", *features], []
        for reason in filter(None, dict.fromkeys(self.reasons)):
            if np.isnan(self.errors).all() and reason != REASON_DEPENDENT:
                notes.append(f"No standard errors: {reason}.")
            else:
                affected = [names[j] for j, other in enumerate(self.reasons) if other == reason]
                notes.append(f"No standard error for {join_names(affected)}: {reason}.")
        return notes


def estimate_uncertainty(fitter: Fitter, fit: Fit, level: float) -> Uncertainty:
    """The standard errors and intervals of `fit`, which `fitter` found for the quantile `level`."""
    values = fit.parameters
    errors, reasons = np.full(len(values), np.nan), np.full(len(values), "", dtype=object)
    columns = np.arange(len(fit.coefficients))
    if len(fit.dropped_columns) > len(fitter.span.dropped_columns):  # Use only the remaining columns.
        reasons[fit.dropped_columns + 1], columns = REASON_DEPENDENT, np.delete(columns, fit.dropped_columns)
        fitter, fit = fitter.select_columns(columns), replace(fit, coefficients=fit.coefficients[columns])
    span, h = fitter.span, _compute_bandwidth(level, len(fitter.data.y))
    fitted = np.append(np.arange(span.intercept), columns + 1)
    if isinstance(span, WideSpan) or span.rank > MAX_COLUMNS:
        reasons[fitted] = REASON_TOO_WIDE
    elif 2 * h * span.m < MIN_ROWS_PER_COLUMN * span.rank:
        reasons[fitted] = REASON_FEW_ROWS
    elif span.rank:
        errors[fitted], reasons[fitted] = _compute_sandwich(fitter, span, fit, level, h)
    else:
        reasons[fitted] = REASON_DEPENDENT
    half_widths = errors * stdtrit(max(len(fitter.data.y) - span.rank, 1), INTERVAL_QUANTILE)
    intervals = np.column_stack([values - half_widths, values + half_widths])
    return Uncertainty(errors, intervals, reasons.tolist())


def _compute_bandwidth(level: float, rows: int) -> float:
    normal = NormalDist()
    z = normal.inv_cdf(level)
    h = (normal.inv_cdf(INTERVAL_QUANTILE) ** 2 * 1.5 * normal.pdf(z) ** 2 / (2 * z**2 + 1) / rows) ** (1 / 3)
    while not 0 < level - h <= level + h < 1:
        h /= 2
    return h


def _compute_sandwich(fitter: Fitter, span: AnySpan, fit: Fit, level: float, h: float) -> tuple[Vector, Any]:
    """The standard errors, and the reason for each that is NaN."""
    X, y, weights = fitter.data.X, fitter.data.y, fitter.data.weights
    weights = np.ones(span.m) if weights is None else weights
    lower, upper = (fitter.fit(Pinball.for_quantile(level + side * h)) for side in (-1, 1))
    widths = X @ (upper.coefficients - lower.coefficients) + (upper.intercept - lower.intercept)
    unit = get_scale(widths)
    tolerance = TIE_TOLERANCE * unit + 4 * get_residual_rounding(X, y, fit.coefficients, fit.intercept)
    tied = np.abs(get_residuals(X, y, fit.coefficients, fit.intercept)) <= tolerance
    flat = widths <= tolerance  # Where the two fits meet or cross, the density is undefined.
    mapping, units = normalize_columns(np.array([span.get_coefficients(row) for row in np.eye(span.rank)]))
    blocks = _iter_influences(span, mapping, weights, np.where(flat, TIE_TOLERANCE, unit / widths))
    variances = sum(np.einsum("ij,ij->j", influences, influences) for _, influences in blocks)

    # The validity tests use a uniform density, so that they do not depend on the estimate that they test.
    masks = np.array([np.ones(span.m), tied, flat])
    totals, squares = np.zeros((3, len(units))), np.zeros(len(units))
    for block, influences in _iter_influences(span, mapping, weights, np.ones(span.m)):
        totals += masks[:, block] @ np.abs(influences)
        squares += np.einsum("ij,ij->j", influences, influences)
    sizes, tied_influence, flat_influence = totals
    sign_deviation, row_counts = np.sqrt(level * (1 - level)), sizes**2 / squares
    # Any fit interpolates as many rows as it has columns. Only further ones are ties.
    ties = tied_influence / sizes * (1 - span.rank / max(np.count_nonzero(tied), span.rank))
    nonzeros = np.append([span.m] * span.intercept, (X != 0).sum(axis=0))
    support = 2 * h * np.minimum(row_counts / MIN_ROWS_PER_COEFFICIENT, nonzeros / MIN_ROWS_PER_LEVEL)
    failures = {
        REASON_DEPENDENT: sizes == 0,
        REASON_TIES: ties * np.sqrt(row_counts) > MAX_TIE_STEP * sign_deviation,
        REASON_FEW_ROWS: (support < 1) | (flat_influence > MAX_CROSSING_FRACTION * sizes),
    }
    reasons = np.select(list(failures.values()), list(failures), "")
    errors = sign_deviation * np.sqrt(variances) * units * unit / (2 * h)
    return np.where(reasons == "", errors, np.nan), reasons


def _iter_influences(
    span: AnySpan, coefficient_map: Matrix, weights: Vector, densities: Vector
) -> Iterator[tuple[slice, Matrix]]:
    """w x' H⁻¹ in blocks of rows: how far each row moves each coefficient by changing sides."""
    normal, all_rows = span.factorise(weights * densities), np.arange(span.m)
    solved = np.column_stack([normal.solve(column) for column in coefficient_map.T])
    for block in iter_slices(span.m, solved.shape[1]):
        yield block, (span.get_rows(all_rows[block]) @ solved) * weights[block, None]
