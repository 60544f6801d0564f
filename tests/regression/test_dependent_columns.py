"""Columns that float64 can barely separate, or cannot."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.exceptions import RankWarning
from numpy.polynomial.chebyshev import chebvander
from scipy import sparse

from formulations import ChebyshevRegression, LADRegression, QuantileRegression, synthetic
from formulations.regression.certified_fit import Fit, RegressionData, open_fitter
from formulations.regression.standard_errors import estimate_uncertainty
from formulations.solvers.dense.span import RANK_TOLERANCE
from tests.regression.random_problems import compute_loss, compute_optimal_loss, make_estimator

YEARS = np.arange(1950.0, 2025)
SCALED = (YEARS - 1987) / 37
TARGET = np.sin(5 * SCALED) + np.cos(6 * SCALED) + np.random.default_rng(0).normal(0, 0.02, len(YEARS))


def make_powers(x, degree):
    return np.vander(x, degree + 1, increasing=True)[:, 1:]


@pytest.mark.parametrize("loss", ["lad", 0.9, "chebyshev"])
@pytest.mark.parametrize(("degree", "tolerance"), [(4, 1e-6), (5, 1e-3), (6, 2e-2)])
def test_powers_of_the_year_fit_like_an_orthogonal_basis(loss, degree, tolerance):
    fitted = make_estimator(loss).fit(make_powers(YEARS, degree), TARGET)
    assert fitted.dropped_features_ == []
    assert fitted.objective_ == pytest.approx(
        compute_optimal_loss(chebvander(SCALED, degree), TARGET, loss), tolerance
    )


@pytest.mark.parametrize("seed", range(12))
def test_appending_a_column_never_raises_the_loss_and_every_dropped_column_is_named(seed):
    rng = np.random.default_rng(seed)
    loss, layout = ["lad", 0.8, "chebyshev"][seed % 3], [np.array, np.asfortranarray][seed % 2]
    x = rng.choice([100, 1950, 45_000]) + np.arange(float(rng.integers(30, 120)))
    y = np.sin(rng.uniform(4, 12) * np.linspace(0, 1, len(x))) + rng.normal(0, 0.02, len(x))
    X = np.insert(make_powers(x, 9), rng.integers(1, 10), rng.normal(size=len(x)), axis=1)
    previous = np.inf
    for count in range(3, 11):
        columns = layout(X[:, :count])
        with warnings.catch_warnings(record=True, action="always") as caught:
            fitted = make_estimator(loss).fit(columns, y)
        assert fitted.objective_ <= previous * (1 + 1e-6)
        assert fitted.objective_ == pytest.approx(compute_loss(y - fitted.predict(columns), loss), rel=1e-6)
        assert fitted.dropped_features_ == np.flatnonzero(fitted.coef_ == 0).tolist()
        assert [warning.category for warning in caught] == [RankWarning] * bool(fitted.dropped_features_)
        previous = fitted.objective_


@pytest.mark.parametrize("precision", [RANK_TOLERANCE, 1e-18])
def test_a_dropped_column_has_no_standard_error(precision):
    """With the tiny `precision`, the span keeps the copy of column 1, and only the fit drops it."""
    data = synthetic(500, 3)
    X = np.insert(data.X, 2, data.X[:, 1] / 3, axis=1)
    expected = LADRegression(standard_errors=True).fit(data.X, data.y)
    fit = Fit(np.insert(expected.coef_, 2, 0), expected.intercept_, expected.objective_, np.array([2]))
    with open_fitter(RegressionData(X, data.y, precision=precision)) as table:
        errors = estimate_uncertainty(table, fit, 0.5).errors[1:]
    assert errors == pytest.approx(np.insert(expected.coef_stderr_, 2, np.nan), nan_ok=True)


def test_dropped_powers_are_named():
    frame = pd.DataFrame(make_powers(YEARS, 8), columns=range(1, 9)).add_prefix("year^")
    with pytest.warns(RankWarning, match=r"Dropped year\^7, year\^8 "):
        assert LADRegression().fit(frame, TARGET).dropped_features_ == ["year^7", "year^8"]


def test_dropped_columns_are_reported_for_each_quantile_and_with_minimax_weights():
    data = synthetic(50, 2)
    X = data.X[:, [0, 0, 1]]
    with pytest.warns(RankWarning, match="Dropped column 1 .*optimal only for the remaining columns"):
        assert QuantileRegression([0.2, 0.8]).fit(X, data.y).dropped_features_ == [[1], [1]]
    with pytest.warns(RankWarning, match="Dropped column 1 "):
        assert ChebyshevRegression().fit(X, data.y, np.arange(50.0)).dropped_features_ == [1]


def test_a_dropped_column_beside_a_large_factor_is_named():
    data, dummies = synthetic(400, 1), np.eye(80)[np.arange(400) % 80]
    with pytest.warns(RankWarning, match="column 1, column 81 "):
        LADRegression().fit(sparse.csr_array(np.hstack([data.X, 3 * data.X, dummies])), data.y)
