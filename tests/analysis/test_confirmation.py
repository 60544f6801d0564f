import numpy as np
import pytest

from formulations import Problem, chebyshev, lad, synthetic
from formulations.analysis.confirmation import confirm_optimum, solve_untimed
from formulations.analysis.context import ModelContext, TimeBudget
from formulations.frontends.pyomo.compiler import compile_model
from formulations.reports.sentences import diagnoses
from formulations.results.findings import OptimumFinding
from formulations.runner.processes.model_process import ModelCache
from formulations.solvers import Status
from tests.analysis.studies import (
    CONFIG,
    JOB,
    load_example,
    make_array_model,
    make_cut_off_solution,
    run_post_analysis,
    solve_to_context,
)


@pytest.fixture
def region():
    return load_example("facility_location").instance(0, customers=8, sites=4)


@pytest.mark.parametrize("problem", [lad.problem, chebyshev.problem], ids=["lad", "chebyshev"])
def test_each_untimed_method_reaches_the_optimum(problem, monkeypatch):
    monkeypatch.setattr("formulations.rewrites.auto.linear.MIN_NONZEROS", 0)
    data = synthetic(m=80, n=4)
    for name, formulation in problem.formulations.items():
        context = solve_to_context(name, formulation(data))
        finding = solve_untimed(context, TimeBudget(CONFIG)).finding
        assert (finding.status, finding.objective) == (
            Status.OPTIMAL,
            pytest.approx(context.program.evaluate_objective(context.x)),
        )


def test_one_competitor_confirms_the_winner(region):
    facility = load_example("facility_location")
    models = {"winner": facility.aggregated(region), "large": facility.disaggregated(region)}
    models["small"] = facility.aggregated(region)
    results = run_post_analysis(
        models, stopped={"large": make_cut_off_solution(), "small": make_cut_off_solution()}
    )
    assert results.agreement[JOB].agrees == {"winner": True, "large": None, "small": True}
    assert results.ok


def test_nothing_is_solved_where_two_formulations_finished(region):
    facility = load_example("facility_location")
    results = run_post_analysis(
        {name: facility.aggregated(region) for name in "abc"}, stopped={"c": make_cut_off_solution()}
    )
    assert not any(isinstance(finding, OptimumFinding) for finding in results.findings)


def test_a_wrong_winner_disagrees_with_the_formulations_that_it_cut_off(region):
    facility = load_example("facility_location")
    models = {
        "wrong": facility.assignment(region),
        "a": facility.aggregated(region),
        "b": facility.disaggregated(region),
    }
    results = run_post_analysis(models, stopped={"a": make_cut_off_solution(), "b": make_cut_off_solution()})
    assert results.agreement[JOB].agrees == {"wrong": False, "a": True, "b": True}
    assert "forbids: it breaks only_if_open[" in diagnoses.build_alerts(results)[0]


@pytest.mark.parametrize("sign", [1, -1], ids=["max", "min"])
@pytest.mark.parametrize(("capacity", "best"), [(7, 10), (8, 12)])
def test_a_formulation_that_allows_the_winners_solution_is_searched_for_a_better_one(sign, capacity, best):
    def make_knapsack(capacity):
        return make_array_model(
            sign * np.array([4, 6, 6]),
            [[3, 4, 4]],
            -np.inf,
            capacity,
            0,
            1,
            True,
            offset=100.0,
            maximize=sign > 0,
        )

    found = confirm_optimum(
        solve_to_context("a", make_knapsack(7)),
        ModelContext(JOB, "b", make_knapsack(capacity)),
        TimeBudget(CONFIG),
    ).finding
    assert (found.status, found.objective) == (Status.OPTIMAL, pytest.approx(100 + sign * best))
    assert found.bound == pytest.approx(found.objective, rel=2e-4)


def test_an_empty_budget_confirms_nothing(region):
    facility = load_example("facility_location")
    competitor = ModelContext(JOB, "b", compile_model(facility.aggregated(region)))
    assert (
        confirm_optimum(
            solve_to_context("a", facility.aggregated(region)), competitor, TimeBudget(CONFIG, 0.0)
        )
        is None
    )


def test_when_all_hit_the_limit_the_best_solution_is_tried_in_the_others(region):
    facility = load_example("facility_location")
    best = solve_to_context("a", facility.aggregated(region))
    value = best.program.evaluate_objective(best.x)

    def analyze_with(other, bound):
        stopped = {
            "a": make_cut_off_solution(best.x, bound=value - 50),
            "b": make_cut_off_solution(bound=bound),
        }
        return run_post_analysis({"a": facility.aggregated(region), "b": other}, stopped=stopped)

    same = analyze_with(facility.disaggregated(region), value - 20).agreement[JOB]
    assert (same.agrees["b"], same.low, same.high) == (None, value - 20, pytest.approx(value))
    closed = facility.disaggregated(region)
    for site in closed.sites:
        closed.only_if_open[site, 0] = closed.share[site, 0] <= 0.5 * closed.open[site]
    results = analyze_with(closed, value - 20)
    assert results.ok
    assert diagnoses.build_remarks(results)[0].endswith(
        ",0] by 0.5. Whether their optima differ is not known."
    )
    cheap = facility.disaggregated(region)
    cheap.cost.expr -= 100
    assert (
        "the constant adds 0 in a and -100 in b"
        in diagnoses.build_alerts(analyze_with(cheap, value - 120))[0]
    )


def test_no_refutation_search_runs_for_an_optimum_that_is_already_known(region, monkeypatch):
    searches = []
    monkeypatch.setattr(
        "formulations.analysis.reference_solver.find_better_solution", lambda *args: searches.append(args)
    )
    facility = load_example("facility_location")
    problem = Problem("p", instance=facility.instance)
    for factory in (facility.aggregated, facility.disaggregated, facility.assignment):
        problem.formulation(factory)
    models, counts = ModelCache(problem, region, CONFIG), []
    for name in problem.formulations:
        assert models.verify_claim(
            name, TimeBudget(CONFIG).solve_program(models.build_model(name).program)
        ).verified
        counts.append(len(searches))
    assert counts == [1, 1, 2]
