"""Fits that are plain fits to other data: with a lasso penalty, and minimax with weights.

In both, rows differ in what the intercept is multiplied by, so it becomes a column of X.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from formulations.core.program import Vector
from formulations.regression.certified_fit import Fit, RegressionData
from formulations.regression.sampling import get_quantile, get_scale
from formulations.regression.spans import prepend_ones
from formulations.solvers.dense.matrices import get_column_maxima, scale_rows
from formulations.solvers.dense.span import RANK_TOLERANCE, WIDE_COLUMN_COUNT

ZERO_TOLERANCE = 1e-13  # A penalised coefficient with less effect, relative to a typical y, is set to 0.


@dataclass(frozen=True, eq=False)
class TransformedData:
    """The transformed data, and what `restore_fit` needs to invert the transformation."""

    data: RegressionData
    center: float | None = None
    """The offset subtracted from y, if the first column represents the intercept."""
    zeros: Vector | None = None
    """Coefficients below this size are zero."""

    def restore_fit(self, fit: Fit) -> Fit:
        if self.center is not None:
            intercept, dropped = float(fit.coefficients[0]) + self.center, fit.dropped_columns
            fit = Fit(fit.coefficients[1:], intercept, fit.objective, dropped[dropped > 0] - 1)
        if self.zeros is None:
            return fit
        is_zero = np.abs(fit.coefficients) < self.zeros
        return replace(fit, coefficients=np.where(is_zero, 0.0, fit.coefficients))


def add_l1_penalty(data: RegressionData, alpha: float) -> TransformedData:
    """Add alpha Σw Σ|coefficient| to a pinball loss: the losses of t and -t add up to |t| at any quantile."""
    plain, (m, n) = _move_intercept_into_columns(data), data.X.shape
    X, y, weights = plain.data.X, plain.data.y, data.weights
    rows = sparse.eye_array(n, X.shape[1], k=X.shape[1] - n, format="csr") * (alpha * m)
    wide = n > max(m, WIDE_COLUMN_COUNT)  # The kernel's work would grow with the cube of n.
    if sparse.issparse(X) or wide:
        X = sparse.vstack([sparse.csr_array(X), rows, -rows], format="csr")
    else:
        X = np.vstack([X, rows.toarray(), -rows.toarray()])
    weights = None if weights is None else np.append(weights, np.full(2 * n, weights.mean()))
    zeros = ZERO_TOLERANCE * get_scale(y) / np.maximum(get_column_maxima(data.X), alpha * m)
    augmented = replace(plain.data, X=X, y=np.append(y, np.zeros(2 * n)), weights=weights, wide=wide)
    return TransformedData(augmented, plain.center, zeros)


def move_weights_into_rows(data: RegressionData) -> TransformedData:
    """Move the weights into the rows, since w |y - x·b| = |w y - w x·b|."""
    plain, weights = _move_intercept_into_columns(data), data.weights
    assert weights is not None
    used = weights > 0
    X, y = scale_rows(plain.data.X[used], weights[used]), plain.data.y[used] * weights[used]
    return replace(plain, data=replace(plain.data, X=X, y=y, weights=None))


def _move_intercept_into_columns(data: RegressionData) -> TransformedData:
    if not data.intercept:
        return TransformedData(data)
    center = get_quantile(data.y if data.weights is None else data.y[data.weights > 0], 0.5)
    precision = np.append(RANK_TOLERANCE, np.broadcast_to(data.precision, data.X.shape[1]))
    centered = RegressionData(prepend_ones(data.X), data.y - center, False, data.weights, precision)
    return TransformedData(centered, center)
