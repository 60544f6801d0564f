"""The estimators and their scikit-learn conventions."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks
from threadpoolctl import threadpool_info

from formulations import ChebyshevRegression, InputError, LADRegression, QuantileRegression, synthetic
from formulations.solvers.dense.matrices import limit_blas_threads
from tests.regression.random_problems import compute_loss, make_estimator

pytestmark = pytest.mark.filterwarnings("ignore::numpy.exceptions.RankWarning")
each_loss = pytest.mark.parametrize("loss", ["lad", 0.9, "chebyshev"])
DATA = synthetic(200, 4)


@parametrize_with_checks(
    [LADRegression(), QuantileRegression(), QuantileRegression(alpha=1e-3), ChebyshevRegression()]
)
def test_estimator_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # or one check skips itself
    check(estimator)


@each_loss
def test_data_frames_keep_their_names(loss):
    check_dataframe_column_names_consistency("estimator", make_estimator(loss))
    fitted = make_estimator(loss).fit(pd.DataFrame(DATA.X, columns=list("abcd")), pd.Series(DATA.y))
    assert list(fitted.feature_names_in_) == list("abcd")
    assert fitted.coef_ == pytest.approx(make_estimator(loss).fit(DATA.X, DATA.y).coef_)


def test_grid_search_over_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), QuantileRegression())
    grid = {"quantileregression__quantile": [0.05, 0.5, 0.95]}
    search = GridSearchCV(pipeline, grid, scoring="neg_mean_absolute_error").fit(DATA.X, DATA.y)
    assert search.best_params_ == {"quantileregression__quantile": 0.5}


@each_loss
@pytest.mark.parametrize("intercept", [True, False])
def test_the_objective_is_the_loss_of_the_predictions(loss, intercept):
    weights = None if loss == "chebyshev" else np.linspace(0, 3, 200)
    fitted = make_estimator(loss, fit_intercept=intercept).fit(
        DATA.X, DATA.y + 2, *[weights][: loss != "chebyshev"]
    )
    assert fitted.objective_ == pytest.approx(
        compute_loss(DATA.y + 2 - fitted.predict(DATA.X), loss, weights)
    )
    assert (fitted.intercept_ != 0) == intercept


@each_loss
@pytest.mark.parametrize("m", [200, 20_000])
@pytest.mark.parametrize("layout", [np.array, np.asfortranarray, sparse.csr_array, sparse.csc_matrix])
def test_a_fit_is_deterministic_and_does_not_modify_its_input(loss, m, layout):
    data = synthetic(m, 4, density=0.5)
    arguments = [layout(data.X), data.y, *([] if loss == "chebyshev" else [np.arange(m) % 3.0])]
    for array in arguments:
        (array.data if sparse.issparse(array) else array).flags.writeable = False
    first, second = make_estimator(loss).fit(*arguments), make_estimator(loss).fit(*arguments)
    assert [first.intercept_, *first.coef_] == [second.intercept_, *second.coef_]


def test_concurrent_fits_agree_and_restore_the_blas_thread_count():
    before, data = threadpool_info(), synthetic(2000, 4)
    with ThreadPoolExecutor(4) as pool:
        objectives = set(pool.map(lambda _: LADRegression().fit(data.X, data.y).objective_, range(40)))
    assert len(objectives) == 1
    assert threadpool_info() == before


def test_overlapping_thread_limits_are_restored():
    before, limits = threadpool_info(), [limit_blas_threads(1), limit_blas_threads(1)]
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        for pool, limit in zip((first, second), limits, strict=True):
            pool.submit(limit.__enter__).result()
        for pool, limit in zip((first, second), limits, strict=True):
            pool.submit(limit.__exit__, None, None, None).result()
    assert threadpool_info() == before


def test_refitting_on_an_array_clears_the_feature_names():
    model = LADRegression().fit(pd.DataFrame(DATA.X).add_prefix("x"), DATA.y).fit(DATA.X[:, :2], DATA.y)
    assert (model.n_features_in_, hasattr(model, "feature_names_in_")) == (2, False)


@each_loss
@pytest.mark.parametrize("layout", [np.array, sparse.csr_array, lambda X: pd.DataFrame(X).astype({0: float})])
def test_dependence_is_detected_at_the_precision_of_the_input(loss, layout):
    rng = np.random.default_rng(0)
    shares = rng.dirichlet([2, 3, 4], 1000)
    y = shares @ [1, 2, 3] + rng.normal(size=1000)
    fitted = make_estimator(loss).fit(layout(shares.astype(np.float32)), y)
    assert fitted.coef_[2] == 0
    assert fitted.coef_ == pytest.approx(make_estimator(loss).fit(shares, y).coef_, abs=1e-4)


def test_float32_keeps_separable_columns():
    steps = np.arange(200) % 4
    X = np.column_stack([16_000_000 + steps, 40.7 + DATA.X[:, 0] / 1000]).astype(np.float32)
    assert LADRegression().fit(X, steps + 1000.0 * X[:, 1].astype(float)).coef_ == pytest.approx([1, 1000])


def test_several_quantiles_keep_their_order():
    levels = [0.9, 0.1, 0.5, 0.1]
    fitted = QuantileRegression(levels).fit(DATA.X, DATA.y)
    singles = [QuantileRegression(level).fit(DATA.X, DATA.y) for level in levels]
    assert fitted.coef_ == pytest.approx(np.array([single.coef_ for single in singles]))
    assert fitted.predict(DATA.X) == pytest.approx(np.column_stack([one.predict(DATA.X) for one in singles]))
    assert fitted.score(DATA.X, DATA.y) == pytest.approx(
        np.mean([one.score(DATA.X, DATA.y) for one in singles])
    )
    assert QuantileRegression(np.array([0.5])).fit(DATA.X, DATA.y).coef_.shape == (1, 4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": -1}, "0 or more"),
        ({"alpha": np.nan}, "0 or more"),
        ({"alpha": "1"}, "0 or more"),
        ({"alpha": 1, "standard_errors": True}, "penalised fit has no standard errors"),
        ({"standard_errors": "nid"}, "True or False"),
    ],
)
def test_wrong_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        QuantileRegression(**options).fit(DATA.X, DATA.y)


@pytest.mark.parametrize("level", [0, 1, -0.5, 90, float("nan"), "0.5", None, [], [0.5, 1], [[0.5]]])
def test_a_quantile_must_lie_between_0_and_1(level):
    with pytest.raises(InputError, match="above 0 and below 1"):
        QuantileRegression(level).fit(DATA.X, DATA.y)


@pytest.mark.parametrize(
    ("weights", "message"),
    [(np.ones(3), "each of 200 rows"), (-np.ones(200), "negative"), (np.zeros(200), "zero"), (np.nan, "NaN")],
)
def test_invalid_weights_are_rejected(weights, message):
    with pytest.raises(ValueError, match=message):
        LADRegression().fit(DATA.X, DATA.y, weights)


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
@pytest.mark.parametrize("shape", [(20, 3), (5, 400), (5, 2500)])
def test_x_must_be_finite(value, layout, shape):
    X = np.random.default_rng(0).normal(size=shape)
    X[2, 1] = value
    with pytest.raises(InputError, match="NaN or infinity"):
        LADRegression().fit(layout(X), np.arange(len(X)))


def test_the_numerics_load_neither_scikit_learn_nor_pyomo():
    code = "import sys, formulations.regression.certified_fit; print({'sklearn', 'pyomo'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_missing_y_is_named():
    with pytest.raises(ValueError, match="y contains NaN"):
        LADRegression().fit(DATA.X, [None, *DATA.y[1:]])
