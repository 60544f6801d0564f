"""From what a user passes to an estimator to the arrays that are fitted."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array, validate_data

from formulations.core.program import Vector
from formulations.errors import InputError
from formulations.regression.certified_fit import RegressionData
from formulations.regression.sampling import sample_indices
from formulations.solvers.dense.matrices import Matrix
from formulations.solvers.dense.span import RANK_TOLERANCE

PRECISION_IN_EPSILONS = 2  # In epsilons of a column's dtype: the rounding error of a few operations.
SAMPLE_ROW_COUNT = 200  # Rows that are sampled to detect a column of integers.


def validate_fit_arguments(estimator: Any, X: Any, y: Any, sample_weight: Any) -> RegressionData:
    """Validate the arguments of `fit`, and note the columns' number and names on the estimator."""
    intercept, precision = get_flag(estimator, "fit_intercept"), RANK_TOLERANCE
    if _is_validated(X, y):  # scikit-learn's checks would take a third of a small fit's time.
        estimator.n_features_in_ = X.shape[1]
        vars(estimator).pop("feature_names_in_", None)
    else:
        types = getattr(X, "dtypes", [getattr(X, "dtype", None)])
        # The Gram matrix shows NaN and infinity in X, which saves reading X once more.
        X, y = validate_data(
            estimator, X, y, accept_sparse="csr", dtype=np.float64, y_numeric=True, ensure_all_finite=False
        )
        y = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")  # None has only now become NaN.
        X = sparse.csr_array(X) if sparse.issparse(X) else X
        precision = _infer_precision(X, types)
    return RegressionData(X, y, intercept, _validate_weights(sample_weight, len(y)), precision)


def get_flag(estimator: Any, name: str) -> bool:
    if not isinstance(value := getattr(estimator, name), bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def _is_validated(X: Any, y: Any) -> bool:
    """Whether X and y are already what validation would make of them."""
    if not (type(X) is type(y) is np.ndarray and X.dtype == y.dtype == np.float64):
        return False
    return bool(X.ndim == 2 and X.size and y.shape == X.shape[:1] and np.isfinite(y).all())


def _infer_precision(X: Matrix, types: Any) -> Any:
    """Each column's relative rounding error, from its original dtype. Small integers have none."""
    # By name, which NumPy's, pandas' and Polars' types share.
    known = {name: float(np.finfo(name).eps) for name in ("float32", "float16")}
    epsilons = np.array([known.get(str(kind).lower(), 0.0) for kind in types])
    if not epsilons.any():
        return RANK_TOLERANCE
    sample_rows = sparse.coo_array(X[sample_indices(X.shape[0], SAMPLE_ROW_COUNT)])
    epsilons = np.broadcast_to(epsilons, X.shape[1])
    values, columns = sample_rows.data, sample_rows.col
    rounded = (values != np.round(values)) | (np.abs(values) * epsilons[columns] > 2)
    precision = np.maximum(PRECISION_IN_EPSILONS * epsilons, RANK_TOLERANCE)
    precision[np.setdiff1d(columns, columns[rounded])] = RANK_TOLERANCE
    return precision


def _validate_weights(sample_weight: Any, rows: int) -> Vector | None:
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(rows, sample_weight)
    weights = check_array(sample_weight, dtype=np.float64, ensure_2d=False, input_name="sample_weight")
    if weights.shape != (rows,):
        raise InputError(f"sample_weight has shape {weights.shape}, not a value for each of {rows} rows.")
    if weights.min() < 0:
        raise InputError(f"sample_weight[{weights.argmin()}] is {weights.min():g}, but must not be negative.")
    if not weights.any():
        raise InputError("Every sample_weight is zero. At least one weight must be above zero.")
    return weights
