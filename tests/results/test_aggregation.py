import math

import pytest

from formulations.solvers import Status
from tests.support import make_trials, normalize_whitespace, write_results

NO_SOLUTION = {"objective": None, "verified": False}
BASELINE_TRIALS = make_trials("a", 0.09) + make_trials("a", 0.39, instance="m=2")


def get_means(results):
    return {(each.formulation, each.solver): each.mean_s for each in results.aggregate_scores["p"]}


def test_the_shifted_mean_charges_failures_at_the_limit():
    results = write_results(
        BASELINE_TRIALS
        + make_trials("b", 0.03)
        + make_trials("b", 0.001, instance="m=2", status=Status.ERROR, **NO_SOLUTION)
    )
    assert list(get_means(results).values()) == pytest.approx([0.19, math.sqrt(0.04 * 10.01) - 0.01])
    assert "shift of 0.01 s" in normalize_whitespace(repr(results))


def test_an_unsupported_instance_is_not_penalized():
    capped = make_trials("a", None, solver="capped", instance="m=2", status=Status.UNSUPPORTED, **NO_SOLUTION)
    results = write_results(BASELINE_TRIALS + make_trials("a", 0.04, solver="capped") + capped)
    assert get_means(results) == pytest.approx({("a", "highs"): 0.19, ("a", "capped"): 0.04})
    assert [each.ratio.value for each in results.aggregate_scores["p"]] == pytest.approx([1, 0.04 / 0.09])
    assert "capped 1 of 2 1 40.0 ms 0.44x 40.0 ms / 90.0 ms" in normalize_whitespace(repr(results))


def test_proving_an_instance_infeasible_is_solving_it():
    results = write_results(
        make_trials("a", 0.09)
        + make_trials("a", 0.39, instance="m=2", status=Status.INFEASIBLE, **NO_SOLUTION)
    )
    assert get_means(results) == pytest.approx({("a", "highs"): 0.19})
    assert len(results.aggregate_scores["p"][0].solved) == 2


def test_a_file_that_cannot_be_read_counts_against_no_solver():
    results = write_results(
        BASELINE_TRIALS + make_trials("a", None, instance="bad", status=Status.ERROR, **NO_SOLUTION)
    )
    assert get_means(results) == pytest.approx({("a", "highs"): 0.19})


def test_a_formulation_that_is_wrong_anywhere_does_not_lead():
    trials = [
        trial
        for i in range(20)
        for name, seconds in (("a", 5.0), ("b", 6.0), ("wrong", 0.01))
        for trial in make_trials(
            name, seconds, instance=str(i), objective=3.0 if (name, i) == ("wrong", 0) else 7.0
        )
    ]
    assert [each.formulation for each in write_results(trials).aggregate_scores["p"]] == ["a", "b", "wrong"]
