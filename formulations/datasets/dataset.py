"""The data of one regression."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from formulations.errors import InputError


@dataclass(frozen=True, eq=False)
class Dataset:
    """Features `X` (m x n, dense or SciPy sparse) and targets `y` (m), as finite floats.

    `beta` holds the true coefficients where they are known. No intercept is implied: add a column of ones.
    """

    X: Any
    y: Any
    beta: Any = None

    def __post_init__(self) -> None:
        X, y = _convert_to_floats("X", self.X), _convert_to_floats("y", self.y)
        if X.ndim != 2 or 0 in X.shape:
            raise InputError(f"X must have two dimensions, each at least 1, but its shape is {X.shape}.")
        if y.shape != X.shape[:1]:
            raise InputError(f"y must have one value for each of X's {X.shape[0]} rows, not shape {y.shape}.")
        object.__setattr__(self, "X", X)
        object.__setattr__(self, "y", y)

    @property
    def m(self) -> int:
        return int(self.X.shape[0])

    @property
    def n(self) -> int:
        return int(self.X.shape[1])


def _convert_to_floats(name: str, values: Any) -> Any:
    if np.iscomplexobj(values):
        raise InputError(f"{name} must hold real numbers, not complex ones.")
    try:
        array = (sparse.csr_array if sparse.issparse(values) else np.asarray)(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers only: {error}.") from error
    if not np.isfinite(array.data if sparse.issparse(array) else array).all():
        raise InputError(f"{name} holds NaN or infinity. Remove those rows or fill them in.")
    return array
