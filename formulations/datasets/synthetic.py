"""Seeded regression data with known coefficients."""

from collections.abc import Callable
from numbers import Integral

import numpy as np

from formulations.core.program import Vector
from formulations.datasets.dataset import Dataset
from formulations.errors import InputError, make_unknown_name_error
from formulations.system_memory import get_memory_limit_bytes

NOISE_SAMPLERS: dict[str, Callable[[np.random.Generator, int], Vector]] = {
    "normal": lambda rng, m: rng.standard_normal(m),
    "laplace": lambda rng, m: rng.laplace(size=m),
    "cauchy": lambda rng, m: rng.standard_cauchy(m),
    "uniform": lambda rng, m: rng.uniform(-1, 1, m),
}


def synthetic(
    m: int = 5000,
    n: int = 100,
    seed: int = 0,
    noise: str = "normal",
    outliers: float = 0.0,
    density: float = 1.0,
    correlation: float = 0.0,
) -> Dataset:
    """Draw y = X beta + noise, with standard normal X (m x n) and beta.

    noise: normal, laplace, cauchy or uniform, each at unit scale.
    outliers: the fraction of rows whose y is moved by a further 10 to 100, up or down.
    density: the probability that an entry of X is kept, and not set to zero.
    correlation: between every two columns of X, before entries are set to zero.

    Each option has a random stream of its own, so changing one leaves the rest of the data as it was.
    """
    validate_synthetic_options(m, n, seed, noise, outliers, density, correlation)
    require_memory(8 * m * (n + 4), f"Data of {m:,} x {n:,}")
    streams = np.random.default_rng(seed).spawn(6)
    feature_rng, beta_rng, noise_rng, outlier_rng, density_rng, correlation_rng = streams
    X = feature_rng.standard_normal((m, n))
    if correlation:
        X *= np.sqrt(1 - correlation)
        X += np.sqrt(correlation) * correlation_rng.standard_normal((m, 1))
    if density < 1:
        for column in X.T:
            column[density_rng.random(m) >= density] = 0.0
    beta = beta_rng.standard_normal(n)
    # Not `X @ beta`: its last digits depend on the BLAS and its threads, and pivots depend on them.
    y = np.einsum("ij,j->i", X, beta) + NOISE_SAMPLERS[noise.lower()](noise_rng, m)
    outlier_rows = outlier_rng.choice(m, round(outliers * m), replace=False)
    signs = outlier_rng.choice([-1, 1], len(outlier_rows))
    y[outlier_rows] += signs * outlier_rng.uniform(10, 100, len(outlier_rows))
    return Dataset(X, y, beta)


def validate_synthetic_options(
    m: int, n: int, seed: int, noise: str, outliers: float, density: float, correlation: float
) -> None:
    """Raise InputError for an invalid argument of `synthetic`."""
    for name, value, minimum in (("m", m, 1), ("n", n, 1), ("seed", seed, 0)):
        if not isinstance(value, Integral) or value < minimum:
            raise InputError(f"{name} must be an integer, at least {minimum}, not {value!r}.")
    if str(noise).lower() not in NOISE_SAMPLERS:
        raise make_unknown_name_error("noise", str(noise), NOISE_SAMPLERS)
    if not 0 <= outliers <= 1:
        raise InputError(f"outliers is a fraction of the rows, from 0 to 1, not {outliers}.")
    if not 0 < density <= 1:
        raise InputError(f"density must be above 0 and at most 1, not {density}.")
    if not 0 <= correlation < 1:
        raise InputError(f"correlation must be at least 0 and below 1, not {correlation}.")


def require_memory(required_bytes: float, description: str) -> None:
    """Raise InputError if `required_bytes` exceeds the installed memory."""
    available_bytes = get_memory_limit_bytes()
    if required_bytes > available_bytes:
        raise InputError(
            f"{description} would need about {required_bytes / 1e9:,.0f} GB of memory, and this machine has "
            f"{available_bytes / 1e9:,.0f} GB. Choose a smaller size."
        )
