from dataclasses import replace

import numpy as np
import pyomo.environ as pyo
import pytest
from hypothesis import given
from hypothesis import strategies as st

from formulations.analysis.breakdown import compute_breakdown
from formulations.analysis.context import TimeBudget
from formulations.core.model import get_family_name
from formulations.reports.sentences import diagnoses
from tests.analysis.studies import CONFIG, load_example, make_array_model, run_post_analysis, solve_to_context


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("capacity[Lyon,3]", "capacity"),
        ("plant[2].limit['a[1]',4]", "plant.limit"),
        ("side[0].'start[1,2]_bounds'[ub]", "side.'start_bounds'"),
        ("fly[O'Hare]", "fly"),
        ("stage2[1]", "stage2"),
        ("x(1,2)", "x"),
        ("c_e_served(12)_", "c_e_served"),
        ("flow_1_2", "flow"),
        ("R0001", "R"),
        ("budget", "budget"),
        ("17", "numbered"),
    ],
)
def test_families(name, expected):
    assert get_family_name(name) == expected


def test_the_table_of_the_facility_example():
    facility = load_example("facility_location")
    region = facility.Region(np.array([10.0, 10.0]), np.array([[1.0, 1.0, 1.0], [2.0, 2.0, 2.0]]))
    results = run_post_analysis({"few": facility.aggregated(region), "many": facility.disaggregated(region)})
    _, table, _ = diagnoses.build_details(results, "p", "m=1")
    assert table.header == ["formulation", "constraints", "rows", "nonzeros", "coefficients", "binding"]
    assert table.rows == [
        ["few", "served", "3", "6", "1", "equalities"],
        ["few", "only_if_open", "2", "8", "1 to 3", "100%"],
        ["many", "served", "3", "6", "1", "equalities"],
        ["many", "only_if_open", "6", "12", "1", "100%"],
    ]
    assert diagnoses.build_remarks(results) == []


def test_binding_inequalities_are_counted():
    model = make_array_model([-1, -1], [[1, 0], [0, 1], [1, 1], [1, 2]], -np.inf, [1, 1, 5, 5], 0, np.inf)
    (found,) = compute_breakdown(context := solve_to_context("a", model), TimeBudget(CONFIG)).families
    assert (found.inequalities, found.binding) == (4, 2)
    assert compute_breakdown(replace(context, x=None), TimeBudget(CONFIG)).families[0].binding is None


def test_many_families_are_pooled_and_all_are_counted():
    model = make_array_model(np.ones(30), np.eye(30), 1, np.inf, 0, 9)
    model.families = [f"c{i}" for i in range(28)] + ["pair"] * 2
    families = compute_breakdown(solve_to_context("a", model), TimeBudget(CONFIG)).families
    assert [(each.name, each.rows) for each in families[-2:]] == [("pair", 2), ("18 other families", 18)]
    assert sum(each.nonzeros for each in families) == 30


def test_a_big_m_beyond_what_other_constraints_imply():
    facility = load_example("facility_location")
    model = facility.aggregated(facility.instance(0, customers=8, sites=4))
    for i in model.sites:
        model.only_if_open[i] = sum(model.share[i, :]) <= 10_000 * model.open[i]
    assert diagnoses.build_remarks(run_post_analysis({"lazy": model})) == [
        "In lazy, only_if_open[0] has a big-M of 10,000 on open[0], where the model's own bounds prove 8 "
        "enough. That family has 4 such rows."
    ]


def test_a_big_m_beyond_the_solution_is_not_called_proved():
    model = pyo.ConcreteModel()
    model.make, model.run = pyo.Var(domain=pyo.NonNegativeReals), pyo.Var(domain=pyo.Binary)
    model.demand = pyo.Constraint(expr=model.make >= 62)
    model.setup = pyo.Constraint(expr=1e5 * model.run >= model.make)
    model.cost = pyo.Objective(expr=model.make + 10 * model.run)
    assert diagnoses.build_remarks(run_post_analysis({"plan": model})) == [
        "In plan, setup has a big-M of 100,000 on run. "
        "The best solution found needs no more than 62; others may."
    ]


def test_the_examples_have_no_oversized_big_m():
    tsp, job_shop = load_example("tsp"), load_example("job_shop")
    distance, shop = tsp.instance(0, cities=12), job_shop.instance(0, jobs=3, machines=3)
    for model in (tsp.single_commodity(distance), job_shop.big_m(shop), job_shop.hull(shop)):
        assert compute_breakdown(solve_to_context("a", model), TimeBudget(CONFIG)).big_ms == ()


@given(st.integers(0, 10**6), st.sampled_from([1, -1]), st.sampled_from([1, -1]))
def test_a_proved_m_is_the_least_that_switches_the_row_off(seed, side, on):
    rng = np.random.default_rng(seed)
    weights, lower, upper = rng.uniform(-3, 3, 3), rng.uniform(-5, 0, 3), rng.uniform(1, 5, 3)
    max_activity = np.maximum(weights * lower, weights * upper).sum()
    limit = max_activity * rng.uniform(0.1, 0.9)
    # weights·x <= limit, if the binary is 1 (on = 1) or 0
    row, end = side * np.append(weights, on * 1e4), side * (limit + max(on, 0) * 1e4)
    sides = (-np.inf, end) if side == 1 else (end, np.inf)
    model = make_array_model(np.ones(4), [row], *sides, [*lower, 0], [*upper, 1], [False] * 3 + [True])
    (found,) = compute_breakdown(solve_to_context("a", model), TimeBudget(CONFIG)).big_ms
    assert (found.proved, found.binary, found.need) == (True, "x[3]", pytest.approx(max_activity - limit))
