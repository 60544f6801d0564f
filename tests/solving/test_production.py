"""`solve` in place of a solver call: limits, starts, logs, and what it leaves of the caller's state."""

import math
import os
import signal
import subprocess
import threading
from dataclasses import replace
from pathlib import Path
from time import monotonic

import highspy
import numpy as np
import pyomo.environ as pyo
import pytest

import formulations.pyomo  # noqa: F401
from formulations import Dataset, InputError, NoOptimumError, dot, solve, synthetic
from formulations.solvers import Status
from formulations.solvers.highs import Highs
from tests.analysis.test_verifier import build_schedule
from tests.solving.test_solve import MIX_LP, build_mix
from tests.support import COMMAND, require_solver, wait_until


def build_knapsack(item_count=150, row_count=20):
    """At the default size, no solver closes the gap within minutes."""
    weights = np.random.default_rng(0).integers(1, 1000, (row_count, item_count))
    model = pyo.ConcreteModel()
    model.take = pyo.Var(range(item_count), domain=pyo.Binary)
    model.capacity = pyo.Constraint(
        range(row_count), rule=lambda m, i: dot(weights[i], m.take) <= 130 * item_count
    )
    model.profit = pyo.Objective(expr=dot(weights.mean(axis=0), model.take), sense=pyo.maximize)
    return model


@pytest.mark.parametrize(("big_m", "cost_scale", "expected"), [(25, 1, 0), (1e6, 1, 1), (25, 1e-6, 1)])
def test_a_second_search_needs_cause_and_keeps_the_time_limit(searches, big_m, cost_scale, expected):
    model = build_schedule(big_m)
    model.waiting.expr *= cost_scale
    assert solve(model, "highs", time_limit=30).objective == pytest.approx(62 * cost_scale)
    assert [call[-1].seconds <= 30 for call in searches] == [True] * expected


def test_a_false_optimum_on_a_big_m_model_is_replaced():
    class FirstFeasible(Highs):
        def load(self, program, settings):
            worst = Highs().load(
                replace(program, cost=program.cost / 5.0 ** np.arange(len(program.cost))), settings
            )()
            return lambda: replace(worst, bound=program.evaluate_objective(worst.x), seconds=0.0)

    result = solve(build_schedule(1e6), FirstFeasible("first"))
    assert result.objective == pytest.approx(62)
    assert "a verified solution reaches" in result.notes[0]


def test_the_incumbent_is_loaded_only_on_request():
    model, limited = build_knapsack(60, 5), "highs:mip_max_nodes=1"
    with pytest.raises(NoOptimumError, match="allow_incumbent") as raised:
        solve(model, limited)
    assert model.take[0].value is None
    result = solve(model, solver=limited, allow_incumbent=True)
    assert result.status == raised.value.status == Status.ITERATION_LIMIT
    assert result.objective == pytest.approx(pyo.value(model.profit)) == raised.value.incumbent.objective
    assert result.gap == pytest.approx((result.bound - result.objective) / result.objective)
    assert result.nodes <= 1 < result.iterations


@pytest.mark.parametrize("name", ["highs", "cbc", "glpk", "gurobi"])
def test_a_warm_start_is_the_incumbent_at_a_time_limit(name):
    require_solver(name)
    model = build_knapsack(20, 3)
    optimum = solve(model, "highs").objective
    result = solve(model, name, time_limit=1e-6, warm_start=True, allow_incumbent=True)
    assert result.objective == pytest.approx(optimum, rel=1e-4)


def test_a_partial_or_infeasible_start_does_no_harm():
    model = build_mix(pyo.NonNegativeIntegers)  # x starts at 7, which is infeasible, and y has no value
    assert solve(model, warm_start=True).objective == 120


def test_the_log_holds_only_the_users_model(capfd):
    solve(build_mix(), "highs:log_file=highs.log")
    assert "2 rows" in Path("highs.log").read_text()
    assert capfd.readouterr().out == ""
    for recipe, log in (("highs", True), ("highs:output_flag=true", False)):
        solve(build_mix(), recipe, log=log)
        assert [line[:13] for line in capfd.readouterr().out.splitlines() if "LP has" in line] == [
            "LP has 2 rows"
        ]


def test_suffixes_are_left_as_pyomo_would_leave_them():
    integer_model = build_mix(pyo.NonNegativeIntegers)
    solve(integer_model)
    assert integer_model.component("dual") is None
    model = build_mix()
    model.dual, model.rc = pyo.Suffix(direction=pyo.Suffix.EXPORT), pyo.Suffix(direction=pyo.Suffix.IMPORT)
    model.dual[model.wood], model.rc[model.x] = 7, 99
    model.profit.expr = 5 * model.x + model.y
    result = solve(model)
    assert model.dual[model.wood] == 7
    assert (model.rc[model.x], model.rc[model.y]) == pytest.approx((0, 1 - 4 * 5 / 6))
    assert result.reduced_costs == pytest.approx({"x": 0, "y": 1 - 4 * 5 / 6})


def test_the_callers_own_highs_can_still_choose_its_threads():
    solve(build_mix(pyo.NonNegativeIntegers))
    highs = highspy.Highs()
    highs.resetGlobalScheduler(True)  # other tests may have fixed the pool of this thread
    highs.silent()
    highs.setOptionValue("threads", 2)
    highs.addVar(0, 1)
    for _ in range(2):
        solve(build_mix())
        assert highs.run().name == "kOk"
    highs.resetGlobalScheduler(True)


def test_ctrl_c_ends_the_solve():
    thread_count, start = threading.active_count(), monotonic()
    model = build_knapsack()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with SIGINT ignored
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        solve(model, "highs", time_limit=15)
    assert monotonic() - start < 10
    wait_until(lambda: threading.active_count() <= thread_count, 20)


def test_a_child_block_a_fixed_variable_and_an_unused_integer():
    parent = pyo.ConcreteModel()
    parent.block = pyo.Block()
    parent.block.transfer_attributes_from(build_mix())
    parent.block.unused = pyo.Var(domain=pyo.Integers, bounds=(0.5, 3))
    parent.block.x.fix(2)
    assert solve(parent.block).values == pytest.approx({"block.x": 2, "block.y": 2})
    assert parent.block.unused.value == 1


def test_a_coefficient_that_is_rounding_noise():
    model = pyo.ConcreteModel()
    model.solar, model.gas = pyo.Var(bounds=(0, None)), pyo.Var([1, 2], domain=pyo.Binary)
    model.balance = pyo.Constraint(
        [1, 2], rule=lambda m, hour: math.sin(hour * math.pi / 2) * m.solar + 10 * m.gas[hour] >= 10
    )
    model.cost = pyo.Objective(expr=0.5 * model.solar + 7 * sum(model.gas.values()))
    assert solve(model, "highs").objective == pytest.approx(5 + 7)


def test_a_gap_in_the_recipe_is_honoured():
    result = solve(build_knapsack(), "highs:mip_rel_gap=0.2")
    assert 1e-4 < result.gap <= 0.2


def test_a_recipe_survives_data_that_it_does_not_fit():
    data = synthetic(m=60, n=3)
    data = Dataset(np.vstack([np.zeros(3), data.X[1:]]), data.y)
    expected = solve("lad-bounding", "highs", data=data).objective
    assert solve("lad-bounding", "split+dual+dense", data=data).objective == pytest.approx(expected)
    result = solve(build_mix(pyo.NonNegativeIntegers), "split+dual+dense")
    assert (result.objective, result.solver) == (120, "highs")
    assert [note.partition(":")[0] for note in result.notes] == [
        "Skipped split",
        "Skipped dual",
        "Skipped dense",
    ]


def test_recipe_and_solver_together_are_refused():
    with pytest.raises(InputError, match="not both"):
        solve(build_mix(), "highs", solver="highs")


def test_exit_statuses_of_the_command(cli):
    Path("invalid.lp").write_text(MIX_LP.replace("<= 6", "<= 6,5"))
    assert cli("solve", "invalid.lp")[0] == 2
    Path("mix.lp").write_text(MIX_LP)
    with Path("/dev/full").open("w") as full:
        process = subprocess.run(
            [*COMMAND, "solve", "mix.lp"], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert (process.returncode, process.stderr.count("\n")) == (2, 1)


@pytest.mark.parametrize("load_solutions", [True, False])
def test_the_pyomo_solver_matches_pyomos_own_interface(load_solutions):
    models = build_mix(), build_mix()
    for model, name in zip(models, ("highs", "formulations"), strict=True):
        model.profit.expr = 5 * model.x + model.y
        model.dual, model.rc = (
            pyo.Suffix(direction=pyo.Suffix.IMPORT),
            pyo.Suffix(direction=pyo.Suffix.IMPORT),
        )
        results = pyo.SolverFactory(name).solve(model, timelimit=60, load_solutions=load_solutions)
        assert pyo.check_optimal_termination(results)
        assert results.problem.upper_bound == pytest.approx(20)
        if not load_solutions:
            assert model.x.value == 7
            model.solutions.load_from(results)
    expected, actual = ((m.x.value, m.y.value, m.dual[m.wood], m.dual[m.work], m.rc[m.y]) for m in models)
    assert actual == pytest.approx(expected)


def test_the_pyomo_solver_reports_limits_and_infeasibility():
    solver, model = pyo.SolverFactory("formulations"), build_knapsack(60, 5)
    solver.options["mip_max_nodes"] = 1
    results = solver.solve(model)
    assert results.solver.termination_condition == pyo.TerminationCondition.maxIterations
    assert results.problem.lower_bound == pytest.approx(pyo.value(model.profit))
    model = build_mix()
    model.demand = pyo.Constraint(expr=model.x >= 50)
    results = pyo.SolverFactory("formulations").solve(model, options={"recipe": "dual+highs"})
    assert results.solver.termination_condition == pyo.TerminationCondition.infeasible
    assert (model.x.value, model.component("dual")) == (7, None)
