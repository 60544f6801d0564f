"""Data on which regression codes go wrong. The kernel must get it right alone, with no help from HiGHS."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from formulations import ChebyshevRegression, LADRegression, QuantileRegression, synthetic
from formulations.regression import certified_fit
from formulations.solvers.dense import crossover
from tests.regression.random_problems import (
    compute_loss,
    compute_optimal_loss,
    generate_problem,
    make_estimator,
)

pytestmark = pytest.mark.filterwarnings("ignore::numpy.exceptions.RankWarning")
each_loss = pytest.mark.parametrize("loss", ["lad", 0.9, "chebyshev"])
unsifted_and_sifted = pytest.mark.parametrize("m", [60, 3000])


@pytest.fixture(autouse=True, scope="module")
def _no_fallback():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(certified_fit, "FALLBACK_RECIPES", ())
        yield


def fit_and_compare(X, y, loss):
    fitted = make_estimator(loss).fit(X, y)
    assert fitted.objective_ == pytest.approx(compute_optimal_loss(X, y, loss), rel=1e-8, abs=1e-9)
    return fitted


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 2**32), st.integers(-12, 20), st.integers(-12, 20), st.booleans())
def test_random_degenerate_problems_agree_with_highs(seed, x_power, y_power, as_sparse):
    X, y, loss, intercept, weights = generate_problem(seed)
    scaled = X * np.logspace(x_power, 8 - x_power, X.shape[1])
    fitted = make_estimator(loss, fit_intercept=intercept).fit(
        sparse.csr_array(scaled) if as_sparse else scaled,
        y * 10.0**y_power,
        *[weights][: weights is not None],
    )
    attained = compute_loss(y - fitted.predict(scaled) / 10.0**y_power, loss, weights)
    optimum = pytest.approx(
        compute_optimal_loss(X, y, loss, intercept, weights), rel=1e-7, abs=1e-9 * np.abs(y).sum()
    )
    assert attained == optimum
    assert fitted.objective_ / 10.0**y_power == optimum


@each_loss
@unsifted_and_sifted
@pytest.mark.parametrize("scale", [1e-200, 1e-12, 1e20, 1e200])
def test_the_fit_is_scale_invariant(loss, m, scale):
    data = synthetic(m, 3)
    units = np.array([scale, 1, 1 / scale])
    plain = make_estimator(loss).fit(data.X, data.y)
    assert make_estimator(loss).fit(data.X, data.y * scale).coef_ / scale == pytest.approx(
        plain.coef_, rel=1e-9
    )
    assert make_estimator(loss).fit(data.X * units, data.y).coef_ * units == pytest.approx(
        plain.coef_, rel=1e-9
    )


@each_loss
@unsifted_and_sifted
@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
@pytest.mark.parametrize("offset", [1.7e9, 1.7e12])
def test_timestamps(loss, m, layout, offset):
    data = synthetic(m, 2)
    X = np.column_stack([np.arange(m), data.X])
    y = np.round(64 * data.y + 3 * X[:, 0])
    shifted = make_estimator(loss).fit(layout(X + np.array([offset, 0, 0])), y + offset)
    assert shifted.coef_ == pytest.approx(make_estimator(loss).fit(X, y).coef_, rel=1e-8)


@each_loss
@unsifted_and_sifted
def test_dependent_columns_get_zero(loss, m):
    data = synthetic(m, 2)
    dummies = np.eye(3)[np.arange(m) % 3]
    X = np.column_stack([data.X, data.X[:, 0], np.full(m, 0.1), np.zeros(m), data.X @ [0.3, 0.7], dummies])
    assert list(np.flatnonzero(fit_and_compare(X, data.y, loss).coef_)) == [0, 1, 6, 7]


@each_loss
@pytest.mark.parametrize("shape", [(1, 1), (1, 5), (8, 30), (20, 4000)])
def test_no_more_rows_than_columns(loss, shape):
    data = synthetic(*shape)
    fitted = make_estimator(loss).fit(data.X, data.y)
    assert fitted.predict(data.X) == pytest.approx(data.y)
    assert np.count_nonzero(fitted.coef_) < len(data.y)


@each_loss
def test_a_matrix_of_rank_zero(loss):
    fitted = make_estimator(loss, fit_intercept=False).fit(np.zeros((3, 2)), [1, -2, 4])
    assert list(fitted.coef_) == [0, 0]
    assert fitted.objective_ == pytest.approx(compute_loss(np.array([1, -2, 4]), loss))


@each_loss
@unsifted_and_sifted
@pytest.mark.parametrize("slope", [0, 1])
def test_an_exact_fit(loss, m, slope):
    data = synthetic(m, 5)
    fitted = make_estimator(loss).fit(data.X, slope * data.X @ data.beta + 3)
    assert [fitted.intercept_, *fitted.coef_] == pytest.approx([3, *slope * data.beta], abs=1e-12)


@each_loss
@unsifted_and_sifted
def test_heavy_ties_still_end_on_a_vertex(loss, m):
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 2, (m, 4)).astype(float), rng.integers(0, 4, m).astype(float)
    fitted = fit_and_compare(X, y, loss)
    residuals, A = y - fitted.predict(X), np.column_stack([np.ones(m), X])
    if loss == "chebyshev":
        binding = np.column_stack([A, np.sign(residuals)])[np.isclose(np.abs(residuals), fitted.objective_)]
    else:
        binding = A[np.abs(residuals) < 1e-12]
    assert np.linalg.matrix_rank(binding) == binding.shape[1]


def test_the_median_of_an_even_count_is_one_of_the_values():
    assert LADRegression().fit(np.zeros((4, 1)), [1, 2, 5, 9]).intercept_ in (2, 5)


@each_loss
def test_sorted_rows(loss):
    data = synthetic(50_000, 4, noise="laplace")
    order = np.argsort(data.y)
    plain = make_estimator(loss).fit(data.X, data.y)
    assert make_estimator(loss).fit(data.X[order], data.y[order]).coef_ == pytest.approx(
        plain.coef_, rel=1e-9
    )


@pytest.mark.parametrize("loss", ["lad", 0.001, 0.999, "chebyshev"])
def test_a_dummy_that_is_one_in_three_of_200000_rows(loss):
    data, rare = synthetic(200_000, 3), [5, 77_777, 199_999]
    X, y = np.column_stack([data.X, np.zeros(data.m)]), data.y.copy()
    X[rare, -1], y[rare] = 1, y[rare] + [40, 50, 70]
    residuals = y - make_estimator(loss).fit(X, y).predict(X)
    if loss == "chebyshev":
        assert sorted(residuals[rare])[::2] == pytest.approx(np.abs(residuals).max() * np.array([-1, 1]))
    else:
        assert residuals[rare][{0.001: 0, "lad": 1, 0.999: 2}[loss]] == pytest.approx(0, abs=1e-10)


@each_loss
@unsifted_and_sifted
def test_heavy_tailed_columns(loss, m):
    rng = np.random.default_rng(0)
    X = rng.standard_cauchy((m, 4))
    fit_and_compare(X, X.sum(axis=1) + rng.standard_cauchy(m), loss)


@pytest.mark.parametrize("level", [0.001, 0.999])
@pytest.mark.parametrize("m", [60, 8000])
def test_extreme_quantiles(level, m):
    data = synthetic(m, 3, noise="cauchy")
    fit_and_compare(data.X, data.y, level)


@unsifted_and_sifted
@pytest.mark.parametrize("size", [1e9, 1e20, 1e300])
def test_the_magnitude_of_an_outlier_does_not_change_the_fit(m, size):
    """The loss is then all one row's, so its 1e-9 would excuse any fit."""
    data = synthetic(m, 3)
    fits = [LADRegression().fit(data.X, np.append(outlier, data.y[1:])) for outlier in (100, size)]
    assert fits[1].coef_ == pytest.approx(fits[0].coef_, rel=1e-10)


@unsifted_and_sifted
def test_integer_weights_equal_repeated_rows(m):
    data, weights = synthetic(m, 3), np.arange(m) % 4
    weighted = QuantileRegression(0.3).fit(data.X, np.where(weights, data.y, 1e300), weights)
    repeated = QuantileRegression(0.3).fit(data.X.repeat(weights, axis=0), data.y.repeat(weights))
    assert [weighted.objective_, *weighted.coef_] == pytest.approx([repeated.objective_, *repeated.coef_])


@pytest.mark.parametrize(("interval", "degree"), [((-1, 1), 7), ((0, 1), 6), ((2, 3), 6)])
def test_minimax_polynomials_with_an_error_near_1e_7_equioscillate(interval, degree):
    """By de la Vallée Poussin's theorem, degree + 2 alternating peaks bound the least error from below."""
    x = np.linspace(*interval, 5001)
    X = np.vander(x, degree + 1, increasing=True)[:, 1:]
    fitted = ChebyshevRegression().fit(X, np.exp(x))
    errors = np.exp(x) - fitted.predict(X)
    peaks = np.sign(errors[np.abs(errors) > fitted.objective_ * (1 - 1e-6)])
    assert 1e-8 < fitted.objective_ < 1e-6
    assert np.count_nonzero(np.diff(peaks)) == degree + 1


def test_numerically_dependent_powers_do_not_raise_the_loss():
    x = np.linspace(0, 1, 2000)
    X, y = (
        np.vander(x, 31, increasing=True)[:, 1:],
        np.sin(20 * x) + np.random.default_rng(0).normal(size=2000),
    )
    assert ChebyshevRegression().fit(X, y).objective_ <= ChebyshevRegression().fit(X[:, :10], y).objective_


def measure_peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@each_loss
def test_sparse_x_is_not_made_dense(loss):
    m, n, rng = 100_000, 200, np.random.default_rng(0)
    X = sparse.csr_array((np.ones(m), (np.arange(m), rng.integers(0, n, m))))
    y, model = X @ rng.normal(size=n) + rng.normal(size=m), make_estimator(loss)
    assert measure_peak_bytes(lambda: model.fit(X, y)) < 8 * m * n / 5


@each_loss
@pytest.mark.parametrize("floor", [-np.inf, 2.0])
def test_dense_x_is_not_copied_even_if_most_rows_tie(loss, floor):
    data, model = synthetic(300_000, 20), make_estimator(loss)
    y = np.maximum(data.y - 0.9 * data.X @ data.beta, floor)
    assert measure_peak_bytes(lambda: model.fit(data.X, y)) < data.X.nbytes


def test_centred_powers_of_the_year_are_all_kept_at_degree_twelve():
    X = np.repeat(np.arange(-17.0, 18), 4)[:, None] ** np.arange(1, 13)
    assert LADRegression().fit(X, synthetic(140, 1).y).coef_.all()


def make_factors(rng, m, *levels):
    return np.hstack([np.eye(count)[rng.integers(count, size=m)][:, 1:] for count in levels])


@pytest.fixture
def program_sizes(monkeypatch):
    """The rows of each program that the kernel is given."""
    sizes, start = [], crossover._DualSimplex.__init__
    monkeypatch.setattr(
        crossover._DualSimplex,
        "__init__",
        lambda self, program, *rest: sizes.append(len(program.cost)) or start(self, program, *rest),
    )
    return sizes


@pytest.mark.parametrize(
    ("level", "shape", "covariates"),
    [(0.5, np.round, 0), (0.5, np.round, 1), (0.9, lambda y: np.maximum(y, 0), 0), (0.002, np.array, 0)],
)
def test_sifting_fixes_most_rows_despite_ties_and_extreme_quantiles(level, shape, covariates, program_sizes):
    rng, m = np.random.default_rng(1), 30_000
    X = np.hstack([make_factors(rng, m, 15, 4), rng.normal(size=(m, covariates))])
    QuantileRegression(level).fit(X, shape(X @ rng.normal(size=X.shape[1]) + rng.normal(size=m) - 1))
    assert 0 < max(program_sizes) < m / 4


@pytest.mark.parametrize("weighted", [False, True])
def test_repeated_rows_are_merged(weighted, program_sizes):
    rng = np.random.default_rng(0)
    X, y = make_factors(rng, 3000, 4, 3), rng.poisson(2, 3000).astype(float)
    weights = rng.random(3000) if weighted else None
    actual = QuantileRegression(0.4).fit(X, y, weights).objective_
    assert actual == pytest.approx(compute_optimal_loss(X, y, 0.4, weights=weights), rel=1e-9)
    assert max(program_sizes) < 200


@pytest.mark.parametrize("seed", range(12))
def test_a_path_of_quantiles_agrees_with_single_fits(seed):
    X, y, _, intercept, weights = generate_problem(seed, rows=(300, 6000), columns=(1, 3, 6))
    levels = [0.01, 0.02, *np.arange(0.4, 0.5, 0.015), 0.55, 0.9]
    singles = [
        make_estimator(level, fit_intercept=intercept).fit(X, y, weights).objective_ for level in levels
    ]
    joint_objectives = QuantileRegression(levels, fit_intercept=intercept).fit(X, y, weights).objective_
    assert joint_objectives == pytest.approx(singles, rel=2e-9, abs=1e-12 * np.abs(y).sum())


@pytest.mark.parametrize("seed", range(30))
def test_degenerate_problems_with_a_large_factor_agree_with_highs(seed):
    X, y, loss, intercept, weights = generate_problem(seed, rows=(300,), columns=(1, 3, 6))
    rng = np.random.default_rng(seed)
    groups = (
        np.eye(80)[rng.integers(80, size=300)] * rng.choice([np.ones(300), rng.normal(size=300)])[:, None]
    )
    X = np.hstack([X, groups, groups @ rng.normal(size=(80, 1))])
    fitted = make_estimator(loss, fit_intercept=intercept).fit(sparse.csr_array(X), y, weights)
    optimum = compute_optimal_loss(X, y, loss, intercept, weights)
    assert fitted.objective_ == pytest.approx(optimum, rel=1e-7, abs=1e-9 * np.abs(y).sum())


@each_loss
@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
def test_two_large_factors(loss, layout):
    rng = np.random.default_rng(0)
    X, y = make_factors(rng, 500, 70, 90), rng.normal(size=500)
    assert make_estimator(loss).fit(layout(X), y).objective_ == pytest.approx(
        compute_optimal_loss(X, y, loss), rel=1e-8
    )


@each_loss
def test_fixed_effects_need_subquadratic_memory(loss):
    rng, groups = np.random.default_rng(0), np.arange(3000).repeat(4)
    timestamps = np.arange(12_000.0) % 97
    dummies = sparse.csr_array((np.ones(12_000), (np.arange(12_000), groups)))
    y, model = 3 * timestamps + rng.normal(size=3000)[groups], make_estimator(loss)
    X = sparse.hstack([timestamps[:, None] + 1.7e9, dummies], format="csr")
    assert measure_peak_bytes(lambda: model.fit(X, y)) < 8 * 3000**2 / 3
    assert (model.coef_[0], model.coef_[-1]) == (pytest.approx(3), 0)
    assert model.predict(X) == pytest.approx(y, abs=1e-4)


@pytest.mark.parametrize(("stop", "error"), [(0.22, (1e-5, 1e-3)), (0.27, (1e-13, 1e-9)), (0.35, (0, 3e-14))])
def test_a_long_filter_is_solved_by_remez_exchange(stop, error, program_sizes):
    f = np.append(np.linspace(0, 0.2, 640), np.linspace(stop, 0.5, 900))
    X, y = np.cos(2 * np.pi * np.outer(f, np.arange(101))), (f <= 0.2).astype(float)
    fitted = ChebyshevRegression(fit_intercept=False).fit(X, y)
    assert error[0] <= fitted.objective_ < error[1]
    assert max(program_sizes, default=0) < 250
    if error[0]:  # 102 alternating peaks show that no filter is better.
        errors = y - fitted.predict(X)
        assert np.count_nonzero(np.diff(np.sign(errors[np.abs(errors) > 0.99 * fitted.objective_]))) >= 101
