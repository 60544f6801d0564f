"""The fits as scikit-learn estimators."""

import warnings
from collections.abc import Sequence
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from formulations.errors import InputError
from formulations.regression.certified_fit import Fit, Fitter, open_fitter
from formulations.regression.losses import ABSOLUTE_LOSS, Minimax, Pinball
from formulations.regression.standard_errors import estimate_uncertainty
from formulations.regression.transforms import TransformedData, add_l1_penalty, move_weights_into_rows
from formulations.regression.validation import get_flag, validate_fit_arguments
from formulations.solvers.dense.matrices import take_columns
from formulations.solvers.protocol import Solver

UNCERTAINTY_ATTRIBUTES = ("intercept_stderr_", "coef_stderr_", "intercept_interval_", "coef_interval_")


def _stack_rows(rows: Sequence[tuple[Any, ...]], is_multiple: bool) -> Sequence[Any]:
    """An array for each field of `rows` if `is_multiple`, and otherwise the fields of the only row."""
    return [np.array(field) for field in zip(*rows, strict=True)] if is_multiple else rows[0]


class _ExactRegression(RegressorMixin, BaseEstimator):
    """A linear model whose loss is minimised exactly."""

    coef_: Any
    intercept_: Any

    def predict(self, X: Any) -> Any:
        """X @ coef_.T + intercept_."""
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)
        coefficients = self.coef_
        if len(used := np.flatnonzero(np.atleast_2d(coefficients).any(axis=0))) < X.shape[1]:
            # A zero term changes the order of summation, and with it the rounding that objective_ includes.
            X, coefficients = take_columns(X, used), coefficients[..., used]
        return X @ coefficients.T + self.intercept_

    def _store_fits(self, fits: list[Fit], is_multiple: bool = False) -> Self:
        """Set the attributes: those of the one fit or, if `is_multiple`, with a row for each of `fits`."""
        rows = [(fit.coefficients, fit.intercept, fit.objective) for fit in fits]
        self.coef_, self.intercept_, self.objective_ = _stack_rows(rows, is_multiple)
        labels = getattr(self, "feature_names_in_", range(self.n_features_in_))
        dropped = [[labels[j] for j in fit.dropped_columns] for fit in fits]
        self.dropped_features_ = dropped if is_multiple else dropped[0]
        if any(dropped):
            for note in dict.fromkeys(n for fit in fits for n in fit.describe_dropped(self._get_names())):
                warnings.warn(note, np.exceptions.RankWarning, stacklevel=3)
        return self

    def _get_names(self) -> list[str]:
        """The name of each column in messages."""
        return list(getattr(self, "feature_names_in_", (f"column {j}" for j in range(self.n_features_in_))))

    def _store_errors(self, fitter: Fitter, fits: list[Fit], levels: list[float], is_multiple: bool) -> None:
        for name in UNCERTAINTY_ATTRIBUTES:
            self.__dict__.pop(name, None)  # Of an earlier fit.
        if not get_flag(self, "standard_errors"):
            return
        rows = []
        for fit, level in zip(fits, levels, strict=True):
            result = estimate_uncertainty(fitter, fit, level)
            rows.append((result.errors[0], result.errors[1:], result.intervals[0], result.intervals[1:]))
            for note in result.describe_missing(self._get_names()):
                warnings.warn(f"Quantile {level:g}: {note}" if is_multiple else note, stacklevel=3)
        self.__dict__.update(zip(UNCERTAINTY_ATTRIBUTES, _stack_rows(rows, is_multiple), strict=True))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class LADRegression(_ExactRegression):
    """Least absolute deviations: minimise Σ w[i] |y[i] - X[i]·coef - intercept|.

    Parameters
    ----------
    fit_intercept : bool, default=True
    formulation : {"splitting", "bounding", "sparse-bounding", "dual"}, optional
        Fit through this Pyomo model. It is "dual" if only `solver` is given.
    solver : str or Solver, optional
        Solve that model with this backend, named as for `--solver`. It is "highs" if only `formulation`
        is given. With neither, the fit takes the built-in method, which is much faster.
    standard_errors : bool, default=False
        Also estimate standard errors and 95% intervals, which takes two more fits.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
    dropped_features_ : list
        The names, or without names the indices, of the columns that cannot be separated from the others in
        floating point. Each has the coefficient 0 and no standard error, and `fit` issues a RankWarning.
    intercept_ : float
    objective_ : float
        Σ w|r|, proved to be within 1e-9 of the least possible with the other columns, plus rounding.
    coef_stderr_, intercept_stderr_ : like `coef_` and `intercept_`
        Only with `standard_errors`. NaN, with a warning, where ties or too few rows make one meaningless.
    coef_interval_, intercept_interval_ : ndarray of shape (n_features, 2) and (2,)
        The ends of the 95% intervals, likewise.
    """

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        formulation: str | None = None,
        solver: str | Solver | None = None,
        standard_errors: bool = False,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.formulation = formulation
        self.solver = solver
        self.standard_errors = standard_errors

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X (array, DataFrame or sparse) and y. A row of weight zero is left out."""
        with open_fitter(validate_fit_arguments(self, X, y, sample_weight)) as fitter:
            fits = [fitter.fit(ABSOLUTE_LOSS, self.formulation, self.solver)]
            self._store_errors(fitter, fits, [0.5], is_multiple=False)
        return self._store_fits(fits)


class QuantileRegression(_ExactRegression):
    """Quantile regression: minimise Σ w[i] max(quantile * r[i], (quantile - 1) * r[i]).

    Parameters
    ----------
    quantile : float or sequence of floats, default=0.5
        Above 0 and below 1. With a sequence, each quantile gets a row of each attribute, and a column
        of `predict`.
    alpha : float, default=0
        Add alpha * Σw * Σ|coef| to the loss. This is the `alpha` of scikit-learn's `QuantileRegressor`.
    fit_intercept : bool, default=True
    standard_errors : bool, default=False
        As for `LADRegression`. Not with a penalty.

    The attributes are those of `LADRegression`, with the loss and its penalty as `objective_`.
    """

    def __init__(
        self,
        quantile: float | Sequence[float] = 0.5,
        *,
        alpha: float = 0.0,
        fit_intercept: bool = True,
        standard_errors: bool = False,
    ) -> None:
        self.quantile = quantile
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.standard_errors = standard_errors

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X (array, DataFrame or sparse) and y. A row of weight zero is left out."""
        losses, is_multiple = self._build_losses()
        if not (isinstance(self.alpha, Real) and 0 <= self.alpha < np.inf):
            raise InputError(f"alpha must be a number, 0 or more, not {self.alpha!r}.")
        if self.alpha and get_flag(self, "standard_errors"):
            raise InputError("A penalised fit has no standard errors. Leave out alpha or standard_errors.")
        data = validate_fit_arguments(self, X, y, sample_weight)
        transformed = add_l1_penalty(data, float(self.alpha)) if self.alpha else TransformedData(data)
        with open_fitter(transformed.data) as fitter:
            fits = [transformed.restore_fit(fit) for fit in fitter.fit_quantiles(losses)]
            self._store_errors(fitter, fits, [loss.level for loss in losses], is_multiple)
        return self._store_fits(fits, is_multiple)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² of the predictions; for several quantiles, its mean."""
        check_is_fitted(self)
        if self.coef_.ndim > 1:
            y = np.column_stack([y] * len(self.coef_))
        return super().score(X, y, sample_weight)

    def _build_losses(self) -> tuple[list[Pinball], bool]:
        """A loss for each quantile, and whether they came as a sequence."""
        if isinstance(self.quantile, str) or not np.iterable(self.quantile):
            return [Pinball.for_quantile(self.quantile)], False
        if not (losses := [Pinball.for_quantile(level) for level in self.quantile]):
            raise InputError("quantile is empty. Give at least one number above 0 and below 1.")
        return losses, True


class ChebyshevRegression(_ExactRegression):
    """Minimax regression: minimise max w[i] |y[i] - X[i]·coef - intercept|.

    The parameters and attributes are those of `LADRegression`, with max w|r| as `objective_`, and without
    standard errors.
    """

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        formulation: str | None = None,
        solver: str | Solver | None = None,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.formulation = formulation
        self.solver = solver

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X (array, DataFrame or sparse) and y. A weight multiplies its row's error."""
        data = validate_fit_arguments(self, X, y, sample_weight)
        transformed = TransformedData(data) if data.weights is None else move_weights_into_rows(data)
        with open_fitter(transformed.data) as fitter:
            fit = fitter.fit(Minimax(), self.formulation, self.solver)
            return self._store_fits([transformed.restore_fit(fit)])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # It follows the worst rows, at the expense of R².
        return tags
