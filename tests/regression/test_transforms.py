"""The lasso penalty, and minimax with weights."""

import numpy as np
import pytest
from scipy import sparse
from scipy.signal import remez
from sklearn.linear_model import QuantileRegressor

from formulations import ChebyshevRegression, QuantileRegression, synthetic
from tests.regression.random_problems import compute_loss


@pytest.mark.parametrize("shape", [(150, 8), (20, 40), (30, 400), (2500, 5)])
@pytest.mark.parametrize(
    ("alpha", "intercept", "layout"),
    [(0.01, True, np.array), (0.1, False, sparse.csr_array), (1, True, np.array)],
)
@pytest.mark.parametrize("weighted", [False, True])
def test_alpha_is_that_of_scikit_learn(shape, alpha, intercept, layout, weighted):
    data = synthetic(*shape)
    y, weights = (
        data.y + 5,
        np.random.default_rng(0).random(data.m) * (np.arange(data.m) % 7) if weighted else None,
    )
    options = {"quantile": 0.71234, "alpha": alpha, "fit_intercept": intercept}
    actual = QuantileRegression(**options).fit(layout(data.X), y, weights)
    expected = QuantileRegressor(**options).fit(data.X, y, weights)
    assert [actual.intercept_, *actual.coef_] == pytest.approx(
        [expected.intercept_, *expected.coef_], abs=1e-7
    )
    assert list(actual.coef_ == 0) == list(expected.coef_ == 0)
    penalty = alpha * (weights.sum() if weighted else data.m) * np.abs(actual.coef_).sum()
    assert actual.objective_ == pytest.approx(
        compute_loss(y - actual.predict(data.X), 0.71234, weights) + penalty
    )


def test_a_weighted_filter_matches_scipy_s_remez():
    f = np.append(np.linspace(0, 0.2, 2000), np.linspace(0.25, 0.5, 2500))
    passes = f <= 0.2
    fitted = ChebyshevRegression().fit(
        np.cos(2 * np.pi * np.outer(f, np.arange(1, 16))), passes, np.where(passes, 1, 10)
    )
    taps = remez(31, [0, 0.2, 0.25, 0.5], [1, 0], weight=[1, 10], grid_density=256)
    assert [fitted.intercept_, *fitted.coef_ / 2] == pytest.approx(taps[15:], abs=1e-5)


@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
@pytest.mark.parametrize("options", [{}, {"formulation": "bounding"}])
@pytest.mark.filterwarnings("ignore::numpy.exceptions.RankWarning")
def test_minimax_weights_multiply_the_errors_and_zero_leaves_a_row_out(layout, options):
    fitted = ChebyshevRegression(**options).fit(layout(np.zeros((3, 1))), [0, 4, 1e300], [1, 3, 0])
    assert [fitted.intercept_, fitted.objective_] == pytest.approx([3, 3])
