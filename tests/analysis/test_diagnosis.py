import json
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import pyomo.environ as pyo
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import milp

import formulations
from formulations.analysis.context import ModelContext, TimeBudget
from formulations.analysis.diagnosis import reduction, search
from formulations.analysis.diagnosis.diagnoser import Diagnoser, find_conflict, find_unbounded_ray
from formulations.analysis.diagnosis.naming import format_pattern
from formulations.analysis.diagnosis.system import ConstraintSystem
from formulations.diagnosis import Diagnosis
from formulations.reports.sentences import diagnoses, evidence
from formulations.results.findings import Conflict, Finding
from tests.analysis.studies import CONFIG, JOB, make_array_model, run_post_analysis, solve_to_context
from tests.support import normalize_whitespace


def build_plan(domain=pyo.NonNegativeReals):
    model = pyo.ConcreteModel()
    model.make = pyo.Var(["Lyon", "Nice", "Pau"], domain=domain)
    model.demand = pyo.Constraint(expr=model.make["Lyon"] + model.make["Nice"] >= 12)
    model.local = pyo.Constraint(expr=model.make["Pau"] >= 1)
    model.cost = pyo.Objective(expr=sum(model.make.values()))
    return model


def build_infeasible_plan():
    model = build_plan()
    model.capacity = pyo.Constraint(["Lyon", "Pau"], rule=lambda m, city: m.make[city] <= 3)
    model.make["Nice"].setub(5)
    return model


def build_supply(demands, fuel_limit=None):
    """Each hour has 4 units of wind, and up to 10 of gas, which burns 2 units of fuel for each."""
    model, hours = pyo.ConcreteModel(), range(len(demands))
    model.gas, model.wind = pyo.Var(hours, bounds=(0, 10)), pyo.Var(hours, bounds=(0, 4))
    model.balance = pyo.Constraint(hours, rule=lambda m, t: m.gas[t] + m.wind[t] == demands[t])
    if fuel_limit is not None:
        model.fuel = pyo.Constraint(expr=2 * sum(model.gas.values()) <= fuel_limit)
    model.cost = pyo.Objective(expr=sum(model.gas.values()))
    return model


def diagnose_arrays(model):
    return Diagnosis(
        **vars(Diagnoser(ModelContext(JOB, "a", model), TimeBudget(CONFIG, 20)).diagnose_model())
    )


def is_feasible(program, names=None):
    """By SciPy, with only the rows r[i] and the bounds of x[j] in `names`, and the domains of binaries."""
    row_sides = np.array([program.row_lower, program.row_upper])
    bounds = np.array([program.col_lower, program.col_upper])
    if names is not None:
        is_binary = program.integer & (program.col_lower == 0) & (program.col_upper == 1)
        row_sides[:, [f"r[{i}]" not in names for i in range(program.size.rows)]] = [[-np.inf], [np.inf]]
        for j in np.flatnonzero(~is_binary):
            for side, (relation, infinity) in enumerate(((">=", -np.inf), ("<=", np.inf))):
                if not any(name.startswith(f"x[{j}] {relation}") for name in names):
                    bounds[side, j] = infinity
    constraints = (program.matrix, *row_sides)
    return milp(0 * program.cost, constraints=constraints, integrality=program.integer, bounds=bounds).success


def apply_repair(program, repair):
    fields = ("row_lower", "row_upper", "col_lower", "col_upper")
    sides = {field: getattr(program, field).copy() for field in fields}
    for name, change in repair.items():
        index = int(name[2 : name.index("]")])
        for field in fields[:2] if name[0] == "r" else ["col_lower" if ">=" in name else "col_upper"]:
            sides[field][index] += change
    return replace(program, **sides)


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.booleans())
def test_each_claim_about_a_random_model_holds_in_scipy(seed, is_binary):
    rng = np.random.default_rng(seed)
    matrix = rng.integers(-4, 5, (6, 4)) * (rng.random((6, 4)) < 0.7)
    sides, relation = rng.integers(-3, 4, 6), rng.integers(5, size=6)
    row_sides = np.where(relation < 2, -np.inf, sides), np.where(relation > 2, np.inf, sides)
    bounds = (0, 1) if is_binary else (rng.choice([-np.inf, -1, 0], 4), rng.choice([1, 2, np.inf], 4))
    model = make_array_model(np.zeros(4), matrix, *row_sides, *bounds, integer=is_binary)
    diagnosis, program = diagnose_arrays(model), model.program
    assert diagnosis.status == ("feasible" if is_feasible(program) else "infeasible")
    if diagnosis.status == "infeasible":
        assert diagnosis.conflict
        assert is_feasible(apply_repair(program, diagnosis.repair))
    for conflict in diagnosis.conflicts:
        names = {*conflict.constraints, *conflict.bounds}
        assert conflict.irreducible
        assert not is_feasible(program, names)
        assert all(is_feasible(program, names - {name}) for name in names)


def test_a_conflict_too_large_for_the_filter_is_irreducible_by_its_certificate():
    rng, size = np.random.default_rng(0), reduction.MAX_FILTERED_MEMBERS + 5
    matrix, sides = rng.normal(size=(size + 20, size)), rng.uniform(0, 1, size + 20)
    weights = rng.uniform(0.5, 1, size)
    matrix[-1], sides[-1] = -weights @ matrix[:size], -weights @ sides[:size] - 1
    program = make_array_model(np.zeros(size), matrix, -np.inf, sides, -np.inf, np.inf)
    diagnoser = Diagnoser(ModelContext(JOB, "a", program), TimeBudget(CONFIG))
    subsystem, _ = diagnoser.find_first_subsystem()
    assert subsystem.is_irreducible
    assert len(subsystem.members) == size + 1 == np.linalg.matrix_rank(matrix[subsystem.members]) + 1


def test_a_small_conflict_is_written_out_with_its_numbers():
    model = build_infeasible_plan()
    diagnosis = formulations.diagnose(model)
    assert diagnosis.conflict == ["demand", "capacity[Lyon]", "make[Nice] <= 5"]
    assert diagnosis.repair == {"demand": -4}
    assert str(diagnosis).splitlines() == [
        "The model is infeasible.",
        "",
        "2 constraints and 1 bound cannot all hold (irreducible):",
        "  demand:  make[Lyon] + make[Nice] >= 12",
        "  capacity[Lyon]:  make[Lyon] <= 3",
        "  make[Nice] <= 5",
        "demand needs 12, and the rest allow at most 8.",
        "",
        "This change makes the model feasible (verified):",
        "  lower demand from 12 to 8",
    ]
    assert model.make["Lyon"].value is None


@pytest.mark.parametrize("noise", [0, 1e-17])
def test_a_global_cap_comes_before_the_hourly_families(noise):
    model = build_supply([9] * 200, fuel_limit=1500)
    model.unbounded = pyo.Var()
    model.balance[0] = model.gas[0] + model.wind[0] + noise * model.unbounded == 9
    diagnosis = formulations.diagnose(model)
    assert diagnosis.conflict[0] == "fuel"
    assert len(diagnosis.conflict) > 300
    assert diagnosis.conflicts[0].irreducible
    assert diagnosis.repair == {"fuel": 2 * 5 * 200 - 1500}
    assert "balance[0..199]:  200 constraints, right-hand side 9" in str(diagnosis)
    assert len(str(diagnosis).splitlines()) < 12


def test_a_global_cap_is_preferred_to_a_bound_that_needs_a_smaller_relative_change():
    model = build_supply([9] * 200, fuel_limit=500)
    model.wind.setub(None)
    model.wind_size = pyo.Var(bounds=(0, 4.1))
    model.weather = pyo.Constraint(range(200), rule=lambda m, t: m.wind[t] <= m.wind_size)
    assert formulations.diagnose(model).repair == {"fuel": 1960 - 500}


def test_an_outlier_in_its_family_is_the_suspect():
    model = pyo.ConcreteModel()
    model.output = pyo.Var(range(20), domain=pyo.NonNegativeReals)
    model.capacity = pyo.Constraint(range(20), rule=lambda m, i: m.output[i] <= (1 if i == 7 else 100))
    model.demand = pyo.Constraint(expr=sum(model.output.values()) >= 1950)
    model.cost = pyo.Objective(expr=0)
    diagnosis = formulations.diagnose(model)
    assert diagnosis.repair == {"capacity[7]": 49}
    assert "capacity[7] allows 1, and the rest need at least 50." in str(diagnosis)
    assert "capacity[{0..6, 8..19}]" in str(diagnosis)


@pytest.mark.parametrize("relation", ["<=", "==", ">="])
def test_a_global_row_costs_one_solve_for_each_side_and_one_for_its_confirmation(relation, monkeypatch):
    model, hours = build_supply([9] * 200), range(200)
    model.gas.setlb(None)
    model.gas.setub(None)
    model.wind.setlb(None if relation == "<=" else 0)
    total = sum(model.gas.values())
    model.fuel = pyo.Constraint(expr={"<=": total <= 900, "==": total == 900, ">=": total >= 1900}[relation])
    model.spare = pyo.Var(hours)  # keeps the model from being its own conflict
    model.reserve = pyo.Constraint(hours, rule=lambda m, t: m.spare[t] >= m.wind[t])
    monkeypatch.setattr(search, "_find_contradictory_rows", lambda _: np.zeros(0, int))
    monkeypatch.setattr(search, "_localize_certificate", lambda _system, certificate, _budget: certificate)
    solves, solve_program = [], TimeBudget.solve_program
    monkeypatch.setattr(
        TimeBudget, "solve_program", lambda *args: solves.append(args) or solve_program(*args)
    )
    assert formulations.diagnose(model).repair == {"fuel": -100 if relation == ">=" else 100}
    assert len(solves) == 2 + (relation == "==")


def test_crossed_bounds_are_a_conflict_and_hide_no_other_error():
    model = build_supply([9, 9, 90])
    model.wind[0].setlb(7)
    model.unused = pyo.Var(bounds=(3, 1))
    diagnosis = formulations.diagnose(model)
    assert {(*each.constraints, *each.bounds) for each in diagnosis.conflicts} == {
        ("wind[0] >= 7", "wind[0] <= 4"),
        ("unused >= 3", "unused <= 1"),
        ("balance[2]", "gas[2] <= 10", "wind[2] <= 4"),
    }
    assert diagnosis.repair == {"wind[0] >= 7": -3, "unused >= 3": -2, "balance[2]": -76}


def test_a_false_row_of_fixed_variables_is_a_conflict():
    model = build_plan()
    model.make["Pau"].fix(0.25)
    diagnosis = formulations.diagnose(model)
    assert (diagnosis.conflict, diagnosis.repair) == (["local"], {"local": -0.75})
    assert "Constraint local has no unfixed variable, and does not hold." in str(diagnosis)


def test_a_crossed_range_is_a_conflict():
    model = build_plan()
    model.low = pyo.Param(initialize=1, mutable=True)
    model.band = pyo.Constraint(expr=(model.low, model.make["Lyon"] + model.make["Pau"], 5))
    model.low = 8
    diagnosis = formulations.diagnose(model)
    assert (diagnosis.conflict, diagnosis.repair) == (["band"], {"band": -3})


def test_an_integer_without_a_value_between_its_bounds_is_a_conflict():
    model = build_plan(pyo.Integers)
    model.make["Nice"].bounds = (0.2, 0.8)
    diagnosis = formulations.diagnose(model)
    assert diagnosis.conflict == ["make[Nice] >= 0.2", "make[Nice] <= 0.8"]
    assert diagnosis.repair in ({"make[Nice] >= 0.2": -0.2}, {"make[Nice] <= 0.8": pytest.approx(0.2)})


def test_independent_errors_are_all_reported():
    diagnosis = formulations.diagnose(build_supply([9, 90, 9, 9, -30, 9]))
    assert {conflict.constraints for conflict in diagnosis.conflicts} == {("balance[1]",), ("balance[4]",)}
    assert diagnosis.repair == {"balance[1]": 14 - 90, "balance[4]": 30}


def test_a_gross_error_does_not_absorb_another_error():
    diagnosis = formulations.diagnose(build_supply([9, 9000, 9, 9], fuel_limit=25))
    assert diagnosis.repair == {"balance[1]": 14 - 9000, "fuel": 2 * (3 * 5 + 10) - 25}


def test_many_errors_are_all_repaired_and_fit_one_screen():
    diagnosis = formulations.diagnose(build_supply([100] * 30))
    assert diagnosis.repair == {f"balance[{t}]": 14 - 100 for t in range(30)}
    assert "lower 30 constraints of balance[0..29] by 86" in str(diagnosis)
    assert len(str(diagnosis).splitlines()) < 20


def test_an_integer_conflict_is_the_odd_cycle_and_not_a_least_violation():
    model, edges = pyo.ConcreteModel(), [(i, i + 1) for i in range(11)] + [(4, 6)]
    model.side = pyo.Var(range(12), domain=pyo.Binary)
    model.differ = pyo.Constraint(edges, rule=lambda m, i, j: m.side[i] + m.side[j] == 1)
    model.cost = pyo.Objective(expr=0)
    diagnosis = formulations.diagnose(model)
    assert set(diagnosis.conflict) == {"differ[4,5]", "differ[5,6]", "differ[4,6]"}
    assert "given the variables' domains (irreducible)" in str(diagnosis)
    assert len(diagnosis.repair) == 1


@pytest.mark.parametrize(("upper", "status"), [(600, "infeasible"), (None, "feasible")])
def test_an_sos_is_part_of_the_domain_and_gets_no_artificial_bound(upper, status):
    model = pyo.ConcreteModel()
    model.x = pyo.Var([1, 2], bounds=(0, upper))
    model.demand = pyo.Constraint(expr=model.x[1] + model.x[2] == 1000)
    model.choice = pyo.SOSConstraint(var=model.x, sos=1)
    model.cost = pyo.Objective(expr=0)
    diagnosis = formulations.diagnose(model)
    assert (diagnosis.status, diagnosis.repair) == (status, {"demand": -400} if upper else {})


def test_a_reduction_that_times_out_keeps_a_confirmed_set_and_claims_no_more(monkeypatch):
    check_feasibility, results = reduction.check_feasibility, []

    def expire_after_first_deletion(program, budget):
        results.append(check_feasibility(program, budget))
        if results.count(False) == 2:
            monkeypatch.setattr(TimeBudget, "remaining_s", 0.0)
        return results[-1]

    monkeypatch.setattr(reduction, "check_feasibility", expire_after_first_deletion)
    program = make_array_model(
        [0], [[1]] * 8, [2] + [-np.inf] * 7, [np.inf] + [1] * 7, -np.inf, np.inf
    ).program
    whole = reduction.Subsystem(np.arange(8))
    reduced = reduction.reduce_subsystem(ConstraintSystem.from_program(program), whole, TimeBudget(CONFIG))
    assert (reduced.members.tolist(), reduced.is_irreducible, reduced.timed_out) == (
        [0, 1, 2, 3],
        False,
        True,
    )


def test_without_time_nothing_is_claimed():
    diagnosis = formulations.diagnose(build_infeasible_plan(), time_limit=1e-6)
    assert (diagnosis.status, diagnosis.conflict, diagnosis.repair) == ("unknown", [], {})
    assert "within the time limit" in str(diagnosis)


@pytest.mark.parametrize("domain", [pyo.Reals, pyo.Integers])
def test_an_unbounded_model_gets_its_ray(domain):
    model = build_plan(domain)
    model.cost.expr += model.make["Nice"]
    diagnosis = formulations.diagnose(model)
    assert (diagnosis.status, diagnosis.ray.steps, diagnosis.ray.objective_step) == ("unbounded", (1, -1), -1)
    assert str(diagnosis).endswith("make[Lyon] rises by 1\n  make[Nice] falls by 1")
    assert diagnoses.build_remarks(run_post_analysis({"plan": model})) == [
        "plan is unbounded: the objective improves without limit as make[Lyon] rises and make[Nice] falls."
    ]


@settings(max_examples=10)
@given(st.integers(0, 10**6), st.booleans())
def test_the_ray_is_the_one_column_that_nothing_blocks(seed, maximize):
    rng = np.random.default_rng(seed)
    matrix, column = rng.uniform(1, 2, (4, 6)), rng.integers(6)
    matrix[:, column] = 0
    cost = rng.uniform(1, 2, 6) * (1 if maximize else -1)
    model = make_array_model(cost, matrix, -np.inf, 10, 0, np.inf, maximize=maximize)
    ray = diagnose_arrays(model).ray
    assert (ray.rising, ray.falling) == ((f"x[{column}]",), ())


def test_a_feasible_model_gets_its_big_ms_and_badly_scaled_families():
    model = build_plan()
    assert str(formulations.diagnose(model)) == "The model is feasible: a solution was verified."
    model.is_open = pyo.Var(domain=pyo.Binary)
    model.make["Pau"].setub(40)
    model.link = pyo.Constraint(expr=model.make["Pau"] <= 1e8 * model.is_open)
    diagnosis = formulations.diagnose(model)
    assert (diagnosis.status, diagnosis.conflict, diagnosis.repair) == ("feasible", [], {})
    text = normalize_whitespace(str(diagnosis))
    assert "link has a big-M of 100,000,000 on is_open, where the model's own bounds prove 40 enough." in text
    assert "link: 1 row with coefficients from 1 to 100,000,000" in text
    context = solve_to_context("plan", model)
    assert (
        find_conflict(context, TimeBudget(CONFIG)) is find_unbounded_ray(context, TimeBudget(CONFIG)) is None
    )


def test_a_study_stores_the_whole_conflict_and_its_repair():
    results = run_post_analysis({"plan": build_infeasible_plan(), "year": build_supply([9] * 20, 150)})
    assert diagnoses.build_remarks(results) == [
        "plan is infeasible: demand, capacity[Lyon] and make[Nice] <= 5 cannot all hold. "
        "To make it feasible, lower demand from 12 to 8.",
        "year is infeasible: fuel, 20 constraints of balance[0..19] and 20 upper bounds of wind[0..19] "
        "cannot all hold. To make it feasible, raise fuel from 150 to 200.",
    ]
    conflict = [finding for finding in results.findings if isinstance(finding, Conflict)][-1]
    assert (len(conflict.constraints), len(conflict.bounds)) == (21, 20)
    assert conflict.right_hand_sides == (150, *[9] * 20)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"constraints": list("abcdefghijkl"), "count": 40}, "a, b, c, d, e, f, g, h and 32 more cannot all"),
        ({"breaches": [{"name": "pairs", "amount": 1}], "count": 1}, "breaks pairs by 1."),
    ],
)
def test_a_conflict_stored_by_an_older_release_is_described(fields, expected):
    stored = {"kind": "conflict", "job": JOB, "formulation": "plan", **fields}
    assert expected in evidence.describe_conflict(msgspec.convert(stored, Finding))


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["x[3]"], "x[3]"),
        (["f[Lyon,1]", "f[Nice,2]", "f[Lyon,3]"], "f[{Lyon, Nice},1..3]"),
        ([f"x({i})" for i in range(0, 20, 2)], "x({0, 2, ..., 18})"),
        ([f"c{i}" for i in range(9)], "c0, c1, ..., c8"),
        (["b[1].c[2]", "x['a,b']"], "b[1].c[2], x['a,b']"),
    ],
)
def test_a_family_is_summarised_by_its_index_ranges(names, expected):
    assert format_pattern(names) == expected


def test_the_command_prints_text_or_json(cli):
    Path("plan.lp").write_text("min\n x\nst\n need: x + y >= 9\nbounds\n x <= 2\n y <= 3\nend\n")
    status, text, _ = cli("diagnose", "plan.lp")
    assert (status, "need needs 9, and the rest allow at most 5." in text) == (0, True)
    content = json.loads(cli("diagnose", "plan.lp", "--json")[1])
    assert (content["conflict"], content["repair"]) == (["need", "x <= 2", "y <= 3"], {"need": -4})
    assert content["conflicts"][0]["irreducible"] is True
    assert cli("diagnose", "plan.lp", "--time-limit", "1e-6")[0] == 1
    assert cli("diagnose", "missing.lp")[0] == 2
    Path("crossed.lp").write_text("min\n x\nst\n need: x >= 1\nbounds\n 3 <= x <= 2\nend\n")
    status, text, _ = cli("diagnose", "crossed.lp")
    assert (status, text.startswith("The model is infeasible."), "Variable x" in text) == (0, True, True)
    assert "lower the lower bound of x from 3 to 2" in text
