import numpy as np
import pytest
from scipy import sparse, stats

from formulations import Dataset, InputError, synthetic


def get_noise(data):
    return data.y - data.X @ data.beta


def test_a_seed_gives_the_same_data_and_another_seed_other_data():
    first, again, other = synthetic(50, 3, seed=4), synthetic(50, 3, seed=4), synthetic(50, 3, seed=5)
    assert np.array_equal(first.X, again.X)
    assert np.array_equal(first.y, again.y)
    assert not np.array_equal(first.X, other.X)


def test_the_default_is_5000_by_100_and_standard_normal():
    data = synthetic()
    assert data.X.shape == (5000, 100)
    assert stats.kstest(data.X.ravel(), "norm").pvalue > 0.001


@pytest.mark.parametrize(
    ("noise", "law"),
    [
        ("normal", stats.norm),
        ("Laplace", stats.laplace),
        ("cauchy", stats.cauchy),
        ("uniform", stats.uniform(-1, 2)),
    ],
)
def test_noise_follows_its_distribution(noise, law):
    assert stats.kstest(get_noise(synthetic(5000, 2, noise=noise)), law.cdf).pvalue > 0.001


def test_the_outlier_fraction_is_exact():
    assert np.count_nonzero(synthetic(400, 3, outliers=0.1).y != synthetic(400, 3).y) == 40


def test_density_and_correlation():
    assert np.mean(synthetic(4000, 10, density=0.2).X != 0) == pytest.approx(0.2, abs=0.01)
    X = synthetic(20000, 3, correlation=0.7).X
    assert np.cov(X.T) == pytest.approx(0.7 + 0.3 * np.eye(3), abs=0.04)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"m": 0}, "m must be"),
        ({"n": 2.5}, "n must be"),
        ({"noise": "cauchi"}, 'Did you mean "cauchy"'),
        ({"outliers": float("nan")}, "outliers"),
        ({"density": 0}, "density"),
        ({"correlation": 1}, "correlation"),
        ({"m": 10**10}, "GB of memory"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        synthetic(**options)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[1.0], [np.nan]], [1, 2], "X holds NaN"),
        (sparse.csr_array([[np.inf]]), [1], "X holds NaN or infinity"),
        ([[1.0]], [np.inf], "y holds NaN"),
        ([[1.0]], [1, 2], "one value for each"),
        ([1.0, 2.0], [1, 2], "two dimensions"),
        ([["a"]], [1], "numbers only"),
    ],
)
def test_a_dataset_rejects_invalid_arrays(X, y, message):
    with pytest.raises(InputError, match=message):
        Dataset(X, y)
