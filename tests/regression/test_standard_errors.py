"""Standard errors and intervals."""

import numpy as np
import pytest
from scipy import sparse
from scipy.stats import norm

from formulations import LADRegression, QuantileRegression, synthetic
from formulations.regression.certified_fit import Fitter
from tests.regression.test_known_answers import load_table

DATA = synthetic(1000, 2)


def get_standard_errors(fitted):
    return [fitted.intercept_stderr_, *fitted.coef_stderr_]


def test_engel_and_stack_loss_match_quantreg():
    """summary(rq(...), se = "nid") in quantreg 5.94."""
    engel = QuantileRegression([0.5, 0.9], standard_errors=True).fit(*load_table("engel", "foodexp"))
    assert engel.intercept_stderr_ == pytest.approx([19.25066, 22.39538], rel=1e-6)
    assert engel.coef_stderr_[:, 0] == pytest.approx([0.02827721, 0.02849072], rel=1e-6)
    assert (engel.coef_interval_.shape, engel.intercept_interval_.shape) == ((2, 1, 2), (2, 2))
    stackloss = LADRegression(standard_errors=True).fit(*load_table("stackloss", "stackloss"))
    assert get_standard_errors(stackloss) == pytest.approx(
        [7.141627, 0.1269327, 0.3417930, 0.06041233], rel=1e-6
    )


def test_weights_match_quantreg():
    X, y = load_table("engel", "foodexp")
    fitted = QuantileRegression(0.75, standard_errors=True).fit(X, y, 1000 / X["income"])
    assert get_standard_errors(fitted) == pytest.approx([11.42802, 0.01657471], rel=1e-6)


def test_intervals_cover_the_truth_under_uneven_noise():
    rng, levels, is_covered = np.random.default_rng(0), np.array([0.5, 0.85]), []
    truth = np.column_stack([1 + norm.ppf(levels), [2, 2]])
    for _ in range(150):
        X = rng.uniform(0, 3, (600, 2))
        y = X @ [1, 2] + (0.3 + X[:, 0]) * rng.normal(size=600)
        intervals = QuantileRegression(levels, standard_errors=True).fit(X, y).coef_interval_
        is_covered.append((intervals[..., 0] <= truth) & (truth <= intervals[..., 1]))
    assert 0.92 < np.mean(is_covered) < 0.98  # Three standard deviations of a mean of 600.


@pytest.mark.parametrize("scale", [1e-200, 1e-9, 1e200])
@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
def test_errors_are_invariant_to_scale_and_offset(scale, layout):
    X = np.round(DATA.X * 64)
    plain = LADRegression(standard_errors=True).fit(X, DATA.y)
    other = LADRegression(standard_errors=True).fit(layout(X + np.array([1e6, 0])), DATA.y * scale)
    assert other.coef_stderr_ / scale == pytest.approx(plain.coef_stderr_, rel=1e-6)


@pytest.mark.parametrize(
    ("X", "y", "level", "reason"),
    [
        (DATA.X > 0, np.round(DATA.y), 0.5, "too many rows tie"),
        (DATA.X, np.maximum(DATA.y - 3, 0), 0.3, "too many rows tie"),
        (DATA.X, DATA.X @ DATA.beta, 0.5, "too many rows tie"),
        (DATA.X[:6], DATA.y[:6], 0.5, "too few rows"),
        (DATA.X, DATA.y, 0.999, "too few rows"),
    ],
)
def test_ties_and_too_few_rows_give_a_reason_and_no_number(X, y, level, reason):
    with pytest.warns(UserWarning, match=f"No standard errors: {reason}"):
        fitted = QuantileRegression(level, standard_errors=True).fit(X, y)
    assert np.isnan([*get_standard_errors(fitted), *fitted.coef_interval_.ravel()]).all()


def test_only_the_rare_level_and_the_duplicate_lack_an_error():
    X = np.column_stack([DATA.X, np.arange(1000) < 3, DATA.X[:, 0]])
    with pytest.warns(Warning, match="No standard error for|Dropped") as caught:
        fitted = LADRegression(standard_errors=True).fit(X, DATA.y)
    assert list(np.isnan(get_standard_errors(fitted))) == [False, False, False, True, True]
    assert [str(warning.message) for warning in caught if warning.category is UserWarning] == [
        "No standard error for column 2: too few rows lie near this quantile.",
        "No standard error for column 3: the column is a combination of others.",
    ]


def test_a_fit_without_errors_solves_once_and_clears_stale_errors(monkeypatch):
    model = LADRegression(standard_errors=True).fit(DATA.X, DATA.y)
    fits, fit = [], Fitter.fit
    monkeypatch.setattr(Fitter, "fit", lambda *given: fits.append(given) or fit(*given))
    model.set_params(standard_errors=False).fit(DATA.X, DATA.y)
    assert (len(fits), hasattr(model, "coef_stderr_")) == (1, False)
