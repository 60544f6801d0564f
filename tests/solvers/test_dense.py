"""The kernel as a benchmark solver."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from formulations import Case, Dataset, InputError, chebyshev, lad, synthetic
from formulations.core.verification import verify_solution
from formulations.rewrites.recipe import resolve_recipe
from formulations.solvers import LinearProgram, Settings, Status, UnsupportedError
from formulations.solvers.dense.box_program import BoxProgram
from formulations.solvers.dense.crossover import run_dual_simplex
from tests.regression.random_problems import compute_optimal_loss

PROBLEMS = {"lad": lad.problem, "chebyshev": chebyshev.problem}


SOLVERS = {name: resolve_recipe(name) for name in ("dense", "highs")}


def solve(program, solver="dense"):
    return SOLVERS[solver].load(program, Settings())()


def make_box_program(seed):
    """Small integers, so that ties, dependent rows, fixed variables and contradictions are common."""
    rng = np.random.default_rng(seed)
    rows, columns = rng.integers(1, 6), rng.integers(1, 40)
    matrix = rng.integers(-2, 3, (rows, columns)) * (rng.random((rows, columns)) < rng.choice([0.08, 1]))
    matrix = np.vstack([matrix, matrix[: rng.integers(2)]]).astype(float)
    lower = rng.integers(-3, 3, columns).astype(float)
    upper = lower + rng.integers(0, 4, columns)
    rhs = matrix @ np.round(rng.uniform(lower, upper)) + rng.choice([0, 0, 0, 3]) * rng.integers(
        -3, 4, len(matrix)
    )
    cost, integer = rng.integers(-3, 4, columns).astype(float), np.zeros(columns, dtype=bool)
    return LinearProgram(
        cost, sparse.csc_array(matrix), rhs, rhs, lower, upper, integer, 7.0, rng.random() < 0.5
    )


@pytest.mark.parametrize("loss", PROBLEMS)
@pytest.mark.parametrize("options", [{}, {"density": 0.05}, {"noise": "cauchy"}, {"m": 5}])
@pytest.mark.parametrize(("x_scale", "y_scale"), [(1, 1), (1e8, 1e-9)])
def test_the_duals_are_solved_and_their_dual_values_verify(loss, options, x_scale, y_scale):
    data = synthetic(**{"m": 300, "n": 8} | options)
    X = np.column_stack([data.X, data.X[:, 0]])
    case = Case(PROBLEMS[loss], f"{loss}-dual", Dataset(X * x_scale, data.y * y_scale))
    solution = case.load("dense")()
    expected = compute_optimal_loss(X, data.y, loss, intercept=False)
    assert case.verify(solution).value / y_scale == pytest.approx(expected, rel=1e-9, abs=1e-12)
    assert solution.iterations < 50


@pytest.mark.parametrize("loss", PROBLEMS)
@pytest.mark.parametrize("name", ["splitting", "bounding", "sparse-bounding"])
def test_the_primal_forms_are_unsupported(loss, name):
    with pytest.raises(UnsupportedError, match="few rows and bounded columns"):
        Case(PROBLEMS[loss], f"{loss}-{name}", synthetic(20, 2)).load("dense")


def test_integer_and_unlimited_variables_are_unsupported():
    program = Case(lad.problem, "lad-dual", synthetic(20, 2)).program
    with pytest.raises(UnsupportedError, match="integer"):
        solve(replace(program, integer=~program.integer))
    with pytest.raises(UnsupportedError, match="no bound or single row limits"):
        solve(replace(program, col_upper=np.full(20, np.inf)))


def test_options_are_rejected():
    with pytest.raises(InputError, match="no options"):
        resolve_recipe("dense:tolerance=1").describe(Settings())


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 2**32))
def test_random_boxed_programs_agree_with_highs(seed):
    program = make_box_program(seed)
    actual, expected = solve(program), solve(program, "highs")
    assert actual.status == expected.status
    if expected.status == Status.OPTIMAL:
        assert verify_solution(program, actual, 1e-9, 0).value == pytest.approx(
            program.evaluate_objective(expected.x)
        )


@pytest.mark.parametrize("rounded", [False, True])
def test_the_simplex_method_finishes_from_any_basis(rounded):
    data = synthetic(400, 6)
    X, y = (np.round(2 * values) if rounded else values for values in (data.X, data.y))
    program = BoxProgram(X, y, np.zeros(6), -np.ones(400), np.ones(400))
    vertex = run_dual_simplex(program, np.arange(6), np.zeros(400))
    optimum = compute_optimal_loss(X, y, "lad", intercept=False)
    assert vertex.pivots > 0
    assert vertex.x @ X == pytest.approx(0, abs=1e-10)
    assert [vertex.x @ y, np.abs(program.price_columns(vertex.dual)).sum()] == pytest.approx(
        [optimum, optimum]
    )


def test_inequalities_give_the_status_and_optimum_of_highs():
    statuses = set()
    for seed in range(60):
        program, rng = make_box_program(seed), np.random.default_rng(seed)
        below, above = rng.choice([0, 0, 2, np.inf], (2, program.size.rows))
        program = replace(program, row_lower=program.row_lower - below, row_upper=program.row_upper + above)
        solution, expected = solve(program), solve(program, "highs")
        statuses.add(solution.status)
        assert solution.status == expected.status, seed
        if solution.status == Status.OPTIMAL:
            objective = verify_solution(program, solution, 1e-6, 0.0).value
            assert objective == pytest.approx(program.evaluate_objective(expected.x), abs=1e-6), seed
    assert statuses == {"optimal", "infeasible"}


def test_the_time_limit_stops_the_iterations():
    program = Case(lad.problem, "lad-dual", synthetic(200, 5)).program
    assert SOLVERS["dense"].load(program, Settings(time_limit=1e-6))().status == Status.TIME_LIMIT
