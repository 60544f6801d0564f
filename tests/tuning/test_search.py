"""The search and the confirmation, on simulated times."""

import math
from dataclasses import replace
from statistics import geometric_mean

import pytest

from formulations.core.program import Size
from formulations.tuning.candidates import AUTO
from formulations.tuning.confirmation import Confirmation
from formulations.tuning.search import CandidateSearch
from tests.tuning.simulation import PLAIN, SimulatedEvaluator, make_search_space, make_time_function


def run_search(evaluator, **settings):
    search = CandidateSearch(make_search_space(**settings), evaluator)
    search.run_search()
    return search


def make_pair(is_mip):
    (default,) = make_search_space(is_mip).defaults
    return replace(default, overrides=("presolve=off",)), default


def run_confirmation(evaluator, is_mip=False):
    (confirmation := Confirmation()).compare_times(evaluator, make_pair(is_mip), 4, is_mip)
    return confirmation


def test_only_overrides_with_a_gain_are_combined():
    evaluator = SimulatedEvaluator(
        make_time_function(8, {"dual+": 0.5, "ipx": 0.99, "hipo": 3, "presolve": 0.7, "scale": 0.8})
    )
    assert run_search(evaluator).find_best().recipe == "dual+highs:presolve=off,simplex_scale_strategy=0"


def test_unhelpful_initial_overrides_are_removed():
    evaluator = SimulatedEvaluator(make_time_function(8, {"restart": 0.5, "pscost": 0.7, "rins": 1.1}))
    recipe = run_search(evaluator, is_mip=True).find_best().recipe
    assert recipe == "highs:mip_allow_restart=false,mip_pscost_minreliable=0"


def test_gains_of_many_options_accumulate():
    factors = dict.fromkeys(("feasibility_jump", "presolve", "effort", "pscost"), 0.8) | {"at_nodes": 3}
    best = run_search(SimulatedEvaluator(make_time_function(8, factors)), is_mip=True).find_best()
    assert [text in best.recipe for text in factors] == [True] * 4 + [False]


def test_small_gains_accumulate_despite_performance_variability():
    factors = dict.fromkeys(("rins", "restart", "at_nodes", "jump"), 0.8) | {"pscost": 1.25, "pool": 1.25}
    get_seconds = make_time_function(1, factors)
    winners = [
        run_search(SimulatedEvaluator(get_seconds, 0.3, seed), is_mip=True).find_best() for seed in range(4)
    ]
    assert geometric_mean(get_seconds(each, 0) for each in winners) < 1.2 * 0.8**4


def test_an_integer_recipe_that_crashes_on_a_later_order_cannot_win():
    times = make_time_function(8, {"effort": 0.1, "restart": 0.5})
    evaluator = SimulatedEvaluator(
        lambda each, job: None if "effort" in each.recipe and evaluator.log[-1][1] == 3 else times(each, job)
    )
    best = run_search(evaluator, is_mip=True).find_best()
    assert ("effort" in best.recipe, "restart" in best.recipe) == (False, True)


def test_one_outlier_does_not_decide_between_finalists():
    def seconds(candidate, _):
        first = evaluator.log[-1][1] == 0
        return {"highs-ipx": 1.0, "dual+highs-ipx": 0.85 if first else 1.3}.get(candidate.recipe, 3.0)

    evaluator = SimulatedEvaluator(seconds)
    assert run_search(evaluator).find_best().recipe == "highs-ipx"


def test_slower_candidates_cost_no_more_than_the_best_time():
    evaluator = SimulatedEvaluator(lambda candidate, _: 1e4 if candidate.change_count else 2.0, time_limit=40)
    assert run_search(evaluator).find_best().recipe == "highs"
    assert evaluator.spent <= 15 * 2.0


def test_a_slow_default_is_never_waited_for():
    evaluator = SimulatedEvaluator(make_time_function(1e4, {"dual+": 1e-4}), time_limit=40)
    assert run_search(evaluator).find_best().recipe == "dual+highs"
    assert evaluator.spent < 150


def test_a_candidate_that_crashes_cannot_win():
    times = make_time_function(8, {"ipx": 0.1, "presolve": 0.5})
    evaluator = SimulatedEvaluator(
        lambda each, job: None if "ipx" in each.recipe and job else times(each, job), instances=2
    )
    assert run_search(evaluator).find_best().recipe == "highs:presolve=off"


def test_one_recipe_serves_all_instances():
    def seconds(candidate, instance):
        return make_time_function(10**instance, {"ipx": (0.5, 0.5, 30)[instance], "presolve": 0.7})(
            candidate, instance
        )

    assert run_search(SimulatedEvaluator(seconds, instances=3)).find_best().recipe == "highs:presolve=off"


def test_the_baseline_is_the_fastest_formulation():
    variants = [replace(PLAIN, formulation=index, digest=str(index)) for index in range(3)]
    evaluator = SimulatedEvaluator(
        lambda each, _: (9, 4, 6)[each.formulation] * (0.1 if "ipx" in each.recipe else 1)
    )
    assert (
        run_search(evaluator, variants=variants)
        .find_best(make_search_space(variants=variants).defaults)
        .formulation
        == 1
    )


def test_the_best_candidate_is_kept_at_the_deadline():
    evaluator = SimulatedEvaluator(make_time_function(8, {"ipx": 0.5}), budget=20)
    search = run_search(evaluator)
    assert (search.find_best().recipe, search.timed_out) == ("highs-ipx", True)
    assert evaluator.get_remaining_s() >= 6


@pytest.mark.parametrize("auto_choice", ["highs", "highs-ipx", "dual+highs"])
@pytest.mark.parametrize("budget", [8.8, 11, 20, 100])
def test_ipx_is_found_and_confirmed_where_the_default_never_finishes(auto_choice, budget):
    def get_seconds(candidate, _):
        return 1 if (auto_choice if candidate.base == AUTO else candidate.recipe) == "highs-ipx" else 1e3

    evaluator = SimulatedEvaluator(get_seconds, budget=budget, time_limit=budget / 3)
    evaluator.auto_choice = auto_choice
    winner = run_search(evaluator, extra_bases=[AUTO]).find_best()
    assert (evaluator.log[0][0].recipe, winner.recipe) == ("auto", "highs-ipx")
    (confirmation := Confirmation()).compare_times(evaluator, (winner, make_pair(False)[1]), 4, False)
    assert confirmation.is_confirmed
    assert evaluator.spent <= budget


def test_the_search_continues_from_the_choice_of_auto():
    evaluator = SimulatedEvaluator(
        make_time_function(8, {"auto": 0.1, "tighten+subtour": 0.1, "presolve=off": 0.5})
    )
    evaluator.auto_choice = "tighten+subtour+highs:mip_allow_restart=false"
    best = run_search(evaluator, is_mip=True, extra_bases=[AUTO]).find_best()
    assert best.recipe == "tighten+subtour+highs:presolve=off"


def test_integer_rewrites_are_combined_although_they_add_rows():
    chains = [(), ("tighten",), ("subtour",), ("disaggregate",), ("tighten", "subtour")]
    variants = [
        replace(PLAIN, steps=each, digest=str(each), size=Size(100 ** len(each), 9, 9)) for each in chains
    ]
    evaluator = SimulatedEvaluator(make_time_function(8, {"tighten": 0.8, "subtour": 0.2, "restart": 0.5}))
    best = run_search(evaluator, is_mip=True, variants=variants).find_best()
    assert best.recipe == "tighten+subtour+highs:mip_allow_restart=false"


def test_an_unsolved_lp_uses_the_whole_budget():
    evaluator = SimulatedEvaluator(make_time_function(1e9, {}), budget=300, time_limit=100)
    run_search(evaluator)
    assert evaluator.spent == pytest.approx(300)


@pytest.mark.parametrize(("gap", "is_confirmed"), [(0.01, True), (0.2, False)])
def test_if_nothing_finishes_gaps_are_compared_at_equal_time(gap, is_confirmed):
    def get_gap(candidate, _):
        return gap if "presolve=off" in candidate.recipe else 0.2

    evaluator = SimulatedEvaluator(make_time_function(1e9, {}), gap=get_gap)
    assert ("presolve=off" in run_search(evaluator, is_mip=True).find_best().recipe) == is_confirmed
    evaluator = SimulatedEvaluator(make_time_function(1e9, {}), gap=get_gap, budget=300, time_limit=100)
    run_search(evaluator, is_mip=True)
    (confirmation := Confirmation()).compare_gaps(evaluator, make_pair(True), 1, 5)
    assert (confirmation.is_confirmed, confirmation.speedup) == (is_confirmed, None)
    assert [run.seconds for run in confirmation.winner] == [run.seconds for run in confirmation.default]
    assert 290 < evaluator.spent <= 300


def test_a_falling_gap_earns_a_longer_solve():
    def get_gap(_, seconds):
        return 0.1 * math.log(60 / seconds)

    evaluator = SimulatedEvaluator(make_time_function(60, {}), gap=get_gap, budget=300, time_limit=100)
    search = run_search(evaluator, is_mip=True)
    assert search.get_finished_times(best := search.find_best()) == [60]
    assert search.estimate_solve_s(best) == pytest.approx(60)


def test_the_confirmation_uses_new_blocks_and_every_instance():
    evaluator = SimulatedEvaluator(make_time_function(8, {"presolve": 0.25}), instances=5)
    assert run_confirmation(evaluator).speedup.value == pytest.approx(4)
    assert sorted({block for _, block in evaluator.log}) == [5, 6, 7, 8, 9]


def test_a_default_that_does_not_finish_gives_a_lower_bound():
    confirmation = run_confirmation(
        SimulatedEvaluator(make_time_function(1e4, {"presolve": 1e-4}), budget=60)
    )
    assert (confirmation.is_confirmed, confirmation.is_lower_bound, len(confirmation.winner)) == (
        True,
        True,
        3,
    )
    assert 10 < confirmation.speedup.value < 20
    assert confirmation.speedup.high is None


def test_the_false_positive_rate_is_below_5_percent():
    findings = [
        run_confirmation(SimulatedEvaluator(make_time_function(1, {}), 0.5, seed), is_mip=True).is_confirmed
        for seed in range(300)
    ]
    assert sum(findings) <= 0.05 * len(findings)


def test_the_interval_covers_the_true_speedup():
    evaluators = [
        SimulatedEvaluator(make_time_function(1, {"presolve": 0.5}), 0.3, seed) for seed in range(300)
    ]
    ratios = [run_confirmation(evaluator, is_mip=True).speedup for evaluator in evaluators]
    assert sum(ratio.low <= 2 <= ratio.high for ratio in ratios) >= 0.9 * len(ratios)
    assert math.exp(sum(math.log(ratio.value) for ratio in ratios) / len(ratios)) == pytest.approx(
        2, rel=0.05
    )
