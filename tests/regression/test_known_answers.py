"""Answers that were computed elsewhere."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import train_test_split

from formulations import ChebyshevRegression, LADRegression, QuantileRegression

DATA = Path(__file__).parents[2] / "data"


def load_table(name, target):
    frame = pd.read_csv(DATA / f"{name}.csv")
    return frame.drop(columns=target), frame[target]


def test_stack_loss_lad_matches_r():
    fitted = LADRegression().fit(*load_table("stackloss", "stackloss"))
    expected = [-39.68985507, 0.83188406, 0.57391304, -0.06086957]
    assert [fitted.intercept_, *fitted.coef_] == pytest.approx(expected, abs=1e-8)
    assert fitted.objective_ == pytest.approx(42.08115942, abs=1e-8)


def test_stack_loss_chebyshev_matches_highs():
    fitted = ChebyshevRegression().fit(*load_table("stackloss", "stackloss"))
    assert fitted.objective_ == pytest.approx(4.743620607, abs=1e-9)


@pytest.mark.parametrize("scale", [1e-12, 1e-9, 1e20])
def test_stack_loss_in_other_units(scale):
    X, y = load_table("stackloss", "stackloss")
    assert LADRegression().fit(X, y * scale).objective_ / scale == pytest.approx(42.08115942, abs=1e-8)


@pytest.mark.parametrize(("level", "expected"), [(0.5, [81.48233, 0.5601805]), (0.75, [62.39648, 0.6440143])])
def test_engel_quantiles_match_stata(level, expected):
    fitted = QuantileRegression(quantile=level).fit(*load_table("engel", "foodexp"))
    assert [fitted.intercept_, *fitted.coef_] == pytest.approx(expected, rel=2e-6)


def test_engel_loss_matches_stata_and_the_median_halves_it():
    X, y = load_table("engel", "foodexp")
    assert LADRegression().fit(X, y).objective_ == pytest.approx(17559.932, abs=1e-3)
    assert QuantileRegression().fit(X, y).objective_ == pytest.approx(17559.932 / 2, abs=1e-3)


@pytest.mark.parametrize(
    ("factor", "objective", "error"), [(1, 14473.273627, 41.917), (5, 18217.820238, 41.816)]
)
def test_diabetes_matches_gurobi_optimods(factor, objective, error):
    """Written as a program for gurobi_optimods.regression.LADRegression would be."""
    X_train, X_test, y_train, y_test = train_test_split(*load_diabetes(return_X_y=True), random_state=42)
    y_train[[14, 78, 234, 123]] *= factor
    lad = LADRegression()
    lad.fit(X_train, y_train)
    assert lad.coef_.shape == (10,)
    assert lad.objective_ == pytest.approx(objective, abs=1e-6)
    assert mean_absolute_error(y_test, lad.predict(X_test)) == pytest.approx(error, abs=5e-4)


@pytest.mark.parametrize("k", [2, 3, 5, 10, 16, 24])
def test_the_best_approximation_of_a_power_errs_by_a_chebyshev_polynomial(k):
    x = np.cos(np.arange(k + 1) * np.pi / k)
    fitted = ChebyshevRegression().fit(np.vander(x, k, increasing=True)[:, 1:], x**k)
    assert fitted.objective_ == pytest.approx(2.0 ** (1 - k), rel=1e-9, abs=1e-14)
