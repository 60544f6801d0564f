"""Mistakes planted in the examples, each of which the report must name."""

import re
from functools import partial

import numpy as np
import pyomo.environ as pyo
import pytest
from hypothesis import given
from hypothesis import strategies as st

from formulations.analysis.context import TimeBudget
from formulations.analysis.mismatch import transfer_solution
from formulations.reports.sentences import diagnoses
from tests.analysis.studies import (
    CONFIG,
    JOB,
    load_example,
    make_array_model,
    run_post_analysis,
    solve_to_context,
)


def get_alert(results):
    (sentence,) = diagnoses.build_alerts(results)
    assert not results.ok
    return sentence


@pytest.fixture
def region():
    return load_example("facility_location").instance(0, customers=8, sites=4)


@pytest.fixture
def distance():
    return load_example("tsp").instance(1, cities=7)


@pytest.fixture
def shop():
    return load_example("job_shop").instance(0, jobs=3, machines=2)


def build_depot(capacity=True, price=2.0, sense=pyo.minimize, name="ship"):
    """Twelve tonnes are due. Lyon is cheaper but holds three, so the optimum is 3 + 9 * 2 = 21."""
    model = pyo.ConcreteModel()
    model.add_component(name, ship := pyo.Var(["Lyon", "Nice"], bounds=(0, 20)))
    model.demand = pyo.Constraint(expr=ship["Lyon"] + ship["Nice"] >= 12)
    if capacity:
        model.capacity = pyo.Constraint(["Lyon"], rule=lambda _, city: ship[city] <= 3)
    model.cost = pyo.Objective(expr=ship["Lyon"] + price * ship["Nice"], sense=sense)
    return model


@pytest.mark.parametrize("clear_cache", [False, True], ids=["fresh", "resumed"])
def test_the_whole_sentence(clear_cache):
    assert get_alert(
        run_post_analysis(
            {"right": build_depot(), "loose": build_depot(capacity=False)}, clear_cache=clear_cache
        )
    ) == (
        "The formulations of p disagree on m=1: 21 from right; 12 from loose. None is ranked there. "
        "loose reaches 12 with a solution that right forbids: it breaks capacity[Lyon] by 9."
    )


def test_objectives_that_differ_are_shown_by_term():
    assert get_alert(run_post_analysis({"right": build_depot(), "dear": build_depot(price=3.0)})).endswith(
        "right reaches 21 with a solution that dear allows but values at 30, so the objectives differ: "
        "ship[Nice] adds 18 in right and 27 in dear."
    )


def test_a_constant_in_the_objective():
    other = build_depot()
    other.cost.expr += 5
    assert "the constant adds 0 in right and 5 in other" in get_alert(
        run_post_analysis({"right": build_depot(), "other": other})
    )


def test_a_bound_and_a_domain():
    tight, integral = build_depot(), build_depot()
    tight.ship["Lyon"].setub(1)
    assert "breaks the upper bound of ship[Lyon] by 2." in get_alert(
        run_post_analysis({"a": build_depot(), "b": tight})
    )
    fractional = build_depot()
    integral.ship.domain = pyo.Integers
    for model in (fractional, integral):
        model.capacity["Lyon"] = model.ship["Lyon"] <= 2.5
    assert "the integrality of ship[Lyon] by 0.5" in get_alert(
        run_post_analysis({"a": fractional, "b": integral})
    )


def test_formulations_that_cannot_be_compared_say_why():
    unrelated = run_post_analysis({"a": build_depot(), "b": build_depot(capacity=False, name="send")})
    assert get_alert(unrelated).endswith(
        "b and a share no variable by name, so their solutions cannot be compared."
    )
    assert "one minimises and one maximises" in get_alert(
        run_post_analysis({"a": build_depot(), "b": build_depot(sense=pyo.maximize)})
    )


def test_a_dropped_constraint_in_the_facility_example(region):
    facility = load_example("facility_location")
    models = {"aggregated": facility.aggregated(region), "disaggregated": facility.disaggregated(region)}
    models["wrong"] = facility.aggregated(region)
    models["wrong"].only_if_open[2].deactivate()
    results = run_post_analysis(models)
    assert "wrong is the outlier, and is not ranked there." in get_alert(results)
    assert re.search(r"that aggregated forbids: it breaks only_if_open\[2\] by \d\.$", get_alert(results))
    assert results.agreement[JOB].agrees == {"aggregated": True, "disaggregated": True, "wrong": False}
    assert {cell.name for cell in results.cells if cell.verdict} == {"aggregated", "disaggregated"}


@pytest.mark.parametrize("checked", [False, True], ids=["by agreement", "by the problem's check"])
@pytest.mark.parametrize("factor", [0.5, 1.01])
def test_a_wrong_cost_in_the_facility_example(region, factor, checked):
    facility = load_example("facility_location")
    right, wrong = facility.disaggregated(region), facility.aggregated(region)
    best = solve_to_context("right", right)
    site = next(i for i in range(4) if best.x[best.model.names.columns.index(f"open[{i}]")] > 0.5)
    cost = region.opening[site]
    wrong.cost.expr += (factor - 1) * cost * wrong.open[site]
    results = run_post_analysis(
        {"right": right, "wrong": wrong}, partial(facility.true_cost, region) if checked else None
    )
    terms = [f"{cost:.6g} in right", f"{factor * cost:.6g} in wrong"]
    assert (
        f"the objectives differ: open[{site}] adds {' and '.join(terms[:: 1 if factor > 1 else -1])}."
        in get_alert(results)
    )


def test_a_big_m_that_is_too_small_in_the_facility_example(region):
    facility = load_example("facility_location")
    wrong = facility.aggregated(region)
    for i in wrong.sites:
        wrong.only_if_open[i] = sum(wrong.share[i, :]) <= 3 * wrong.open[i]
    sentence = get_alert(run_post_analysis({"right": facility.disaggregated(region), "wrong": wrong}))
    assert re.search(
        r"right reaches \S+ with a solution that wrong forbids: it breaks only_if_open\[\d\] by", sentence
    )


def test_a_big_m_that_is_too_small_in_the_tsp_example(distance):
    """The two share only the arcs, and no numbering of the stops is left for any tour."""
    tsp = load_example("tsp")
    wrong = tsp.single_commodity(distance)
    for i, j in wrong.arcs:
        wrong.only_if_travelled[i, j] = wrong.parcels[i, j] <= 5 * wrong.travel[i, j]
    results = run_post_analysis({"mtz": tsp.mtz(distance), "wrong": wrong})
    assert re.search(
        r"infeasible from wrong.* it breaks only_if_travelled\[0,\d\] by 1\.$", get_alert(results)
    )
    assert diagnoses.build_remarks(results)[0].startswith("wrong is infeasible:")


def test_a_dropped_constraint_that_the_check_of_the_tsp_example_rejects(distance):
    tsp = load_example("tsp")
    models = {"mtz": tsp.mtz(distance), "wrong": tsp.assignment(distance)}
    results = run_post_analysis(models, partial(tsp.tour_length, distance))
    assert re.match(
        r"wrong reaches \S+ with a solution that mtz forbids: it breaks rises\[", get_alert(results)
    )


def test_a_variable_that_was_left_out_of_the_tsp_example(distance):
    tsp = load_example("tsp")
    best, wrong = solve_to_context("mtz", tsp.mtz(distance)), tsp.mtz(distance)
    i, j = next(
        arc
        for arc in wrong.arcs
        if best.x[best.model.names.columns.index(f"travel[{arc[0]},{arc[1]}]")] > 0.5
    )
    wrong.travel[i, j].fix(0)
    wrong.travel[j, i].fix(0)
    sentence = get_alert(run_post_analysis({"mtz": tsp.mtz(distance), "wrong": wrong}))
    assert sentence.endswith(f"It uses travel[{i},{j}], which wrong lacks.")


def test_an_index_that_is_off_by_one_in_the_job_shop_example(shop):
    job_shop = load_example("job_shop")
    wrong = job_shop.big_m(shop)
    for j in wrong.jobs:  # the last machine but one
        m = shop.route[j, -2]
        wrong.finished[j] = wrong.start[j, m] + shop.duration[j, m] <= wrong.makespan
    results = run_post_analysis(
        {"hull": job_shop.hull(shop), "wrong": wrong}, partial(job_shop.true_makespan, shop)
    )
    assert re.match(
        r"wrong reaches \d+ with a solution that hull forbids: it breaks finished\[", get_alert(results)
    )


def test_an_index_that_is_off_by_one_in_the_piecewise_example():
    piecewise = load_example("piecewise")
    network = piecewise.instance(0, plants=2, markets=3, segments=2)
    wrong = piecewise.incremental(network)
    for j in wrong.markets:
        wrong.received[j] = sum(wrong.ship[:, j]) == network.demand[j - 1]
    sentence = get_alert(run_post_analysis({"right": piecewise.logarithmic(network), "wrong": wrong}))
    assert re.search(r"forbids: it breaks received\[\d\] by", sentence)


@given(st.integers(0, 10**6), st.booleans(), st.booleans())
def test_a_model_accepts_its_own_optimum_and_names_the_one_row_that_is_moved(seed, integer, maximize):
    rng = np.random.default_rng(seed)
    matrix, sides = rng.integers(1, 9, (5, 4)) * 10.0 ** rng.integers(-2, 4, (5, 1)), np.zeros(5)
    sides = matrix.sum(axis=1) * rng.uniform(1, 3, 5)
    cost = rng.uniform(1, 2, 4) * (1 if maximize else -1)
    model = partial(
        make_array_model, cost, matrix, -np.inf, col_lower=0, col_upper=9, integer=integer, maximize=maximize
    )
    source = solve_to_context("a", model(sides))
    assert (
        transfer_solution(source, solve_to_context("b", model(sides)), TimeBudget(CONFIG)).mismatch.outcome
        == "accepted"
    )
    row = rng.integers(5)
    sides[row] = 0.9 * (activity := matrix[row] @ source.x)
    (violation,) = transfer_solution(
        source, solve_to_context("b", model(sides)), TimeBudget(CONFIG)
    ).mismatch.breaches
    assert (violation.name, violation.amount) == (f"r[{row}]", pytest.approx(0.1 * activity))


def test_a_large_big_m_does_not_hide_a_violation():
    model = partial(
        make_array_model, [-1, -1], [[1, 1e8]], -np.inf, col_lower=0, col_upper=[9, 1], integer=[False, True]
    )
    found = transfer_solution(
        solve_to_context("a", model(1e8 + 9)), solve_to_context("b", model(1e8 + 7)), TimeBudget(CONFIG)
    ).mismatch
    assert [(violation.name, violation.amount) for violation in found.breaches] == [("r[0]", 2)]
