from dataclasses import replace
from itertools import combinations

import numpy as np
import pyomo.environ as pyo
import pytest

from formulations.analysis.verifier import SolutionVerifier
from formulations.frontends.pyomo.compiler import compile_model
from formulations.solvers import Settings, Solution, Status
from formulations.solvers.protocol import load_program
from tests.support import require_solver

# Shortest first is optimal: 3 + 6 + 11 + 17 + 25.
DURATIONS, BEST = [8, 6, 5, 3, 3], 62


def build_schedule(big_m):
    model, pairs = pyo.ConcreteModel(), list(combinations(range(5), 2))
    model.start = pyo.Var(range(5), domain=pyo.NonNegativeReals)
    model.first = pyo.Var(pairs, domain=pyo.Binary)
    ends = [model.start[job] + duration for job, duration in enumerate(DURATIONS)]
    model.before = pyo.Constraint(
        pairs, rule=lambda m, i, j: ends[i] <= m.start[j] + big_m * (1 - m.first[i, j])
    )
    model.after = pyo.Constraint(pairs, rule=lambda m, i, j: ends[j] <= m.start[i] + big_m * m.first[i, j])
    model.waiting = pyo.Objective(expr=sum(ends))
    return model


def make_verifier(model, check=None, **options):
    return SolutionVerifier(compile_model(model), check, 1e-6, 1e-4, **options)


def solve_model(verifier, solver="highs"):
    return load_program(require_solver(solver), verifier.model.program, Settings())()


def make_schedule_solution(verifier, order):
    """A feasible schedule, claimed to be optimal."""
    model, time = verifier.model.model, 0
    for job in order:
        model.start[job].value, time = time, time + DURATIONS[job]
    for i, j in model.first:
        model.first[i, j].value = int(order.index(i) < order.index(j))
    x = np.array([variable.value for variable in verifier.model.variables], dtype=float)
    return Solution(Status.OPTIMAL, x, bound=verifier.model.program.evaluate_objective(x), seconds=60)


def test_an_m_that_is_too_large_is_named():
    verifier = make_verifier(build_schedule(1e8))
    x = np.where(verifier.model.program.integer, 1 - 1e-7, 0)  # every job starts at once
    for bound in (25, None):
        result = verifier.verify_claim(Solution(Status.OPTIMAL, x, bound=bound))
        assert not result.verified
        assert "before[0,1] is violated by 8 once first[0,1] is rounded" in result.message
        assert "M of 1e+08 is too large for the solver's tolerance" in result.message
    stopped = verifier.verify_claim(Solution(Status.TIME_LIMIT, x, bound=25))
    assert (stopped.verified, stopped.objective) == (True, 8 + 14 + 19 + 22 + 25)


@pytest.mark.parametrize("solver", ["highs", "cbc", "glpk"])
@pytest.mark.parametrize("big_m", [25, 1e6, 1e9])
def test_whatever_is_verified_is_the_optimum(solver, big_m):
    verifier = make_verifier(build_schedule(big_m))
    result = verifier.verify_claim(solve_model(verifier, solver))
    assert result.verified or (big_m > 25 and " M " in result.message)
    assert result.objective == pytest.approx(BEST) or not result.verified


def test_a_marginal_solution_is_repaired_and_the_check_gets_the_repaired_point():
    seen = []
    verifier = make_verifier(build_schedule(1e4), lambda model: seen.append(model.start[2].value))
    optimal = make_schedule_solution(verifier, [4, 3, 2, 1, 0])
    x = optimal.x - 1e-3 * (optimal.x == 6) + 1e-7 * verifier.model.program.integer * (optimal.x == 0)
    assert verifier.verify_claim(replace(optimal, x=x)).objective == pytest.approx(BEST)
    assert seen == [pytest.approx(6, abs=1e-9)]


def test_a_large_violation_is_not_repaired():
    verifier = make_verifier(build_schedule(25))
    optimal = make_schedule_solution(verifier, [4, 3, 2, 1, 0])
    message = verifier.verify_claim(replace(optimal, x=optimal.x - (optimal.x == 6))).message
    assert message == "Constraint after[2,3] is violated by 1."


def test_a_false_optimum_is_refuted_by_one_search(searches):
    verifier = make_verifier(build_schedule(1e3), time_limit=30)
    for order in ([0, 1, 2, 3, 4], [4, 3, 2, 0, 1]):
        result = verifier.verify_claim(make_schedule_solution(verifier, order))
        assert not result.verified
        assert "a verified solution reaches 62" in result.message
    assert verifier.verify_claim(make_schedule_solution(verifier, [4, 3, 2, 1, 0])).verified
    assert "a verified solution" in verifier.verify_claim(Solution(Status.INFEASIBLE)).message
    assert [call[-1].seconds for call in searches] == [pytest.approx(30, abs=1)]


def test_no_search_runs_without_refute_or_for_an_incumbent(searches):
    verifier = make_verifier(build_schedule(1e3))
    suboptimal = make_schedule_solution(verifier, [0, 1, 2, 3, 4])
    assert replace(verifier, refute=False).verify_claim(suboptimal).verified
    assert verifier.verify_claim(replace(suboptimal, status=Status.ITERATION_LIMIT, bound=25)).verified
    assert not searches


def test_a_false_optimum_is_refuted_however_small_the_costs_and_in_either_sense():
    model = build_schedule(1e3)
    model.waiting.expr, model.waiting.sense = -1e-12 * model.waiting.expr, pyo.maximize
    verifier = make_verifier(model)
    assert (
        "reaches -6.2e-11" in verifier.verify_claim(make_schedule_solution(verifier, [4, 3, 2, 0, 1])).message
    )


@pytest.mark.parametrize("solver", ["cbc", "cplex", "gurobi", "scip"])
def test_pyomos_default_piecewise_form(solver):
    model = pyo.ConcreteModel()
    model.x, model.cost = pyo.Var(bounds=(0, 4)), pyo.Var()
    model.curve = pyo.Piecewise(
        model.cost, model.x, pw_pts=[0, 1, 2, 3, 4], f_rule=[0, 6, 4, 7, 1], pw_constr_type="EQ"
    )
    model.window = pyo.Constraint(expr=(0.75, model.x, 3.25))
    model.least = pyo.Objective(expr=model.cost)
    verifier = make_verifier(model)
    result = verifier.verify_claim(solve_model(verifier, solver))
    assert (result.verified, result.objective) == (True, pytest.approx(4))
    fresh = make_verifier(model)
    model.window.set_value((0.75, model.x, 1))
    local = replace(solve_model(make_verifier(model), solver), seconds=60)
    assert "called 4.5 optimal, but a verified solution reaches 4." in fresh.verify_claim(local).message


def test_a_solver_without_a_bound():
    require_solver("cbc")
    verifier = make_verifier(build_schedule(25))
    result = verifier.verify_claim(solve_model(verifier, "appsi_cbc"))
    assert (result.verified, result.objective, result.bound) == (True, pytest.approx(BEST), None)


@pytest.mark.parametrize(
    ("returned", "verified"),
    [
        (np.True_, True),
        (np.False_, False),
        (np.array([True, False]), False),
        (np.float32(62), True),
        ([], False),
    ],
)
def test_what_a_check_may_return(returned, verified):
    verifier = make_verifier(build_schedule(25), lambda _: returned, refute=False)
    assert verifier.verify_claim(make_schedule_solution(verifier, [4, 3, 2, 1, 0])).verified == verified


def make_storage_verifier(gigabytes_a_unit):
    model = pyo.ConcreteModel()
    model.units = pyo.Var(bounds=(0, 1e16))
    model.enough = pyo.Constraint(expr=gigabytes_a_unit * model.units >= 2)
    model.least = pyo.Objective(expr=model.units)
    return make_verifier(model)


def test_a_reference_solver_that_drops_a_coefficient_proves_nothing():
    assert (
        "a verified solution" in make_storage_verifier(1e-9).verify_claim(Solution(Status.INFEASIBLE)).message
    )
    verifier = make_storage_verifier(1e-13)
    assert "did not confirm" in verifier.verify_claim(Solution(Status.INFEASIBLE)).message
    assert verifier.relaxation is None
    assert verifier.verify_claim(Solution(Status.OPTIMAL, [2e13], [1e13])).verified


def test_a_marginal_lp_solution_is_decided_by_solving_again():
    model = pyo.ConcreteModel()
    model.x, model.y = pyo.Var(bounds=(0, None)), pyo.Var(bounds=(0, None))
    model.enough = pyo.Constraint(expr=model.x + model.y >= 1)
    model.cost = pyo.Objective(expr=1e-3 * model.x + 2e-3 * model.y)
    verifier = make_verifier(model)
    assert verifier.verify_solution(Solution(Status.OPTIMAL, [1, 0], [1e-3 + 1e-7])).duals == pytest.approx(
        [1e-3]
    )
    model.cost.expr *= 1e-4
    assert not make_verifier(model).verify_claim(Solution(Status.OPTIMAL, [0, 1], [2e-7])).verified
