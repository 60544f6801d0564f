"""Random degenerate regressions, and their optimal loss by a method independent of the estimators."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import orth
from scipy.optimize import linprog

from formulations import ChebyshevRegression, LADRegression, QuantileRegression

LOSSES = ("lad", 0.001, 0.25, 0.9, 0.999, "chebyshev")


def make_estimator(loss, **options):
    if isinstance(loss, str):
        return {"lad": LADRegression, "chebyshev": ChebyshevRegression}[loss](**options)
    return QuantileRegression(loss, **options)


def compute_loss(residuals, loss, weights=None):
    if loss == "chebyshev":
        return np.abs(residuals).max()
    terms = np.abs(residuals) if loss == "lad" else np.maximum(loss * residuals, (loss - 1) * residuals)
    return terms.sum() if weights is None else weights @ terms


def compute_optimal_loss(X, y, loss, intercept=True, weights=None):
    """The optimum according to SciPy's HiGHS. The data must be well scaled: its tolerances are absolute."""
    # An orthonormal basis, because HiGHS can take the rounding in a dependent column for a constraint.
    A = np.column_stack([np.ones((len(y), int(intercept))), X])
    A = orth(A / np.maximum(np.linalg.norm(A, axis=0), 1e-300), rcond=1e-12)
    if not A.size:
        return compute_loss(y, loss, weights)
    if loss == "chebyshev":
        rows = np.column_stack([np.vstack([A, -A]), -np.ones(2 * len(y))])
        cost = np.append(np.zeros(A.shape[1]), 1)
        return linprog(cost, rows, np.append(y, -y), bounds=(None, None)).fun
    sides = (-1, 1) if loss == "lad" else (loss - 1, loss)
    bounds = np.outer(np.ones(len(y)) if weights is None else weights, sides)
    return -linprog(-y, A_eq=A.T, b_eq=np.zeros(A.shape[1]), bounds=bounds).fun


class RegressionProblem(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    loss: str | float
    intercept: bool
    weights: np.ndarray | None


COLUMNS = (
    lambda rng, m: rng.normal(size=m),
    lambda rng, m: rng.standard_t(1.5, m),
    lambda rng, m: rng.lognormal(0, 1.5, m),
    lambda rng, m: rng.integers(0, 3, m),
    lambda rng, m: rng.random(m) < 3 / m,
    lambda rng, m: rng.normal(size=m) * (rng.random(m) < 0.1),
    lambda rng, m: np.full(m, rng.integers(0, 3)),
    lambda rng, m: np.linspace(0, 1, m) ** rng.integers(1, 5),
)
NOISES = (
    lambda rng, m: rng.normal(size=m),
    lambda rng, m: rng.standard_cauchy(m),
    lambda rng, m: rng.integers(-1, 2, m),
    lambda rng, m: rng.exponential(size=m) * (rng.random(m) < 0.3),
    lambda rng, m: rng.uniform(-1, 1, m) * np.linspace(0, 5, m),
    lambda rng, m: np.zeros(m),
)


def generate_problem(seed, rows=(1, 2, 5, 12, 40, 300, 2500), columns=(1, 2, 3, 6, 15)):
    """Mix heavy tails, ties, rare dummies, dependent columns, repeated and sorted rows, and weights."""
    rng = np.random.default_rng(seed)

    def choose_option(options):
        return options[rng.integers(len(options))]

    m, n, kinds = (
        choose_option(rows),
        choose_option(columns),
        [choose_option(COLUMNS) for _ in range(choose_option((1, 2, 8)))],
    )
    X = np.column_stack([choose_option(kinds)(rng, m) for _ in range(n)]).astype(float)
    if rng.random() < 0.25:
        X = np.column_stack([X, X @ rng.integers(-1, 2, n)])
    if rng.random() < 0.25:
        X = np.column_stack([X, np.eye(4)[rng.integers(0, 4, m)]])
    y = X @ np.round(rng.normal(size=X.shape[1]), choose_option((0, 9))) + choose_option(NOISES)(rng, m)
    y = choose_option((y, y, y, np.round(y), np.maximum(y, 0)))
    order = choose_option((np.arange(m), np.argsort(y), rng.integers(0, m // 3 + 1, m)))
    loss = choose_option((*LOSSES, "lad", "chebyshev"))
    weights = choose_option((None, None, rng.lognormal(0, 2, m), np.append(1.0, rng.integers(0, 3, m - 1))))
    return RegressionProblem(
        X[order], y[order], loss, rng.random() < 0.8, None if loss == "chebyshev" else weights
    )
