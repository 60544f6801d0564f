"""`auto` chooses from the structure, says why, and gives the status and optimum of the model as written."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

import formulations
from formulations import Case, lad, synthetic
from formulations.core.program import LinearProgram
from formulations.core.verification import verify_solution
from formulations.errors import InputError
from formulations.rewrites.auto import linear, presolved, probe, structure
from formulations.rewrites.recipe import resolve_recipe
from formulations.solvers import Settings, Solution, Status
from formulations.solvers.dense import Dense
from tests.rewrites.programs import make_random_program

SIMPLEX, IPX = "highs:presolve_rule_off=9216", "highs-ipx:presolve_rule_off=9216"


@pytest.fixture(autouse=True)
def remove_size_threshold(monkeypatch, request):
    if "default_threshold" not in request.node.name:
        monkeypatch.setattr(linear, "MIN_NONZEROS", 0)


def solve_program(program, recipe="auto", **settings):
    return resolve_recipe(recipe).load(program, Settings(**settings))()


def make_program(cost, matrix, row_lower, row_upper=np.inf, col_lower=0.0, col_upper=np.inf):
    matrix = sparse.csc_array(matrix)
    rows = (np.zeros(matrix.shape[0]) + bound for bound in (row_lower, row_upper))
    columns = (np.zeros(len(cost)) + bound for bound in (col_lower, col_upper))
    return LinearProgram(np.array(cost, float), matrix, *rows, *columns, np.zeros(len(cost), bool))


def make_covering(row_count, column_count, nonzero_count):
    rng = np.random.default_rng(0)
    matrix = sparse.random_array(
        (row_count, column_count), density=nonzero_count / row_count / column_count, rng=rng
    )
    return make_program(rng.uniform(1, 2, column_count), matrix, 1.0 * (matrix.sum(axis=1) > 0))


def make_sparse_equations():
    program = make_covering(320, 640, 4000)
    rhs = program.matrix @ np.ones(640)
    return replace(program, row_lower=rhs, row_upper=rhs)


def make_network():
    rng = np.random.default_rng(0)
    nodes = sparse.eye_array(400, format="csc")
    tails = rng.integers(400, size=3000)
    matrix = nodes[:, tails] - nodes[:, (tails + rng.integers(1, 400, 3000)) % 400]
    supply = matrix @ rng.uniform(0, 1, 3000)
    return make_program(rng.uniform(1, 2, 3000), matrix, supply, supply, col_upper=2.0)


def make_mostly_slack():
    program = make_covering(1200, 400, 9000)
    rhs = np.where(np.arange(1200) < 20, 0.1, -1.0)
    rhs[(program.matrix != 0).sum(axis=1) < 6] = -1.0
    signs = np.random.default_rng(0).choice([-1, 1], program.size.nonzeros)
    program.matrix.data *= signs
    return replace(program, row_lower=rhs)


def make_cvar():
    returns = np.random.default_rng(0).normal(0.1, 1, (200, 10))
    matrix = np.block([[returns, np.ones((200, 1)), np.eye(200)], [np.ones(10), np.zeros(201)]])
    is_budget = np.arange(201) == 200
    cost, lower = np.r_[np.zeros(10), 1, np.full(200, 0.1)], np.r_[np.zeros(10), -np.inf, np.zeros(200)]
    return make_program(cost, matrix, 1.0 * is_budget, np.where(is_budget, 1, np.inf), lower)


def make_norm1_epigraph():
    """As a conic modelling library writes `norm1(r)` with `r == y - X @ b`: all variables are free."""
    data, identity, zeros = synthetic(m=100, n=5), np.eye(100), np.zeros((100, 5))
    matrix = np.block(
        [[data.X, identity, 0 * identity], [zeros, identity, -identity], [zeros, -identity, -identity]]
    )
    lower, upper = np.r_[data.y, np.full(200, -np.inf)], np.r_[data.y, np.zeros(200)]
    return make_program(np.r_[np.zeros(105), np.ones(100)], matrix, lower, upper, -np.inf)


def make_polytope():
    normals = np.random.default_rng(0).normal(size=(400, 5))
    return make_program(np.ones(5), normals, -1.0, col_lower=-np.inf, col_upper=np.inf)


def make_builtin(name):
    return lambda: Case.of(name, m=100, n=5).program


CHOICES = [
    (make_builtin("lad-splitting"), "dual+dense"),
    (make_builtin("lad-bounding"), "split+dual+dense"),
    (make_builtin("lad-sparse-bounding"), "substitute+split+dual+dense"),
    (make_builtin("lad-dual"), "dense"),
    (make_builtin("chebyshev-splitting"), "pair+dual+dense"),
    (make_builtin("chebyshev-bounding"), "dual+dense"),
    (make_builtin("chebyshev-sparse-bounding"), "substitute+dual+dense"),
    (make_builtin("chebyshev-dual"), "dense"),
    (make_norm1_epigraph, "substitute+split+dual+dense"),
    (make_cvar, f"dual+{SIMPLEX}"),
    (make_polytope, "lazy+highs:presolve=off"),
    (lambda: make_covering(60, 3000, 12000), "dual+lazy+highs:presolve=off"),
    (lambda: make_covering(100, 400, 2000), SIMPLEX),
    (lambda: make_covering(800, 200, 6000), IPX),
    (make_mostly_slack, SIMPLEX),
    (make_network, SIMPLEX),
    (make_sparse_equations, IPX),
]


@pytest.mark.parametrize(("make", "expected_recipe"), CHOICES)
def test_the_structure_decides_the_recipe_in_any_order(make, expected_recipe):
    program, rng = make(), np.random.default_rng(1)
    program = program.apply_permutation(
        rng.permutation(program.size.rows), rng.permutation(program.size.columns)
    )
    solution = solve_program(program)
    assert solution.recipe == expected_recipe
    assert solution.duals is not None
    objective = verify_solution(program, solution, 1e-6, 0.0).value
    for recipe in ("highs", solution.recipe):
        assert program.evaluate_objective(solve_program(program, recipe).x) == pytest.approx(objective)


@pytest.mark.parametrize("forced_method", [None, probe.IPX])
def test_random_programs_keep_their_status_and_optimum(monkeypatch, forced_method):
    monkeypatch.setattr(structure, "MIN_LAZY_RATIO", 2)
    if forced_method:
        monkeypatch.setattr(linear, "generate_routes", lambda program: ())
        monkeypatch.setattr(linear, "choose_method", lambda _: probe.Method(forced_method, ""))
    statuses = Counter()
    for seed in range(100):
        program = make_random_program(seed)
        solution, expected = solve_program(program), solve_program(program, "highs")
        assert solution.status == expected.status, seed
        statuses[solution.status] += 1
        if solution.status == Status.OPTIMAL:
            objective = verify_solution(program, solution, 1e-6, 0.0).value
            assert objective == pytest.approx(program.evaluate_objective(expected.x), abs=1e-5), seed
    assert set(statuses) == {"optimal", "infeasible", "unbounded"}


@pytest.mark.parametrize("failure", [Solution(Status.ERROR), Solution(Status.INFEASIBLE), None])
def test_a_failed_route_falls_back_to_highs(monkeypatch, failure):
    program = make_builtin("lad-dual")()
    suboptimal = Solution(Status.OPTIMAL, np.zeros(100), np.zeros(5))
    monkeypatch.setattr(Dense, "load", lambda *_: lambda: failure or suboptimal)
    solution = solve_program(program)
    assert solution.recipe == "highs"
    assert "first choice, dense, found no optimum" in solution.explanations[0](None)
    assert verify_solution(program, solution, 1e-6, 0.0).value > 0


@pytest.mark.parametrize("make", [make_network, make_sparse_equations, make_cvar, make_polytope])
def test_the_time_limit_covers_all_steps(make):
    assert solve_program(make(), time_limit=1e-6).status == Status.TIME_LIMIT


def test_an_interrupt_does_not_start_the_fall_back(monkeypatch):
    def raise_interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(presolved, "run_highs", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        solve_program(make_network())


def test_a_program_that_presolve_solves_has_duals():
    solution = solve_program(make_program([1, 2, 3], np.tril(np.ones((3, 3))), [1, 3, 6], [1, 3, 6]))
    assert (solution.recipe, solution.x.tolist(), solution.duals.tolist()) == (
        SIMPLEX,
        [1, 2, 3],
        [-1, -1, 3],
    )


def test_below_the_default_threshold_highs_runs_unchanged():
    solution = solve_program(make_builtin("lad-bounding")())
    assert solution.recipe == "highs"
    assert "1,200 nonzeros" in solution.explanations[0](None)


def test_solve_reports_the_recipe_that_ran():
    result = formulations.solve(lad.bounding(synthetic(m=100, n=5)), "split+auto")
    assert result.solver == "split+dual+dense"
    assert "5 dense rows" in result.explanation


def test_options_are_rejected():
    with pytest.raises(InputError, match="auto has none"):
        resolve_recipe("auto:presolve=off").describe(Settings())
