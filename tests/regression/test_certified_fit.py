"""The certificate, the fallback to HiGHS, and fits through the Pyomo formulations."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pytest
from scipy import sparse

from formulations import FormulationsError, InputError, LADRegression, synthetic
from formulations.core.solution import Solution, Status
from formulations.errors import VerificationError
from formulations.regression import certified_fit, lp_solvers
from formulations.regression.sampling import CandidateFit
from formulations.solvers.dense.box_program import NumericalError
from formulations.solvers.dense.crossover import run_crossover
from formulations.solvers.highs import Highs
from tests.regression.random_problems import compute_optimal_loss, make_estimator

DATA = synthetic(80, 3)
UNITS = np.array([1e-12, 1, 1e20])
each_loss = pytest.mark.parametrize("loss", ["lad", 0.9, "chebyshev"])


def raise_numerical_error(span, y, loss):
    raise NumericalError("injected failure")


def return_non_orthogonal_multipliers(span, y, loss):
    """No gap, but the multipliers are not orthogonal to the columns."""
    weights = span.fit_least_squares(y)
    residuals = span.get_residuals(y, weights)
    if hasattr(loss, "slopes"):
        return CandidateFit(weights, loss.get_subgradient(residuals))
    return CandidateFit(weights, np.sign(residuals) * (np.abs(residuals) == np.abs(residuals).max()))


def return_out_of_bounds_multipliers(span, y, loss):
    """Orthogonal, but outside what the loss allows."""
    weights = span.fit_least_squares(y)
    return CandidateFit(weights, 1e6 * span.get_residuals(y, weights))


def return_perturbed_optimum(span, y, loss, solve=certified_fit.SIFTING_METHODS):
    weights, multipliers = solve[loss.problem](span, y, None)(loss)
    return CandidateFit(weights + 1e-5, multipliers)


def return_nan(span, y, loss):
    return CandidateFit(np.full(span.rank, np.nan), np.zeros(len(y)))


@pytest.fixture(
    params=[
        raise_numerical_error,
        return_non_orthogonal_multipliers,
        return_out_of_bounds_multipliers,
        return_perturbed_optimum,
        return_nan,
    ]
)
def _broken_kernel(request, monkeypatch):
    def create_kernel(span, y, weights):
        return partial(request.param, span, y)

    monkeypatch.setattr(
        certified_fit, "SIFTING_METHODS", dict.fromkeys(certified_fit.SIFTING_METHODS, create_kernel)
    )


@each_loss
@pytest.mark.usefixtures("_broken_kernel")
def test_highs_is_the_fallback_for_a_failing_kernel(loss):
    fitted = make_estimator(loss).fit(DATA.X * UNITS, DATA.y * 1e-9)
    assert fitted.objective_ * 1e9 == pytest.approx(compute_optimal_loss(DATA.X, DATA.y, loss), rel=1e-9)


@each_loss
@pytest.mark.usefixtures("_broken_kernel")
def test_an_uncertified_fit_is_an_error(loss, monkeypatch):
    monkeypatch.setattr(certified_fit, "FALLBACK_RECIPES", ())
    with pytest.raises(VerificationError, match="No fit could be proved optimal"):
        make_estimator(loss).fit(DATA.X, DATA.y)


def test_overflowing_coefficients_are_an_error():
    with pytest.raises(VerificationError, match="overflowed"):
        LADRegression().fit(DATA.X * 1e-300, DATA.y * 1e300)


@each_loss
def test_a_very_wide_sparse_x_goes_to_highs(loss):
    timestamps = np.arange(80.0)
    X = sparse.hstack(
        [DATA.X * UNITS, (timestamps + 1.7e9)[:, None], sparse.coo_array((80, 50_000))], format="csr"
    )
    expected = compute_optimal_loss(np.column_stack([DATA.X, timestamps]), DATA.y, loss)
    assert make_estimator(loss).fit(X, DATA.y).objective_ == pytest.approx(expected, rel=1e-8)


@dataclass
class RecordingSolver:
    """HiGHS, noting the size of each program that it is given."""

    name: str = "recording"
    sizes: list = field(default_factory=list)

    def describe(self, settings):
        return {}

    def load(self, program, settings):
        self.sizes.append(program.size[:2])
        return Highs().load(program, settings)


@pytest.mark.parametrize(
    ("loss", "formulation", "size"),
    [
        ("lad", "splitting", (80, 164)),
        ("lad", "lad-bounding", (160, 84)),
        ("lad", "sparse_bounding", (240, 164)),
        ("lad", None, (4, 80)),
        ("chebyshev", "splitting", (160, 165)),
        ("chebyshev", "bounding", (160, 5)),
        ("chebyshev", "chebyshev-sparse-bounding", (240, 85)),
        ("chebyshev", "dual", (5, 160)),
    ],
)
@pytest.mark.parametrize("scale", [1e-9, 1e20])
def test_each_formulation_reaches_the_solver_and_survives_bad_scaling(loss, formulation, size, scale):
    solver = RecordingSolver()
    fitted = make_estimator(loss, formulation=formulation, solver=solver).fit(DATA.X * UNITS, DATA.y * scale)
    assert solver.sizes == [size]
    assert fitted.coef_ * UNITS / scale == pytest.approx(
        make_estimator(loss).fit(DATA.X, DATA.y).coef_, rel=1e-9
    )


@pytest.mark.parametrize("solver", ["highs-ipx:run_crossover=off", "highs-primal", "dense"])
@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
def test_any_solver_gives_the_weighted_vertex(solver, layout):
    weights = np.arange(80) % 5
    expected = LADRegression().fit(DATA.X, DATA.y, weights)
    fitted = LADRegression(solver=solver).fit(layout(DATA.X), DATA.y, weights)
    assert [fitted.objective_, *fitted.coef_] == pytest.approx(
        [expected.objective_, *expected.coef_], rel=1e-11
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"formulation": "boundng"}, 'Did you mean "lad-bounding"'),
        ({"formulation": "chebyshev-dual"}, "Unknown formulation"),
        ({"solver": "higs"}, 'Did you mean "highs"'),
        ({"fit_intercept": "no"}, "True or False"),
    ],
)
def test_wrong_parameters_are_named(options, message):
    with pytest.raises(InputError, match=message):
        LADRegression(**options).fit(DATA.X, DATA.y)


def test_a_named_solver_has_no_fallback():
    class TimeLimitSolver(RecordingSolver):
        def load(self, program, settings):
            return lambda: Solution(Status.TIME_LIMIT)

    with pytest.raises(FormulationsError, match='"recording" ended with status time_limit'):
        LADRegression(solver=TimeLimitSolver()).fit(DATA.X, DATA.y)


@pytest.mark.parametrize("loss", ["lad", "chebyshev"])
def test_a_dual_model_needs_no_dual_values(loss, monkeypatch):
    class SolverWithoutDuals(RecordingSolver):
        def load(self, program, settings):
            return lambda: replace(Highs().load(program, settings)(), duals=None)

    vertices = []
    monkeypatch.setattr(
        lp_solvers, "run_crossover", lambda *given: vertices.append(run_crossover(*given)) or vertices[-1]
    )
    fitted = make_estimator(loss, solver=SolverWithoutDuals()).fit(DATA.X, DATA.y)
    assert fitted.objective_ == pytest.approx(compute_optimal_loss(DATA.X, DATA.y, loss), rel=1e-9)
    assert [vertex.pivots for vertex in vertices] == [0]  # The answer is the solver's, not the crossover's.
