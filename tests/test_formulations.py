import numpy as np
import pyomo.environ as pyo
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from formulations import Case, Dataset, chebyshev, lad, synthetic
from formulations.recovery import extract_coefficients
from formulations.solvers import Settings
from formulations.solvers.highs import Highs
from tests.support import ROOT

SIZES = {
    "lad-splitting": lambda m, n: (m, n + 2 * m, m * n + 2 * m),
    "lad-bounding": lambda m, n: (2 * m, n + m, 2 * m * n + 2 * m),
    "lad-sparse-bounding": lambda m, n: (3 * m, n + 2 * m, m * n + 5 * m),
    "lad-dual": lambda m, n: (n, m, m * n),
    "chebyshev-splitting": lambda m, n: (2 * m, n + 2 * m + 1, m * n + 5 * m),
    "chebyshev-bounding": lambda m, n: (2 * m, n + 1, 2 * m * n + 2 * m),
    "chebyshev-sparse-bounding": lambda m, n: (3 * m, n + m + 1, m * n + 5 * m),
    "chebyshev-dual": lambda m, n: (n + 1, 2 * m, 2 * m * n + 2 * m),
}
PROBLEMS = {name: problem for problem in (lad.problem, chebyshev.problem) for name in problem.formulations}
every_formulation = pytest.mark.parametrize("name", SIZES)


def fit_model(name, data):
    case = Case(PROBLEMS[name], name, data)
    optimum = case.verify(Highs().load(case.program, Settings())())
    return optimum.value, extract_coefficients(case.model.model, data.n)


def load_stack_loss():
    table = np.loadtxt(ROOT / "data" / "stackloss.csv", delimiter=",", skiprows=1)
    return Dataset(np.column_stack([np.ones(21), table[:, 1:]]), table[:, 0])


@every_formulation
def test_sizes(name):
    assert Case(PROBLEMS[name], name, synthetic(37, 4)).program.size == SIZES[name](37, 4)


@every_formulation
def test_stack_loss(name):
    """The LAD coefficients are R's."""
    objective, beta = fit_model(name, load_stack_loss())
    if name.startswith("lad"):
        assert objective == pytest.approx(42.08115942, rel=1e-9)
        assert beta == pytest.approx([-39.68985507, 0.83188406, 0.57391304, -0.06086957], abs=1e-7)
    else:
        assert objective == pytest.approx(4.743620607, rel=1e-9)


@pytest.mark.parametrize("name", chebyshev.problem.formulations)
@pytest.mark.parametrize("k", [2, 5, 8])
def test_the_minimax_polynomial_of_a_power_has_the_known_error(name, k):
    x = np.cos(np.arange(k + 1) * np.pi / k)
    assert fit_model(name, Dataset(np.vander(x, k), x**k))[0] == pytest.approx(2.0 ** (1 - k), rel=1e-7)


@every_formulation
def test_a_model_is_ordinary_pyomo(name):
    data = load_stack_loss()
    model = PROBLEMS[name].formulations[name](data)
    for suffix in ("lp", "mps", "nl"):
        model.write(f"model.{suffix}")
    pyo.SolverFactory("highs").solve(model)
    objective, beta = fit_model(name, data)
    assert pyo.value(model.loss) == pytest.approx(objective)
    assert extract_coefficients(model, data.n) == pytest.approx(beta)


@every_formulation
@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
def test_zeros_are_not_counted(name, kind):
    full = synthetic(12, 4)
    X = full.X.copy()
    X[3], X[:, 1], X[7, 2] = 0, 0, 0
    copies = 2 if name in ("lad-bounding", "chebyshev-bounding", "chebyshev-dual") else 1
    program = Case(PROBLEMS[name], name, Dataset(kind(X), full.y)).program
    assert program.size.nonzeros == SIZES[name](12, 4)[2] - copies * np.count_nonzero(X == 0)
    without_column = Dataset(np.delete(X, 1, axis=1), full.y)
    assert fit_model(name, Dataset(kind(X), full.y))[0] == pytest.approx(fit_model(name, without_column)[0])


@every_formulation
@pytest.mark.parametrize("scale", [1e-4, 1, 1e6])
def test_an_exact_fit_passes_verification(name, scale):
    data = synthetic(30, 4)
    objective, beta = fit_model(name, Dataset(data.X, scale * data.X @ data.beta))
    assert abs(objective) <= 1e-9 * scale
    assert beta == pytest.approx(scale * data.beta)


@every_formulation
def test_all_zeros(name):
    assert fit_model(name, Dataset(np.zeros((3, 2)), np.zeros(3)))[0] == 0


@given(
    m=st.integers(1, 40),
    n=st.integers(1, 8),
    seed=st.integers(0, 999),
    noise=st.sampled_from(["normal", "laplace", "cauchy", "uniform"]),
    density=st.sampled_from([0.1, 0.5, 1.0]),
    outliers=st.sampled_from([0.0, 0.3]),
    correlation=st.sampled_from([0.0, 0.95]),
)
def test_the_formulations_of_a_problem_agree(**options):
    data = synthetic(**options)
    for problem in (lad.problem, chebyshev.problem):
        first, *others = (fit_model(name, data)[0] for name in problem.formulations)
        assert others == pytest.approx([first] * 3, rel=1e-7, abs=1e-8)
