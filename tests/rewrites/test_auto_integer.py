"""`auto` on integer models: it picks the rewrites that pay, keeps the optimum, and leaves others alone."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyomo.environ as pyo
import pytest
from pyomo import gdp
from scipy import sparse

import formulations
from formulations.core.program import LinearProgram
from formulations.rewrites.auto import integer, strengthening
from formulations.rewrites.recipe import resolve_recipe
from formulations.solvers.protocol import Settings, solve_timed
from tests.rewrites.weak_programs import (
    generate_facility,
    generate_lot_sizing,
    generate_network,
    generate_routing,
    respell_program,
)
from tests.support import ROOT, load_problem, require_solver


def list_rewrites(program):
    return "+".join(integer.plan_integer_program(program, Settings()).recipe.rewrites)


def compute_optimum(recipe, program):
    solution = solve_timed(resolve_recipe(recipe), program, Settings(mip_gap=0))
    return program.evaluate_objective(solution.x)


def build_two_copies(program):
    fields = ("row_lower", "row_upper", "col_lower", "col_upper", "integer")
    matrix = sparse.block_diag([program.matrix] * 2, format="csc")
    return LinearProgram(np.tile(program.cost, 2), matrix, *(np.tile(getattr(program, f), 2) for f in fields))


@pytest.mark.parametrize(
    ("generate", "variation", "expected"),
    [
        (generate_facility, "capacity", "disaggregate"),
        (generate_network, "one_sink", "multicommodity"),
        (generate_lot_sizing, "setup_times", "multicommodity"),
        (generate_routing, "loads", "subtour"),
    ],
)
def test_the_structure_decides_the_recipe_in_any_spelling(generate, variation, expected):
    rng = np.random.default_rng(1)
    sizes = (10, 20) if generate is generate_facility else ()
    program = respell_program(rng, generate(rng, [variation], *sizes).build_program())
    assert list_rewrites(program) == expected
    solution = solve_timed(resolve_recipe("auto"), program, Settings(mip_gap=0))
    # The reported recipe is a valid one.
    for recipe in ("highs", solution.recipe):
        assert program.evaluate_objective(solution.x) == pytest.approx(compute_optimum(recipe, program))


def test_blocks_are_strengthened_and_then_decomposed():
    program = generate_network(np.random.default_rng(0)).build_program()
    assert list_rewrites(doubled := build_two_copies(program)) == "multicommodity+decompose"
    assert compute_optimum("auto", doubled) == pytest.approx(2 * compute_optimum("highs", program))


def test_links_that_gain_nothing_are_not_added():
    program = generate_facility(np.random.default_rng(0)).build_program()
    assert list_rewrites(replace(program, cost=program.cost * ~program.integer)) == ""


@pytest.mark.parametrize(
    ("example", "formulation"), [("facility_location", "disaggregated"), ("network_design", "multicommodity")]
)
def test_a_strong_formulation_is_solved_as_written_without_a_relaxation(monkeypatch, example, formulation):
    monkeypatch.setattr(strengthening, "RootRelaxation", lambda *_: pytest.fail("A relaxation was solved."))
    problem = load_problem(example)
    assert (
        formulations.solve(problem.formulations[f"{problem.name}-{formulation}"](problem.instance(0))).solver
        == "highs"
    )


@pytest.mark.parametrize("transformation", ["gdp.bigm", "gdp.hull"])
def test_a_flow_is_found_in_the_output_of_pyomo_gdp(transformation):
    length = {(0, 1): 4, (0, 2): 5, (1, 2): 2, (2, 1): 2, (1, 3): 6, (2, 3): 3}
    model = pyo.ConcreteModel()
    model.flow, model.price = pyo.Var(list(length), bounds=(0, 3)), pyo.Var(list(length), bounds=(0, 9))
    model.balance = pyo.Constraint([1, 2, 3], rule=lambda m, v: sum(m.flow[:, v]) - sum(m.flow[v, :]) == 1)
    model.choice = gdp.Disjunction(
        list(length), rule=lambda m, *arc: [[m.price[arc] == length[arc]], [m.flow[arc] == 0]]
    )
    model.cost = pyo.Objective(expr=sum(model.price.values()))
    pyo.TransformationFactory(transformation).apply_to(model)
    result = formulations.solve(model)
    assert (result.objective, result.solver.split("+")[0]) == (pytest.approx(4 + 2 + 3), "multicommodity")
    assert result.explanation.startswith("balance")
    assert "Before multicommodity, the root gap was" in result.explanation


@pytest.mark.parametrize("big_m", [1e9, 1e18])
def test_a_huge_big_m_gives_the_right_optimum(big_m):
    model = pyo.ConcreteModel()
    model.buy, model.sell = pyo.Var(bounds=(0, None)), pyo.Var(bounds=(0, None))
    model.charge, model.is_buying = pyo.Var(bounds=(-50, 80)), pyo.Var(domain=pyo.Binary)
    model.is_selling = pyo.Var(domain=pyo.Binary)
    model.balance = pyo.Constraint(expr=model.buy - model.sell == 20 + model.charge)
    model.buying = pyo.Constraint(expr=model.buy <= big_m * model.is_buying)
    model.selling = pyo.Constraint(expr=model.sell <= big_m * model.is_selling)
    model.one_way = pyo.Constraint(expr=model.is_buying + model.is_selling <= 1)
    model.cost = pyo.Objective(expr=model.buy - 2 * model.sell)
    result = formulations.solve(model)
    assert (result.objective, result.solver, result.notes) == (pytest.approx(-60), "tighten+highs", ())


def test_sos_constraints_are_binarized():
    problem = load_problem("piecewise")
    data = problem.instance(0, plants=2, markets=3, segments=4)
    results = {name: formulations.solve(build(data)) for name, build in problem.formulations.items()}
    assert any(result.solver.startswith("binarize+") for result in results.values())
    assert np.ptp([result.objective for result in results.values()]) < 0.1


def test_colouring_goes_to_cp_sat_or_names_the_extra(monkeypatch):
    problem = load_problem("coloring")
    model = problem.formulations["coloring-assignment"](problem.instance(0, transmitter_count=14))
    with monkeypatch.context() as patch:
        patch.setattr(integer, "is_installed", lambda: False)
        without = formulations.solve(model)
    assert "lp-formulations[cp-sat]" in without.notes[0]
    require_solver("cp-sat")
    result = formulations.solve(model)
    assert (result.solver, result.objective, result.notes) == ("cp-sat", pytest.approx(without.objective), ())


def test_export_writes_what_auto_chooses_with_readable_names(cli):
    target = [ROOT / "examples/network_design.py", "network-single-flow", "--param", "junction_count=9"]
    status, out, _ = cli("export", *target, "--solver", "auto", "--out", "strong.lp")
    assert (status, "Added one commodity for each terminal" in out) == (0, True)
    assert "flow(0_1)_share_balance(1)" in Path("strong.lp").read_text()
    problem = load_problem("network_design")
    expected = formulations.solve(
        problem.formulations["network-single-flow"](problem.instance(0, 9)), "highs"
    )
    assert formulations.solve("strong.lp", "highs").objective == pytest.approx(expected.objective, rel=1e-4)
