"""Shared by LAD and Chebyshev regression: extracting and checking the coefficients of a solved model."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyomo.environ as pyo

from formulations.core.program import Vector
from formulations.datasets.dataset import Dataset
from formulations.datasets.synthetic import require_memory, validate_synthetic_options
from formulations.errors import ModelError, UnsupportedError

# The four Chebyshev models and HiGHS together took about 1,000 and 10,000. These are lower, because a
# model process that is low on memory releases the models that it is not using.
BYTES_PER_ENTRY = 700
BYTES_PER_ROW = 8000


def extract_coefficients(model: pyo.ConcreteModel, n: int) -> Vector:
    """The n coefficients: the variable `beta` of a primal model, the duals of `orthogonal` in a dual one."""
    if isinstance(model.component("beta"), pyo.Var):
        values = [variable.value or 0.0 for variable in model.beta.values()]
    elif isinstance(model.component("orthogonal"), pyo.Constraint):
        if not model.component("dual"):
            raise UnsupportedError("The coefficients are this model's dual values, and the solver gave none.")
        values = [model.dual.get(constraint, 0.0) for constraint in model.orthogonal.values()]
    else:
        raise ModelError("The model has neither a variable `beta` nor constraints `orthogonal`.")
    if len(values) != n:
        raise ModelError(f"The model has {len(values)} coefficients for {n} columns of X.")
    return np.array(values, dtype=float)


def compute_total_deviation(data: Dataset, model: pyo.ConcreteModel) -> float | None:
    """Σ|y - X beta|, from the raw data."""
    return _compute_loss(data, model, np.sum)


def compute_max_deviation(data: Dataset, model: pyo.ConcreteModel) -> float | None:
    """max|y - X beta|, from the raw data."""
    return _compute_loss(data, model, np.max)


def _compute_loss(
    data: Dataset, model: pyo.ConcreteModel, reduce_residuals: Callable[[Vector], Any]
) -> float | None:
    try:
        beta = extract_coefficients(model, data.n)
    except ModelError:
        return None  # a user's formulation with names of its own; it must still agree with the others
    return float(reduce_residuals(np.abs(data.y - data.X @ beta)))


def validate_parameters(m: int, n: int, density: float, **options: Any) -> None:
    """Raise InputError if the options are invalid, or if the models would not fit in memory."""
    validate_synthetic_options(m, n, density=density, **options)
    required_bytes = m * (n * (8 + density * BYTES_PER_ENTRY) + BYTES_PER_ROW)
    require_memory(required_bytes, f"The models at m={m:,}, n={n:,}")
