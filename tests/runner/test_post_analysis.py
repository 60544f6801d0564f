"""Post-analysis in real runs: child processes, the results directory and resuming."""

import time
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import pyomo.environ as pyo
import pytest

from formulations import benchmark
from formulations.reports.sentences import diagnoses, headlines
from formulations.results.findings import FINDINGS_FILE, CompletionMarker, ModelBreakdown, encode_findings
from formulations.runner import post_analysis
from formulations.solvers import Solution, Status
from formulations.solvers.highs import Highs
from tests.analysis.studies import make_cut_off_solution, run_post_analysis
from tests.support import normalize_whitespace, write_toy_script

LOOSE = """
    @toy.formulation
    def loose(need):
        model = plain(need)
        model.enough.deactivate()
        return model
"""


@dataclass(frozen=True)
class SlowOnRows(Highs):
    """Runs into its limit on any model that has a constraint."""

    def load(self, program, settings):
        if program.size.rows == 1:
            return lambda: time.sleep(settings.time_limit) or Solution(Status.TIME_LIMIT)
        return super().load(program, settings)


def test_a_wrong_model_does_not_win_a_race_and_resuming_computes_only_what_is_missing():
    def run_study():
        return benchmark(
            write_toy_script(LOOSE), solvers=[SlowOnRows()], seeds=[3, 1], race=True, repeats=1, out="out"
        )

    results = run_study()
    assert {trial.status for trial in results.records if trial.formulation == "toy-plain"} == {Status.CUT_OFF}
    assert not results.ok
    assert not any(cell.verdict for cell in results.cells)
    sentence = "toy-loose reaches 0 with a solution that toy-plain forbids: it breaks enough by 7."
    assert sentence in normalize_whitespace(repr(results))
    assert {each.job.seed for each in results.findings if isinstance(each, ModelBreakdown)} == {3}
    # Killed while it wrote the second job's findings, which loses that job's solutions too.
    first = encode_findings(each for each in results.findings if each.job.seed == 3)
    Path("out", FINDINGS_FILE).write_bytes(first + b'{"kind":"ans')
    assert run_study().findings == results.findings


def test_a_step_that_hangs_or_fails_costs_only_its_own_finding(monkeypatch):
    def block_analysis(*_):
        time.sleep(600)

    monkeypatch.setattr(post_analysis, "transfer_solution", block_analysis)
    monkeypatch.setattr(post_analysis, "GRACE_PERIOD_S", 0.0)
    monkeypatch.setattr(post_analysis, "DIAGNOSIS_TIMEOUT_S", 0.5)
    monkeypatch.setattr(post_analysis, "compute_breakdown", lambda *_: 1 / 0)
    results = benchmark(write_toy_script(LOOSE), repeats=1)
    assert [type(finding) for finding in results.findings] == [CompletionMarker]
    assert diagnoses.build_alerts(results)[0].endswith("None is ranked there.")


def make_model(optimum):
    model = pyo.ConcreteModel()
    model.x = pyo.Var()
    model.floor = pyo.Constraint(expr=model.x >= optimum)
    model.cost = pyo.Objective(expr=model.x)
    return model


@pytest.mark.parametrize("is_cut_off", list(product([False, True], repeat=3)))
def test_a_wrong_third_formulation_never_wins_after_two_others_agree(is_cut_off):
    models = {"wrong": make_model(0), "a": make_model(4), "b": make_model(4)}
    stopped = {name: make_cut_off_solution() for name, flag in zip(models, is_cut_off, strict=True) if flag}
    results = run_post_analysis(models, stopped=stopped)
    winner = results.overall["p"][0].best
    assert (winner is None) == (stopped.keys() >= {"a", "b"})
    if winner:
        assert (winner.name != "wrong", winner.finished, winner.agrees) == (True, True, True)
    assert "use wrong" not in headlines.build_headlines(results)[0]
