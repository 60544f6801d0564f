"""`tune` from end to end. The solvers here report scripted times, which do not depend on the machine."""

import json
import math
import re
import shlex
import time
from dataclasses import dataclass, replace
from pathlib import Path
from unittest.mock import Mock

import highspy
import pyomo.environ as pyo
import pytest

import formulations
from formulations import Case, FormulationsError, InputError, Results, tune
from formulations.api import TuningInterrupted, run_tuning
from formulations.core.program import Size
from formulations.core.solution import Status
from formulations.rewrites.recipe import resolve_recipe
from formulations.runner.processes.child import ProcessTerminatedError
from formulations.solvers.highs import Highs
from formulations.tuning.candidates import CP_SAT
from formulations.tuning.confirmation import Confirmation
from formulations.tuning.options import OPTION_SPACES
from formulations.tuning.preparation import find_variants
from formulations.tuning.protocol import Evaluation
from formulations.tuning.result import TuningResult
from formulations.tuning.search import CandidateSearch
from tests.solving.test_solve import MIX_LP, build_mix
from tests.support import normalize_whitespace, require_solver, write_lp_file


@dataclass(frozen=True)
class Scripted:
    """HiGHS, slowed down on maximisations, so that the dual of the product mix is faster."""

    name: str = "scripted"
    fault: str = ""

    def describe(self, settings):
        return {}

    def load(self, program, settings):
        def solve():
            if self.fault == "crash":
                raise RuntimeError("no licence")
            if self.fault == "wrong bound":  # a feasible point, with a bound that calls it optimal
                solution = Highs().load(replace(program, col_upper=0 * program.cost), settings)()
                return replace(solution, seconds=1e-6)
            if self.fault == "time limit":
                solution = Highs().load(program, settings)()
                return replace(solution, status=Status.TIME_LIMIT, bound=1.5 * solution.bound)
            time.sleep(seconds := 0.05 if program.maximize else 0.0)
            return replace(Highs().load(program, settings)(), seconds=seconds)

        return solve


def build_single_machine(job_count=7):
    model, jobs = pyo.ConcreteModel(), range(job_count)
    pairs = [(i, j) for i in jobs for j in range(i)]
    model.start = pyo.Var(jobs, bounds=(0, 100))
    model.precedes = pyo.Var(pairs, domain=pyo.Binary)

    @model.Constraint(pairs, [0, 1])
    def order(model, i, j, is_reversed):
        first, second, is_off = (
            (j, i, model.precedes[i, j]) if is_reversed else (i, j, 1 - model.precedes[i, j])
        )
        return model.start[first] + first + 1 <= model.start[second] + 10_000 * is_off

    model.total = pyo.Objective(expr=sum(model.start.values()))
    return model


def test_an_interrupted_run_is_resumed_and_confirmed():
    def interrupt_confirmation(message, _fraction):
        if message.startswith("Confirming"):
            raise KeyboardInterrupt

    Path("mix.lp").write_text(MIX_LP)
    settings, messages = {"solvers": Scripted(), "out": "trials"}, []
    with pytest.raises(TuningInterrupted, match="not confirmed") as interrupt:
        run_tuning(["mix.lp"], settings, "test", interrupt_confirmation)
    assert (interrupt.value.tuning.solver, interrupt.value.tuning.speedup) == ("dual+scripted", None)
    search_count = len(Results("trials").trials)

    result = run_tuning(["mix.lp"], settings | {"budget": 600}, "test", lambda text, _: messages.append(text))
    assert (result.solver, result.baseline, result.confirmed) == ("dual+scripted", "scripted", True)
    assert all(message.startswith("Confirming") for message in messages)
    assert 1 < result.speedup_low <= result.speedup <= result.speedup_high
    assert "formulations solve mix.lp --solver dual+scripted" in str(result)
    results = Results("trials")
    assert set(results.trials.solver) <= set(results.study.solvers)
    assert len(results.trials) == search_count + 2 * result.pairs
    winner = results.trials[search_count:].query("solver == @result.solver")
    assert result.seconds > (winner.compile_s + winner.load_s + winner.solve_s).min()


def test_without_a_finished_solve_the_gaps_and_a_budget_are_reported():
    solvers = [Scripted("first", "time limit"), Scripted("second", "time limit")]
    result = tune(build_mix(pyo.NonNegativeIntegers), solvers=solvers)
    assert (result.inconclusive, result.solver, result.speedup) == (True, "first", None)
    assert (result.gap, result.baseline_gap) == pytest.approx((0.5, 0.5))
    text = normalize_whitespace(str(result))
    assert re.search(r"inconclusive\. \S+ against first: a gap of 50% against a gap of 50% after", text)
    assert f"--budget {result.suggested_budget:.0f}" in text


@pytest.mark.parametrize("has_cp_sat", [False, True])
def test_findings_and_the_missing_extra_are_reported(monkeypatch, has_cp_sat):
    if has_cp_sat:
        require_solver("cp-sat")

    def select_choice(search):
        (candidate,) = search._space.defaults
        candidate = replace(candidate, base=CP_SAT) if has_cp_sat else replace(candidate, steps=("tighten",))
        assert candidate.method in {
            replace(each, overrides=()) for each in search._space.list_initial_candidates()
        }
        search.evaluations[candidate][0] = Evaluation(1.0, True)

    monkeypatch.setattr("formulations.tuning.tuner.is_installed", lambda: has_cp_sat)
    monkeypatch.setattr(CandidateSearch, "run_search", select_choice)
    monkeypatch.setattr(Confirmation, "compare_times", lambda *_: None)
    result = tune(build_single_machine())
    assert re.match(r"order: .*(start|precedes)", result.changes[0])
    assert any("lp-formulations[cp-sat]" in note for note in result.notes) != has_cp_sat


def test_neither_a_crash_nor_a_fast_wrong_bound_wins():
    solvers = [Scripted("broken", "crash"), Scripted("unsound", "wrong bound"), Scripted()]
    result = tune(build_mix(pyo.NonNegativeIntegers), solvers=solvers)
    assert (result.solver, result.speedup, result.confirmed) == ("scripted", None, False)
    assert "broken failed" in str(result)
    assert re.search(r"Dropped broken: .*no licence", normalize_whitespace(str(result)))
    assert re.search(r"Dropped unsound: .*120", normalize_whitespace(str(result)))


def test_a_rewrite_that_exceeds_a_limit_is_left_out():
    def call_with_model(name, timeout, function, index, chains, settings):
        if chains == [("pair",)]:
            raise ProcessTerminatedError(Status.MEMORY_LIMIT, "Used over 100 MB")
        return function(model, index, chains, settings)

    model = Case.of("chebyshev-splitting", m=20, n=2).model
    chains = [each.steps for each in find_variants(Mock(call_with_model=call_with_model), "a", 0, 60)]
    assert ("dual",) in chains
    assert ("pair",) not in chains


def test_an_infeasible_model_has_nothing_to_tune():
    Path("mix.lp").write_text(MIX_LP.replace("<= 6", "<= -6"))
    with pytest.raises(
        FormulationsError, match=r"is infeasible, so there is nothing to tune.*formulations diagnose"
    ):
        tune("mix.lp")


def test_the_command_prints_json(cli):
    status, out, err = cli("tune", "lad-bounding", "-m", 30, "-n", 3, "--json")
    result = json.loads(out)
    assert (status, result["formulation"], result["baseline"]) == (0, "lad-bounding", "highs")
    assert result["speedup_low"] <= result["speedup"] <= result["speedup_high"]
    assert err.startswith("Trying auto")
    assert "split+dual+dense" in set(Results(result["path"]).trials.solver)
    assert len(err.splitlines()) <= 11


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"budget": 0}, "budget"), ({"budget": "soon"}, "budget"), ({"repeats": 3}, "no setting repeats")],
)
def test_invalid_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        tune("lad", **settings)


RESULT = TuningResult(
    formulation="mix",
    solver="highs-ipx:mip_allow_restart=false",
    speedup=2.0,
    speedup_low=1.5,
    speedup_high=None,
    baseline="highs",
    baseline_formulation="mix",
    baseline_failed=False,
    confirmed=True,
    interrupted=False,
    lower_bound=True,
    pairs=3,
    seconds=1.0,
    baseline_seconds=2.0,
    gap=None,
    baseline_gap=None,
    options={"solver": "ipx", "mip_allow_restart": False},
    changes=[],
    size=Size(2, 2, 4),
    baseline_size=Size(2, 2, 4),
    tried=9,
    elapsed_s=5.0,
    path=Path(),
)


def extract_usage_lines(result):
    return [line.strip() for line in str(result).partition("To use it:")[2].splitlines() if line[:1] == " "]


def test_the_finding_claims_no_more_than_was_shown():
    assert "nothing was tried" in str(replace(RESULT, solver="highs", confirmed=False, tried=0))
    assert "at least 1.50x faster" in normalize_whitespace(str(RESULT))
    assert "a gap of 1.0% against no solution" in normalize_whitespace(
        str(replace(RESULT, speedup=None, gap=0.01, baseline_gap=math.inf))
    )
    assert str(replace(RESULT, solver="highs", confirmed=False)).startswith("On mix, nothing beat highs.")


def test_an_inconclusive_result_states_only_what_was_measured():
    result = replace(RESULT, confirmed=False, inconclusive=True, challenger=RESULT.solver, speedup=None)
    assert "took 1.00 s against over 2.00 s for highs" in normalize_whitespace(str(result))
    assert "no time was left to compare that with highs" in normalize_whitespace(
        str(replace(result, pairs=0))
    )
    stopped = replace(result, pairs=0, baseline_gap=0.5)
    assert "with highs, which had a gap of 50% after 2.00 s." in normalize_whitespace(str(stopped))


def test_a_long_challenger_stays_out_of_the_headline():
    challenger = f"highs:{','.join(OPTION_SPACES['highs'][True].option_overrides)}"
    result = replace(
        RESULT, confirmed=False, inconclusive=True, challenger=challenger, gap=0.3, baseline_gap=0.02
    )
    assert "The best other recipe against highs: a gap of 30%" in normalize_whitespace(str(result))


def test_the_longest_recipe_fits_one_screen(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    overrides = OPTION_SPACES["highs"][True].option_overrides
    recipe = f"highs:{','.join(overrides)}"
    changes = [f"The solver uses {', '.join(overrides.values())}."]
    result = replace(RESULT, solver=recipe, options=resolve_recipe(recipe).options, changes=changes)
    for each in (result, replace(result, model_file="mix.lp")):
        lines = str(each).partition("\nor, ")[0].splitlines()
        assert sum(len(line) // 80 + 1 for line in lines) <= 16


def test_the_lines_for_a_pyomo_model_run():
    recipe_line, pyomo_line = extract_usage_lines(RESULT)
    for line in (recipe_line, pyomo_line):
        exec(line, {"formulations": formulations, "pyo": pyo, "model": (model := build_mix())})
        assert model.x.value == pytest.approx(3)


def test_the_lines_for_a_file_run(cli):
    Path("my mix.lp").write_text(MIX_LP)
    command, *options = extract_usage_lines(replace(RESULT, model_file="my mix.lp"))
    assert cli(*shlex.split(command)[1:])[0] == 0
    Path("options.txt").write_text("\n".join(options))
    (highs := highspy.Highs()).readOptions("options.txt")
    assert {key: highs.getOptionValue(key)[1] for key in RESULT.options} == RESULT.options


def test_directories_with_different_instances_are_refused():
    write_lp_file("weak/a.lp"), write_lp_file("weak/b.lp"), write_lp_file("strong/b.lp")
    with pytest.raises(InputError, match="strong has no file for a"):
        tune("weak", "strong")


@pytest.mark.parametrize("integer", [False, True])
@pytest.mark.parametrize("name", sorted(OPTION_SPACES.keys() - {"clarabel"}))
def test_the_pyomo_line_of_each_tuned_option_runs(name, integer):
    require_solver(name)
    model = build_mix(pyo.NonNegativeIntegers) if integer else build_mix()
    expected = formulations.solve(model).objective
    (objective,) = model.component_data_objects(pyo.Objective)
    program = Case.of(model).program
    model.del_component("dual")
    for option in OPTION_SPACES[name][integer].option_overrides:
        solver = resolve_recipe(f"{name}:{option}")
        options = solver.options if name == "highs" else solver.get_native_options(program)
        for line in extract_usage_lines(replace(RESULT, solver=solver.name, options=options)):
            (copy := model.clone()).x.value = 0
            exec(line, {"formulations": formulations, "pyo": pyo, "model": copy})
            assert pyo.value(copy.component(objective.name)) == pytest.approx(expected), line
