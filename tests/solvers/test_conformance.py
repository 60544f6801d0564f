"""One battery for every general backend. The small optima are worked out by hand."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csc_array

from formulations import Case, Dataset, InputError, benchmark, lad, synthetic
from formulations.core.verification import verify_solution
from formulations.rewrites.recipe import resolve_recipe
from formulations.solvers import LinearProgram, Settings, Solution, Sos, Status, UnsupportedError
from formulations.solvers.highs import METHODS
from formulations.solvers.progress import attach_progress
from formulations.solvers.protocol import load_program
from formulations.solvers.registry import BRIDGED_SOLVERS
from tests.support import require_solver

INF = np.inf
NAMES = [*METHODS, "clarabel", *BRIDGED_SOLVERS]
WITHOUT_INTEGERS = ("clarabel", "highs-primal")


@pytest.fixture(params=NAMES)
def solver(request):
    return require_solver(request.param)


@pytest.fixture(params=[name for name in (*NAMES, "cp-sat") if name not in WITHOUT_INTEGERS])
def mip_solver(request):
    return require_solver(request.param)


def make_program(cost, rows, bounds, integer=False, **rest):
    """Each row is (lower, coefficients, upper)."""
    lower, matrix, upper = (np.array([row[part] for row in rows], dtype=float) for part in range(3))
    col_lower, col_upper = np.array(bounds, dtype=float).T
    matrix = csc_array(matrix.reshape(len(rows), len(cost)))
    is_integer = np.broadcast_to(integer, len(cost)).copy()
    return LinearProgram(
        np.array(cost, dtype=float), matrix, lower, upper, col_lower, col_upper, is_integer, **rest
    )


# Each with its solution, objective and duals.
LPS = {
    "minimise": (
        make_program([2, 3], [(4, [1, 1], INF), (-INF, [1, -1], 2)], [(0, INF)] * 2),
        ([3, 1], 9, [2.5, -0.5]),
    ),
    "maximise with an offset": (
        make_program(
            [3, 2], [(-INF, [1, 1], 4), (-2, [-1, 1], INF)], [(0, INF)] * 2, offset=-100.5, maximize=True
        ),
        ([3, 1], -89.5, [2.5, -0.5]),
    ),
    "ranged rows at either end": (
        make_program([1, -2], [(1, [1, 1], 5), (2, [0, 1], 3)], [(-INF, INF)] * 2, offset=7),
        ([-2, 3], -1, [1, -3]),
    ),
    "free and fixed variables": (
        make_program(
            [1, 1, 5], [(-3, [1, 0, 1], -3), (-INF, [1, -1, 0], 1)], [(-INF, INF), (-INF, 4), (2, 2)]
        ),
        ([-5, -6, 2], -1, [2, -1]),
    ),
    "a column in no row": (
        make_program([1, -1, 0], [(2, [1, 0, 0], INF)], [(0, INF), (-1, 6), (3, 3)]),
        ([2, 6, 3], -4, [1]),
    ),
    "no rows": (make_program([1, -1], [], [(1, 2), (1, 2)]), ([1, 2], -1, [])),
}


@pytest.mark.parametrize("name", LPS)
def test_linear_programs(solver, name):
    lp, (x, objective, duals) = LPS[name]
    solution = solver.load(lp, Settings())()
    assert solution.status == Status.OPTIMAL
    assert solution.x == pytest.approx(x, abs=1e-6)
    assert verify_solution(lp, solution, 1e-6, 0).value == pytest.approx(objective, abs=1e-6)
    if solver.name == "scip":
        assert solution.duals is None
    elif duals:
        assert solution.duals == pytest.approx(duals, abs=1e-6)


@pytest.mark.parametrize("maximize", [False, True])
@pytest.mark.parametrize("integer", [False, True])
def test_infeasible_and_unbounded(solver, maximize, integer):
    sign = -1 if maximize else 1
    options = {"maximize": maximize, "integer": integer and solver.name not in WITHOUT_INTEGERS}
    crossing = [(3, [1, 1], INF), (-INF, [1, 1], 2)]
    cases = [
        (make_program([sign, sign], crossing, [(0, INF)] * 2, **options), Status.INFEASIBLE),
        (make_program([sign, -sign], crossing, [(-INF, INF)] * 2, **options), Status.INFEASIBLE),
        (make_program([-sign, 0], [(-INF, [1, -1], 1)], [(0, INF)] * 2, **options), Status.UNBOUNDED),
    ]
    assert [solver.load(lp, Settings())().status for lp, _ in cases] == [status for _, status in cases]


@pytest.mark.parametrize(
    ("rows", "bounds"),
    [
        ([(5, [1, 1], 4)], [(0, 9)] * 2),
        ([(1, [1, 1], 9)], [(0, 9), (3, 2)]),
        ([(1, [0, 0], 2)], [(0, 9)] * 2),
    ],
    ids=["row", "column", "empty row"],
)
def test_crossed_bounds_are_infeasible(solver, rows, bounds):
    assert solver.load(make_program([1, 1], rows, bounds), Settings())().status == Status.INFEASIBLE


def test_bounds_crossed_by_rounding_are_an_equality(solver):
    lp = make_program([1, 1], [(0.1 + 0.2, [1, 0], 0.3)], [(0, 9), (0.1 + 0.2, 0.3)])
    assert solver.load(lp, Settings())().x == pytest.approx([0.3, 0.3], abs=1e-6)


def test_a_solution_has_full_precision(solver):
    """With an intercept of 10,000, a fit that is rounded to 8 digits fails verification."""
    data = synthetic(60, 4)
    case = Case(lad.problem, "lad-splitting", Dataset(np.column_stack([np.ones(60), data.X]), data.y + 1e4))
    assert case.verify(case.load(solver)()).value == pytest.approx(46.00493218)


def make_knapsack(items, rows=1, offset=0.0):
    rng = np.random.default_rng(items)
    weights = rng.integers(20, 100, (rows, items))
    limits = [(-INF, row, row.sum() // 2 + 0.5) for row in weights]
    values = weights.mean(axis=0) + rng.uniform(0, 20, items)
    return make_program(values, limits, [(0, 1)] * items, integer=True, maximize=True, offset=offset)


def test_an_integer_optimum_matches_enumeration(mip_solver):
    mip = make_knapsack(12, offset=50)
    choices = np.array(list(itertools.product([0, 1], repeat=12)))
    best = max(map(mip.evaluate_objective, choices[choices @ mip.matrix.toarray()[0] <= mip.row_upper[0]]))
    solution = mip_solver.load(mip, Settings(mip_gap=0))()
    assert verify_solution(mip, solution, 1e-6, 0).value == pytest.approx(best)
    assert solution.bound == pytest.approx(best)


def test_an_integer_variable_with_fractional_bounds(mip_solver):
    mip = make_program([-1, 1, 0], [(-INF, [1, 1, 0], 9)], [(0.5, 3.5)] * 3, integer=True)
    assert verify_solution(mip, mip_solver.load(mip, Settings())(), 1e-6, 1e-4).value == pytest.approx(-2)


@pytest.mark.parametrize("offset", [0, -3000, -6000])
def test_the_gap_is_relative_to_the_objective_with_its_offset(mip_solver, offset):
    mip = make_knapsack(100, rows=10, offset=offset)
    gap = 0.02 * 3600 / abs(3600 + offset)
    solution = mip_solver.load(mip, Settings(mip_gap=gap, time_limit=30))()
    objective = mip.evaluate_objective(solution.x)
    assert solution.status == Status.OPTIMAL
    assert 0 < solution.bound - objective <= gap * abs(objective)


@pytest.mark.parametrize("name", ["highs", "cp-sat", *BRIDGED_SOLVERS])
def test_a_time_limit_keeps_the_best_solution_and_bound(name):
    mip = make_knapsack(190, rows=30)
    solution = require_solver(name).load(mip, Settings(mip_gap=0, time_limit=1))()
    assert solution.status == Status.TIME_LIMIT
    assert verify_solution(mip, solution, 1e-6, 0).value < solution.bound < mip.cost.sum()


@pytest.mark.parametrize("name", ["highs", "cp-sat", *BRIDGED_SOLVERS])
def test_a_time_limit_without_an_incumbent_returns_no_solution(name):
    """A market split problem: feasible, but out of reach."""
    rng = np.random.default_rng(0)
    shares = rng.integers(0, 100, (7, 60))
    rows = [(side, row, side) for side, row in zip(shares @ rng.integers(0, 2, 60), shares, strict=True)]
    mip = make_program(np.ones(60), rows, [(0, 1)] * 60, integer=True)
    solution = require_solver(name).load(mip, Settings(time_limit=0.1))()
    assert (solution.status, solution.x) == (Status.TIME_LIMIT, None)


@pytest.mark.parametrize(
    "spec",
    [
        *("highs:simplex_iteration_limit=3", "highs-ipx:ipm_iteration_limit=2", "clarabel:max_iter=2"),
        *("cbc:maxIterations=20", "gurobi:IterationLimit=20", "cplex:simplex_limits_iterations=10"),
        *("gurobi:WorkLimit=0", "gurobi:Cutoff=-1e6"),
    ],
)
def test_an_iteration_limit_is_a_result(spec):
    solution = require_solver(spec).load(
        Case(lad.problem, "lad-splitting", synthetic(100, 5)).program, Settings()
    )()
    assert (solution.status, solution.x) == (Status.ITERATION_LIMIT, None)


@pytest.mark.parametrize(
    "spec",
    [
        *("highs:mip_max_improving_sols=1", "cbc:maxSolutions=1", "gurobi:SolutionLimit=1"),
        *("cplex:mip_limits_solutions=1", "scip:limits/solutions=2", "cbc:maxNodes=1"),
        *("gurobi:WorkLimit=0.001", "gurobi:NodeLimit=1", "gurobi:BestObjStop=1", "gurobi:BestBdStop=-1e6"),
        *(
            "cplex:mip_limits_lowerobjstop=-1",
            "scip:limits/primal=-1",
            "cp-sat:stop_after_first_solution=true",
        ),
    ],
)
def test_a_limit_on_the_search_keeps_the_incumbent(spec):
    mip = make_knapsack(100, rows=10)
    solution = require_solver(spec).load(mip, Settings())()
    assert solution.status == Status.ITERATION_LIMIT
    verify_solution(mip, solution, 1e-6, 0)


@pytest.mark.parametrize("name", ["highs", "cbc", "gurobi", "scip"])
def test_progress_is_in_the_objective_sense_of_the_model(name):
    mip = make_knapsack(20, rows=3, offset=1000)
    relaxation = mip.evaluate_objective(require_solver("highs").load(mip.relax_integrality(), Settings())().x)
    solution = require_solver(name).load(mip, Settings(mip_gap=0))()
    best = mip.evaluate_objective(solution.x)
    seconds, incumbents, bounds = zip(*solution.progress, strict=True)
    incumbents = [value for value in incumbents if value is not None]
    assert list(seconds) == sorted(seconds)
    assert incumbents == sorted(incumbents)
    assert (incumbents[-1], bounds[-1]) == pytest.approx((best, best))
    assert min(value for value in bounds if value is not None) >= best - 1e-3
    assert best - 1e-3 <= solution.root_bound < relaxation


def test_downsampled_progress_keeps_its_first_and_best_incumbent():
    samples = [(k / 100, k < 7, INF if k < 333 else 1e6 - min(k, 12_345), k) for k in range(1, 20_000)]
    solution = attach_progress(
        Solution(Status.TIME_LIMIT, bound=2e4, nodes=99, seconds=201), samples, 987_655
    )
    assert (solution.root_bound, len(solution.progress) <= 200) == (6, True)
    assert {3.33, 123.45, 201} <= {point.seconds for point in solution.progress}


@pytest.mark.parametrize("name", ["highs", "cbc", "cp-sat", "cplex", "gurobi", "scip"])
def test_the_seed_reaches_the_solver(name):
    solver = require_solver(name)
    assert solver.describe(Settings(seed=2**30)) != solver.describe(Settings(seed=0))


def test_glpks_interior_point_method():
    solver = require_solver("glpk:interior=true")
    lp, (x, _, duals) = LPS["maximise with an offset"]
    solution = solver.load(lp, Settings())()
    assert (solution.x, solution.duals) == (pytest.approx(x), pytest.approx(duals))
    crossing = make_program([1, 1], [(3, [1, 1], INF), (-INF, [1, 1], 2)], [(0, INF)] * 2)
    assert solver.load(crossing, Settings())().status == Status.INFEASIBLE
    with pytest.raises(UnsupportedError, match="integer"):
        load_program(solver, make_knapsack(5), Settings())


def test_highs_counts_the_iterations_of_crossover():
    """Every point of the face is optimal, so the interior one is far from a vertex."""
    lp = make_program(np.ones(30), [(7.5, np.ones(30), INF), (-INF, np.arange(30), 200)], [(0, 1)] * 30)
    on, off = (
        require_solver(f"highs-ipx:presolve=off,run_crossover={switch}").load(lp, Settings())().iterations
        for switch in ("on", "off")
    )
    assert on > off


@pytest.mark.parametrize("integer", [False, [False, True]])
def test_highs_gives_no_result_about_a_model_that_it_changed(integer):
    def solve_program(coefficient, upper_bound):
        lp = make_program(
            [1, 1],
            [(2, [coefficient, 1], INF)],
            [(0, upper_bound), (0, 0 if upper_bound > 9 else 9)],
            integer,
        )
        return lp.evaluate_objective(require_solver("highs").load(lp, Settings())().x)

    assert solve_program(1e-9, 1e12) == pytest.approx(2e9)
    assert solve_program(1e-17, 9) == 2
    with pytest.raises(UnsupportedError, match=r"drops coefficients .* 1.0e-13"):
        solve_program(1e-13, 1e15)


@pytest.mark.parametrize(("name", "small"), [("scip", 1e-9), ("gurobi", 1e-14)])
def test_a_bridged_solver_rejects_coefficients_that_it_would_drop(name, small):
    with pytest.raises(UnsupportedError, match="drops coefficients"):
        require_solver(name).load(make_program([1], [(2, [small], INF)], [(0, 1e16)]), Settings())()


def test_small_costs_are_not_ignored():
    mip = make_knapsack(25, rows=3)
    small = replace(mip, cost=1e-6 * mip.cost)
    best, found = (
        require_solver("highs").load(mip, Settings())(),
        require_solver("cbc").load(small, Settings())(),
    )
    assert mip.evaluate_objective(found.x) == pytest.approx(mip.evaluate_objective(best.x), rel=1e-4)


@pytest.mark.parametrize("integer", [False, [True, False, False, False]])
@pytest.mark.parametrize(("level", "best"), [(1, [0, 0, 2, 0]), (2, [0, 0, 2, 1])])
def test_special_ordered_sets(solver, level, best, integer):
    """In the order 0, 1, 3, 2, the two best columns are no neighbours."""
    sos = (Sos(level, (0, 1, 3, 2), (1.0, 2.0, 3.0, 4.0)),)
    mip = make_program([4, 1, 5, 3], [(-INF, [1] * 4, 3)], [(0, 2)] * 4, integer, maximize=True, sos=sos)
    if solver.name not in ("cbc", "cplex", "gurobi", "scip"):
        with pytest.raises(UnsupportedError, match="takes no SOS"):
            load_program(solver, mip, Settings())
        return
    solution = load_program(solver, mip, Settings())()
    assert (solution.status, solution.x) == (Status.OPTIMAL, pytest.approx(best))
    assert verify_solution(mip, solution, 1e-6, 1e-4).value == pytest.approx(solution.bound)


@pytest.mark.parametrize("name", WITHOUT_INTEGERS)
def test_integers_are_refused_rather_than_relaxed(name):
    with pytest.raises(UnsupportedError, match="integer"):
        load_program(require_solver(name), make_knapsack(5), Settings())


@pytest.mark.parametrize(
    "spec",
    [
        *("highs:presolv=off", "highs:presolve=perhaps", "highs:solver=best", "highs:threads=1.5"),
        *("clarabel:max_itr=3", "clarabel:max_iter=many", "clarabel:direct_solve_method=guess"),
        *("glpk:nonsense=1", "glpk:mipgap=wide", "cbc:nonsense=1", "cbc:presolve=perhaps", "cbc:maxNodes=-7"),
        *("cbc:presolve=true", "cbc:maxNodes=true"),
        *("scip:nonsense=1", "scip:limits/gap=-1", "gurobi:Nonsense=1", "gurobi:Method=99"),
        *(
            "cp-sat:nonsense=1",
            "cp-sat:num_workers=many",
            "cp-sat:search_branching=best",
            "cp-sat:num_workers=-1",
        ),
        *("cplex:nonsense=1", "cplex:lpmethod=99"),
    ],
)
def test_a_rejected_option_is_an_error(spec):
    require_solver(spec.partition(":")[0])
    with pytest.raises(InputError, match=r"(?i)option|rejects|fails"):
        resolve_recipe(spec).describe(Settings())


@pytest.mark.parametrize(
    "spec",
    [
        *("highs:presolve=off", "clarabel:equilibrate_enable=false", "glpk:dual=true", "cbc:presolve=off"),
        *("scip:presolving/maxrounds=0", "gurobi:Method=2", "cplex:lpmethod=1", "cplex_direct"),
    ],
)
def test_an_accepted_option_is_recorded_and_solves(spec):
    solver = require_solver(spec)
    assert solver.options.items() <= solver.describe(Settings()).items()
    lp, (x, _, _) = LPS["minimise"]
    assert solver.load(lp, Settings())().x == pytest.approx(x, abs=1e-6)


@pytest.mark.parametrize("name", ["gurobi", "cplex"])
def test_a_licence_cap_is_unsupported(name):
    """This expects the free licences of the pip packages."""
    case = Case(lad.problem, "lad-dual", synthetic(2500, 1))
    with pytest.raises(UnsupportedError, match=r"(?i)licen|limit"):
        case.load(require_solver(name))()


def test_the_eight_formulations_agree(solver):
    results = benchmark(m=300, n=10, repeats=1, solvers=solver.name)
    trials = results.trials
    lacks_duals = trials.formulation.str.endswith("dual") & (solver.name == "scip")
    assert results.ok
    assert set(trials.status[lacks_duals]) <= {"unsupported"}
    assert list(trials.verified) == list(~lacks_duals)
    for problem, optimum in (("lad", 230.8993815), ("chebyshev", 2.113417842)):
        objectives = trials.objective[trials.verified & (trials.problem == problem)]
        assert objectives.to_numpy() == pytest.approx(optimum, rel=1e-7)
