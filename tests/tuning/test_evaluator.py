"""Trials that each pass verification, but contradict each other."""

from pathlib import Path
from unittest.mock import Mock

from formulations.results.metadata import RunConfig
from formulations.results.trial import TrialOutcome
from formulations.rewrites.recipe import Recipe
from formulations.solvers.highs import Highs
from formulations.tuning.candidates import Candidate
from formulations.tuning.evaluator import LocalCandidateEvaluator
from tests.support import make_trials

HIGHS = Recipe.parse("highs")
FIRST, SECOND = Candidate(0, HIGHS, overrides=("presolve=off",)), Candidate(0, HIGHS)


def list_dropped(*claims):
    """Each claim is a formulation, and the optimum of a minimisation with a bound that matches it."""
    trials = [
        make_trials(name, 1.0, objective=value, bound=value, integers=1, digest="d")[0]
        for name, value in claims
    ]
    plan = Mock(config=RunConfig(), jobs=[Mock(formulations=["a"])], solvers={"highs": Highs()})
    executor, store = Mock(), Mock(path=Path(), get_trials=lambda _: [])
    executor.open_job().run_trial.side_effect = map(TrialOutcome, trials)
    evaluator = LocalCandidateEvaluator(plan, executor, store)
    for candidate in (FIRST, SECOND):
        evaluator.evaluate_candidate(candidate, 0, 10)
    return list(evaluator.dropped)


def test_a_bound_that_a_solution_contradicts_is_dropped_whichever_came_first():
    assert list_dropped(("a", 9.0), ("a", 7.0)) == [FIRST]
    assert list_dropped(("a", 7.0), ("a", 9.0)) == [SECOND]
    assert list_dropped(("a", 7.0), ("a", 7.0)) == []
