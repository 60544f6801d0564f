"""`tune` chooses only among formulations whose optima agree."""

from dataclasses import dataclass

import pytest

from formulations import FormulationsError, tune
from formulations.core.solution import Solution, Status
from formulations.runner.post_analysis import PostAnalysis
from formulations.solvers.highs import Highs
from tests.support import normalize_whitespace, write_toy_script

# Each has two rows, so that RowLimited never solves it. `plain` has one, and the optimum 4.
FORMULATION = """
@toy.formulation
def {name}(need):
    model = plain(need)
    model.extra = pyo.Constraint(expr={constraint})
    return model
"""


@dataclass(frozen=True)
class RowLimited:
    """HiGHS on a program with one row. Any other runs into the time limit, without a bound."""

    name: str = "limited"

    def describe(self, settings):
        return {}

    def load(self, program, settings):
        if program.size.rows == 1 and program.cost.size == 2 and not program.maximize:
            return Highs().load(program, settings)
        return lambda: Solution(Status.TIME_LIMIT, seconds=settings.time_limit)


def tune_formulations(constraints, names, **settings):
    source = "".join(FORMULATION.format(name=name, constraint=each) for name, each in constraints.items())
    return tune(write_toy_script(source), *names, solvers=RowLimited(), **settings)


def test_an_optimum_that_no_trial_reached_is_compared():
    """Two formulations agree, which must not end the comparison before the third."""
    constraints = {"redundant": "model.x <= 9", "stricter": "model.x >= 7"}
    with pytest.raises(FormulationsError, match=r"different optima.*plain has 4.*stricter has 7.*None is"):
        tune_formulations(constraints, [])


def test_an_infeasible_formulation_disagrees():
    with pytest.raises(FormulationsError, match=r"plain has 4.*empty is infeasible"):
        tune_formulations({"empty": "model.x + model.y <= 1"}, [])


def test_agreement_on_every_instance_allows_a_switch():
    result = tune_formulations({"redundant": "model.x <= 9"}, ["toy-redundant", "toy-plain"], seeds=[0, 1])
    assert result.formulation == "toy-plain"
    assert "Left out" not in str(result)


def test_without_agreement_the_first_formulation_stays(monkeypatch):
    monkeypatch.setattr(
        PostAnalysis, "_run_analysis", lambda *_: None
    )  # as when each untimed solve times out
    result = tune_formulations({"redundant": "model.x <= 9"}, ["toy-redundant", "toy-plain"])
    assert (result.formulation, result.baseline_formulation) == ("toy-redundant", "toy-redundant")
    assert (
        "Left out of the choice: toy-plain. Agreement with the optimum of toy-redundant"
        in normalize_whitespace(str(result))
    )
