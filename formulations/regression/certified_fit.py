"""From arrays to a certified fit. Nothing here imports scikit-learn, and only `formulation` needs Pyomo."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np

from formulations.core.program import Indices, Vector
from formulations.errors import InputError, VerificationError
from formulations.regression.certificate import GAP_TOLERANCE, compute_duality_gap, get_residual_rounding
from formulations.regression.losses import Loss, Pinball
from formulations.regression.lp_solvers import FALLBACK_RECIPES, solve_with_highs, solve_with_model
from formulations.regression.sampling import CandidateFit, get_quantile, sample_values
from formulations.regression.sifting.minimax import solve_minimax
from formulations.regression.sifting.quantile import QuantileSifting
from formulations.regression.spans import WideSpan, build_span, should_prefer_highs
from formulations.solvers.dense.box_program import NumericalError
from formulations.solvers.dense.matrices import (
    Matrix,
    clip,
    get_residuals,
    limit_blas_threads,
    round_scale,
    take_columns,
)
from formulations.solvers.dense.span import MAX_COLUMNS, RANK_TOLERANCE
from formulations.solvers.protocol import Solver

MAX_ATTEMPTS = 3  # Each retry fits the previous residuals, which recovers digits lost to cancellation.
MAX_SCALED_TARGET = 1e100  # Clipping y here does not move a quantile fit, and keeps y² finite.
CANCELLATION_RATIO = 1e-3  # A loss below this fraction of y's has lost digits that refinement recovers.
REFINEMENT_GAP_CANCELLED = 1e-7  # The relative gap from which refining such a fit is worth its time.
REFINEMENT_GAP = 1e-5  # The same for any other fit.
EXACT_FIT_RATIO = 1e-12  # A loss below this fraction of y's is mostly the rounding error of y.
TARGET_ROUNDING = 1e-14  # A gap below this fraction of y's loss is that error, which no fit removes.
PREFIX_SEARCH_ROUNDING = 1e-6  # From this relative rounding error, fewer columns can give a lower loss.
MAX_PREFIXES = 32  # The number of column prefixes that are then fitted, which bounds the time.
MAX_NAMES = 10  # Column names in one note.
MIN_THREADED_FLOPS = 2**15  # BLAS starts no threads for a Gram matrix of fewer multiplications.

type Minimizer = Callable[[Any], CandidateFit]  # Takes a loss.
type FitMethod = Callable[[Any, Vector, Vector | None], Minimizer]  # Takes a span, a target and row weights.


def _make_method(solve: Callable[..., CandidateFit], **options: Any) -> FitMethod:
    """Wrap `solve(span, y, loss, **options)` as a FitMethod that keeps no state between losses."""
    return lambda span, y, weights: partial(solve, span, y, **options)


SIFTING_METHODS: dict[str, FitMethod] = {"lad": QuantileSifting, "chebyshev": _make_method(solve_minimax)}


@dataclass(frozen=True, eq=False)
class RegressionData:
    """The input of a fit. X is a float64 array or CSR array."""

    X: Matrix
    y: Vector
    intercept: bool = True
    weights: Vector | None = None
    """Of the rows, for a pinball loss."""
    precision: Vector | float = RANK_TOLERANCE
    """For each column, the relative distance from the span of others below which it is dependent."""
    wide: bool = False
    """Whether to solve with HiGHS whatever the shape of the sparse X."""


@dataclass(frozen=True, eq=False)
class Fit:
    """Coefficients, and their loss."""

    coefficients: Vector
    intercept: float
    objective: float
    dropped_columns: Indices
    """Columns of X that were left out: their coefficient is 0, and the certificate does not cover them."""

    @property
    def parameters(self) -> Vector:
        """The intercept, then the coefficients."""
        return np.append(self.intercept, self.coefficients)

    def describe_dropped(self, names: Sequence[str]) -> list[str]:
        """A note that names the dropped columns, if there are any. `names` has an entry for each column."""
        if not len(self.dropped_columns):
            return []
        return [
            f"Dropped {join_names([names[j] for j in self.dropped_columns])} (coefficient 0): not separable "
            "from the other columns in floating point. The fit is optimal only for the remaining columns."
        ]


def join_names(names: Sequence[str]) -> str:
    """The first MAX_NAMES of `names`, and the number of the others."""
    suffix = f" and {len(names) - MAX_NAMES:,} more" if len(names) > MAX_NAMES else ""
    return ", ".join(names[:MAX_NAMES]) + suffix


@contextmanager
def open_fitter(data: RegressionData) -> Iterator[Fitter]:
    """Yield a Fitter with BLAS on one thread, and turn a NumericalError into a VerificationError."""
    m, n = data.X.shape
    # Threads gain little on products this small or this memory-bound, and would change the last digits.
    thread_limit = limit_blas_threads(1) if m * (n + 1) ** 2 > MIN_THREADED_FLOPS else nullcontext()
    try:
        with thread_limit, np.errstate(all="ignore"):
            yield Fitter(data)
    except NumericalError as error:
        advice = "Check whether the range of magnitudes in X and y exceeds that of float64."
        raise VerificationError(f"No fit could be proved optimal: {error}. {advice}") from error


class Fitter:
    """Minimises losses on one data set: tries each method in turn, and certifies its fit on all rows."""

    def __init__(self, data: RegressionData) -> None:
        self._unit = 1.0
        if data.weights is not None:
            self._unit, used = float(round_scale(data.weights.max())), data.weights > 0
            X, y = (data.X, data.y) if used.all() else (data.X[used], data.y[used])
            data = replace(data, X=X, y=y, weights=data.weights[used] / self._unit)
        self.data = data
        X, intercept = data.X, data.intercept
        self.span = WideSpan(X, intercept) if data.wide else build_span(X, intercept, data.precision)
        self._quantile_method: tuple[Minimizer, float, float] | None = None

    def fit(self, loss: Loss, formulation: str | None = None, solver: str | Solver | None = None) -> Fit:
        """Minimise loss(y - X coefficients - intercept), through a formulation or solver if one is named."""
        loss, methods = loss.with_weights(self.data.weights), self._get_methods(loss, formulation, solver)
        fit, gap = self._run_methods(loss, methods)
        if self.span.has_remainders and gap > GAP_TOLERANCE * fit.objective:
            fit = self._reduce_rounding(loss, methods, fit, gap)
        return replace(fit, objective=fit.objective * self._unit)

    def select_columns(self, indices: Indices) -> Fitter:
        """A Fitter for the columns `indices` of X."""
        X, precision = self.data.X, self.data.precision
        precision = np.broadcast_to(precision, X.shape[1])[indices]
        return Fitter(replace(self.data, X=take_columns(X, indices), precision=precision))

    def fit_quantiles(self, losses: Sequence[Pinball]) -> list[Fit]:
        """A fit for each of `losses`. They are solved in ascending order, for warm starts."""
        fits = {loss: self.fit(loss) for loss in sorted(losses, key=lambda loss: loss.level)}
        return [fits[loss] for loss in losses]

    def fit_least_squares(self, loss: Loss) -> Fit:
        """The unweighted least-squares fit to compare with, and its value of `loss`."""
        span, y = self.span, self.data.y
        assert not isinstance(span, WideSpan)
        weights = span.fit_least_squares(y)
        weights += span.fit_least_squares(span.get_residuals(y, weights))  # The normal equations lose digits.
        return self._evaluate_fit(loss, span.get_coefficients(weights))[0]

    def _get_methods(self, loss: Loss, formulation: str | None, solver: Any) -> list[FitMethod]:
        """The methods to try, in order."""
        if formulation is None and solver is None:
            fallbacks = [_make_method(solve_with_highs, highs=highs) for highs in FALLBACK_RECIPES]
            if isinstance(self.span, WideSpan):
                return fallbacks
            first = should_prefer_highs(self.data.X, self.span)
            return [*fallbacks[:first], SIFTING_METHODS[loss.problem], *fallbacks[first:]]
        if isinstance(self.span, WideSpan):
            raise InputError(
                f"formulation= and solver= take up to {MAX_COLUMNS:,} sparse columns. Omit them."
            )
        return [_make_method(solve_with_model, formulation=formulation or "dual", solver=solver or "highs")]

    def _run_methods(
        self, loss: Loss, methods: list[FitMethod], start: Fit | None = None
    ) -> tuple[Fit, float]:
        """The first fit that can be certified, and its duality gap."""
        for method in methods[:-1]:
            with suppress(NumericalError):
                return self._solve_and_certify(loss, method, start)
        return self._solve_and_certify(loss, methods[-1], start)

    def _reduce_rounding(self, loss: Loss, methods: list[FitMethod], fit: Fit, gap: float) -> Fit:
        """Improve a fit to ill-conditioned columns, whose `gap` is accepted only as rounding error."""
        dispersion = loss.compute_loss(self.data.y - self.data.y.mean())
        if fit.objective < EXACT_FIT_RATIO * dispersion or gap < TARGET_ROUNDING * dispersion:
            return fit
        if self._estimate_rounding(loss, fit) > PREFIX_SEARCH_ROUNDING * fit.objective:
            return min(self._fit_prefixes(loss, methods), key=attrgetter("objective"), default=fit)
        return self._refine_fit(loss, methods, fit, gap)

    def _refine_fit(self, loss: Loss, methods: list[FitMethod], fit: Fit, gap: float) -> Fit:
        """One step of iterative refinement, if `gap` is large enough: fit the residuals of `fit`."""
        dispersion = loss.compute_loss(self.data.y - self.data.y.mean())
        is_cancelled = fit.objective < CANCELLATION_RATIO * dispersion
        if gap > (REFINEMENT_GAP_CANCELLED if is_cancelled else REFINEMENT_GAP) * fit.objective:
            with suppress(NumericalError):
                return min(fit, self._run_methods(loss, methods, fit)[0], key=attrgetter("objective"))
        return fit

    def _fit_prefixes(self, loss: Loss, methods: list[FitMethod]) -> Iterator[Fit]:
        """Yield a fit to the independent columns, then to all but the last of them, and so on.

        Nearly dependent columns need coefficients so large that rounding can cost more than a column gains.
        The best of these fits is no worse than the fit without the last column, which is among them.
        """
        columns, min_loss = np.arange(self.data.X.shape[1]), np.inf
        kept = np.delete(columns, self.span.dropped_columns)
        for count in range(len(kept), max(len(kept) - MAX_PREFIXES, 0), -1):
            try:
                prefix = self.select_columns(kept[:count])
                fit = prefix._refine_fit(loss, methods, *prefix._run_methods(loss, methods))
            except NumericalError:
                continue
            coefficients = np.zeros(len(columns))
            coefficients[kept[:count]] = fit.coefficients
            dropped = np.setdiff1d(columns, np.delete(kept[:count], fit.dropped_columns))
            yield replace(fit, coefficients=coefficients, dropped_columns=dropped)
            min_loss, rounding = min(min_loss, fit.objective), prefix._estimate_rounding(loss, fit)
            if rounding <= PREFIX_SEARCH_ROUNDING * fit.objective or fit.objective - rounding > min_loss:
                return  # No shorter prefix has a lower loss.

    def _solve_and_certify(self, loss: Loss, method: FitMethod, start: Fit | None) -> tuple[Fit, float]:
        span, X, y = self.span, self.data.X, self.data.y
        coefficients, residuals = np.zeros(span.intercept + X.shape[1]), y
        if not span.rank:
            return self._evaluate_fit(loss, coefficients)[0], 0.0
        if start is not None:
            coefficients = np.append([start.intercept] * span.intercept, start.coefficients)
            residuals = get_residuals(X, y, start.coefficients, start.intercept)
        for _ in range(MAX_ATTEMPTS):
            solve, center, unit = self._prepare_method(loss, method, residuals)
            weights, d = solve(loss)
            coefficients = coefficients + span.get_coefficients(weights) * unit
            coefficients[0] += center
            fit, residuals = self._evaluate_fit(loss, coefficients)
            if not np.isfinite(fit.objective):
                raise NumericalError("the coefficients or their loss overflowed")
            d = loss.project_multipliers(d)
            gap = compute_duality_gap(fit.objective, residuals, d, span.get_projection_norm(d))
            excess = gap - GAP_TOLERANCE * fit.objective
            if excess <= 0 or excess <= self._estimate_rounding(loss, fit):
                return fit, gap
        raise NumericalError(f"the duality gap stayed at {gap / fit.objective:.1e} of the loss")

    def _estimate_rounding(self, loss: Loss, fit: Fit) -> float:
        """The duality gap that the rounding error of the residuals of `fit` can explain."""
        errors = get_residual_rounding(self.data.X, self.data.y, fit.coefficients, fit.intercept)
        return loss.compute_loss(errors) + loss.compute_loss(-errors)

    def _prepare_method(self, loss: Loss, method: FitMethod, y: Vector) -> tuple[Minimizer, float, float]:
        """Bind `method` to (y - center) / unit, whose scale is about 1. Return it, center and unit."""
        is_shared = y is self.data.y and method is SIFTING_METHODS["lad"]  # By all quantiles.
        if is_shared and self._quantile_method:
            return self._quantile_method
        center = get_quantile(sample_values(y), 0.5) if self.span.intercept else 0.0
        y = y - center
        unit = round_scale(loss.estimate_scale(y))
        y *= 1 / unit
        minimize = method(self.span, clip(y, -MAX_SCALED_TARGET, MAX_SCALED_TARGET), self.data.weights)
        if is_shared:
            self._quantile_method = minimize, center, unit
        return minimize, center, unit

    def _evaluate_fit(self, loss: Loss, coefficients: Vector) -> tuple[Fit, Vector]:
        """The fit and its residuals, from the caller's own data. An intercept comes first."""
        X, y = self.data.X, self.data.y
        slopes = coefficients[-X.shape[1] :] + 0.0  # No negative zeros.
        offset = float(coefficients[: -X.shape[1]].sum())
        residuals = get_residuals(X, y, slopes, offset)
        return Fit(slopes, offset, loss.compute_loss(residuals), self.span.dropped_columns), residuals
