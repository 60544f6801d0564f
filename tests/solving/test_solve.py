"""`solve`: a verified optimum goes into the caller's model, and anything less leaves it alone."""

import csv
from dataclasses import replace
from pathlib import Path

import pyomo.environ as pyo
import pytest

from formulations import InputError, NoOptimumError, solve
from formulations.solvers.highs import Highs

# A product mix whose optimum is 21 at (3, 1.5) with duals 0.75 and 0.5.
MIX_LP = "max\n obj: 5 x + 4 y\nst\n wood: 6 x + 4 y <= 24\n work: x + 2 y <= 6\nend\n"


def build_mix(domain=pyo.NonNegativeReals):
    model = pyo.ConcreteModel()
    model.x = pyo.Var(domain=domain, initialize=7)
    model.y = pyo.Var(domain=domain)
    model.wood = pyo.Constraint(expr=6 * model.x + 4 * model.y <= 24)
    model.work = pyo.Constraint(expr=model.x + 2 * model.y <= 6)
    model.profit = pyo.Objective(expr=5 * model.x + 4 * model.y + 100, sense=pyo.maximize)
    return model


def is_untouched(model):
    return (model.x.value, model.y.value, model.component("dual")) == (7, None, None)


@pytest.mark.parametrize("recipe", ["highs", "dual+highs-ipx:presolve=off", "dual+lazy+highs"])
def test_values_and_duals_go_into_the_model(recipe):
    result = solve(model := build_mix(), recipe)
    assert (model.x.value, model.y.value, result.objective) == pytest.approx((3, 1.5, 121))
    assert (model.dual[model.wood], model.dual[model.work]) == pytest.approx((0.75, 0.5))
    assert result.values | result.duals == pytest.approx({"x": 3, "y": 1.5, "wood": 0.75, "work": 0.5})


def test_an_integer_model():
    result = solve(model := build_mix(pyo.NonNegativeIntegers))
    assert (model.x.value, model.y.value, result.duals) == (4, 0, {})


@pytest.mark.parametrize("recipe", ["highs", "dual+highs"])
def test_no_optimum_leaves_the_model_as_it_was(recipe):
    infeasible, unbounded = build_mix(), build_mix(pyo.Reals)
    infeasible.plenty = pyo.Constraint(expr=infeasible.x + infeasible.y >= 50)
    unbounded.wood.deactivate()
    for model, status in ((infeasible, "infeasible"), (unbounded, "unbounded")):
        with pytest.raises(NoOptimumError, match=f"The model is {status}") as raised:
            solve(model, recipe)
        assert raised.value.status == status
        assert is_untouched(model)


class HalvingSolver(Highs):
    def load(self, program, settings):
        solution = Highs().load(program, settings)()
        return lambda: replace(solution, x=solution.x / 2)


def test_an_invalid_solution_is_replaced_by_a_retry_that_the_result_reports():
    result = solve(model := build_mix(), HalvingSolver("halving"))
    assert (model.x.value, model.y.value, result.solver) == (pytest.approx(3), 1.5, "highs:presolve=off")
    assert "The answer from halving failed verification" in result.notes[0]


def test_an_invalid_solution_is_refused_if_the_retry_fails_too(monkeypatch):
    monkeypatch.setattr("formulations.solving.attempts.SAFE", HalvingSolver())
    with pytest.raises(NoOptimumError, match="failed verification"):
        solve(model := build_mix(), HalvingSolver())
    assert is_untouched(model)


def test_a_limit_is_no_optimum():
    with pytest.raises(NoOptimumError, match="time limit"):
        solve(model := build_mix(), "lazy+highs", time_limit=1e-6)
    assert is_untouched(model)


def test_a_mistyped_setting_is_refused():
    with pytest.raises(InputError, match="timelimit"):
        solve(build_mix(), timelimit=5)


def test_the_command_writes_names_and_values(cli):
    Path("mix.lp").write_text(MIX_LP)
    for _ in range(2):  # it replaces its own file
        status, out, _ = cli("solve", "mix.lp", "--solver", "dual+highs", "--out", "solution.csv")
        assert (status, "objective 21," in out) == (0, True)
    for text in (Path("solution.csv").read_text(), cli("solve", "mix.lp")[1]):
        values = {row["name"]: float(row["value"]) for row in csv.DictReader(text.splitlines())}
        assert values == pytest.approx({"x": 3, "y": 1.5})


def test_the_command_overwrites_no_file_on_failure(cli):
    Path("mix.lp").write_text(MIX_LP.replace("<= 6", "<= -6"))
    Path("solution.csv").write_text("name,value\nx,1\n")
    assert cli("solve", "mix.lp", "--out", "mix.lp")[0] == 2
    status, _, err = cli("solve", "mix.lp", "--out", "solution.csv")
    assert (status, "infeasible" in err) == (1, True)
    assert Path("solution.csv").read_text() == "name,value\nx,1\n"
    assert Path("mix.lp").read_text().startswith("max")


def test_the_model_gets_the_point_that_was_verified():
    class PerturbingSolver:
        name, describe = "perturbing", Highs().describe

        def load(self, program, settings):
            solution = Highs().load(program, settings)()
            return lambda: replace(solution, x=solution.x + 1e-7)

    solve(model := build_mix(pyo.NonNegativeIntegers), PerturbingSolver())
    assert (model.x.value, model.y.value) == (4, 0)
