import itertools

import numpy as np
import pytest

from formulations import benchmark
from formulations.solvers import Status
from tests.runner.fakes import DelayedSolver
from tests.runner.simulation import compute_verdicts, simulate_schedule
from tests.support import write_toy_script


def join_names(trials):
    return "".join(trial.formulation for trial in trials)


def test_repeats_are_interleaved_and_stop_at_ten_seconds_or_a_limit():
    seconds = {"a": 1, "b": 4, "c": 30, "d": 999}
    assert join_names(simulate_schedule(seconds)[0]) == "abcd" + "ab" * 2 + "aa"
    assert join_names(simulate_schedule(seconds, repeats=3)[0]) == "abcd" + "abc" * 2


@pytest.mark.parametrize("order", list(itertools.permutations("abcd")))
def test_a_race_finds_the_same_leaders_in_any_order(order):
    seconds = {"a": 2.0, "b": 2.1, "c": 40.0, "d": 200.0}
    trials, spent = simulate_schedule({name: seconds[name] for name in order}, race=True)
    assert sorted(join_names(trials)) == sorted("ab" * 5 + "cd")
    assert all(
        trial.status == Status.CUT_OFF and trial.solve_s >= 6 for trial in trials if trial.formulation > "b"
    )
    assert spent < 45  # against 1,220 for five of each


@pytest.mark.parametrize(
    ("sizes", "wasted"), [({"a": 1, "b": 2, "c": 3}, 0), ({"a": 3, "b": 2, "c": 1}, 2 * 3)]
)
def test_a_race_starts_with_the_smallest_model_and_a_budget_of_the_building_time(sizes, wasted):
    seconds = {"c": 90.0, "b": 40.0, "a": 2.0}
    trials, spent = simulate_schedule(seconds, measure_cost=lambda name: (sizes[name], 1.0), race=True)
    assert sorted(join_names(trials)) == sorted("aaaaabc")
    assert spent == 5 * 2 + 2 * 6 + wasted


def make_lognormal_time(rng, seconds, sigma):
    return lambda seed: seconds * rng.lognormal(0, sigma)


def test_a_race_leaves_no_tie_that_more_repeats_could_settle():
    rng = np.random.default_rng(0)
    for _ in range(200):
        trials, _ = simulate_schedule(
            {"a": make_lognormal_time(rng, 0.1, 0.03), "b": make_lognormal_time(rng, 0.13, 0.03)}, race=True
        )
        assert all(
            join_names(trials).count(name) == 5
            for name, verdict in compute_verdicts(trials).items()
            if verdict != "slower"
        )


def test_quick_solves_and_close_comparisons_get_more_repeats():
    assert len(simulate_schedule({"a": 0.002})[0]) == 20
    assert len(simulate_schedule({"a": 0.002}, repeats=2)[0]) == 2
    times = itertools.cycle([0.5, 0.7, 0.9])
    trials, _ = simulate_schedule({"a": 0.55, "close": lambda seed: next(times), "far": 1.5})
    assert sum(trial.formulation == "far" for trial in trials) == 5
    assert sum(trial.formulation == "close" for trial in trials) > 5


def make_variable_time(rng, seconds, kind):
    """Log-normal, or like MIPLIB's gt2, where some orders are 15 times quicker."""
    if kind == "rare":
        return lambda seed: seconds * rng.lognormal(0, 0.2) / (15 if rng.random() < 0.2 else 1)
    return make_lognormal_time(rng, seconds, kind)


@pytest.mark.parametrize(
    ("seconds", "kind", "race"),
    [(60.0, 0.4, False), (0.3, 0.6, False), (0.3, "rare", False), (60.0, 0.4, True), (1.5, 0.6, True)],
)
def test_variability_wins_nothing_and_hides_no_threefold_difference(seconds, kind, race):
    rng, false_count, found = np.random.default_rng(0), 0, 0
    config = {"integers": 1, "race": race, "time_limit": 1000}
    for _ in range(40):
        alike = dict.fromkeys("abcd", make_variable_time(rng, seconds, kind))
        false_count += "slower" in compute_verdicts(simulate_schedule(alike, **config)[0]).values()
        apart = {"a": make_variable_time(rng, 3 * seconds, kind), "b": make_variable_time(rng, seconds, kind)}
        found += compute_verdicts(simulate_schedule(apart, **config)[0]) == {"a": "slower", "b": "fastest"}
    assert false_count <= 4
    assert found >= 36


@pytest.mark.parametrize("race", [False, True])
def test_one_slow_permutation_decides_nothing(race):
    times = iter([999.0, *[1.0] * 99])
    trials, _ = simulate_schedule({"a": lambda seed: next(times), "b": 1.0}, integers=1, race=race)
    assert set(compute_verdicts(trials).values()) == {"tie"}
    trials, _ = simulate_schedule({"a": 999.0, "b": 1.0}, integers=1, race=race)
    assert compute_verdicts(trials) == {"a": "slower", "b": "fastest"}
    assert join_names(trials).count("a") >= 3


def test_integer_models_that_all_time_out_are_not_repeated():
    assert join_names(simulate_schedule({"a": 999.0, "b": 999.0}, integers=1)[0]) == "ab"


def test_fifty_copies_on_a_busy_machine_tie():
    rng = np.random.default_rng(0)

    def sample_time(seed):
        return 0.001 * rng.lognormal(0, 0.15) + (rng.uniform(0.003, 0.02) if rng.random() < 0.15 else 0)

    for repeats in (None, None, 1, 2, 5):
        trials, _ = simulate_schedule({f"copy{i}": sample_time for i in range(50)}, repeats=repeats)
        assert set(compute_verdicts(trials).values()) == {"tie"}


@pytest.mark.parametrize("integers", [0, 1])
@pytest.mark.parametrize("outlier_s", [0.5, 5.0, 30.0, 250.0])
def test_a_race_over_seeds_reaches_the_full_runs_verdict(outlier_s, integers):
    """`a` is ten times faster on nine seeds, and takes `outlier_s` seconds to the 1 s of `b` on the tenth."""
    seconds = {
        "a": lambda seed: outlier_s if seed == 4 else 1.0,
        "b": lambda seed: 1.0 if seed == 4 else 10.0,
    }
    (full, cost), (raced, race_cost) = (
        simulate_schedule(seconds, seeds=10, integers=integers, race=on) for on in (False, True)
    )
    assert compute_verdicts(raced) == compute_verdicts(full)
    assert compute_verdicts(full)["a"] == ("fastest" if outlier_s < 100 else "tie")
    assert race_cost < (1 if outlier_s < 10 else 2.5) * cost


@pytest.mark.parametrize("race", [False, True])
def test_a_schedule_resumes_from_any_point(race):
    seconds = {"c": 40.0, "a": 2.0, "b": 2.1}
    expected, _ = simulate_schedule(seconds, race=race)
    for done in range(len(expected) + 1):
        resumed, _ = simulate_schedule(seconds, expected[:done], race=race)
        assert sorted((t.formulation, t.repeat) for t in resumed) == sorted(
            (t.formulation, t.repeat) for t in expected
        )


def test_a_real_race():
    solver = DelayedSolver({20: 60, 40: 60, 60: 60, 2: 0.1})
    summary = benchmark(
        "lad-bounding", "lad-dual", "lad-splitting", m=20, n=2, solvers=solver, race=True
    ).summary
    assert list(summary.formulation)[:1] == ["lad-dual"]
    assert list(summary.status) == ["optimal", "cut_off", "cut_off"]
    assert list(summary.verdict) == ["fastest", "slower", "slower"]
    assert list(summary.trials) == [5, 1, 1]


def test_a_race_continues_after_a_model_that_cannot_be_built():
    models = write_toy_script("""
        @toy.formulation
        def broken(need):
            raise KeyError("depot")
    """)
    trials = benchmark(models, race=True, repeats=1).trials.set_index("formulation")
    assert trials.status.to_dict() == {"toy-broken": "error", "toy-plain": "optimal"}
    assert "depot" in trials.message["toy-broken"]


def test_a_real_race_over_seeds_reruns_the_leaders_cut_off():
    models = write_toy_script("""
        def padded(need, rows):
            model = plain(need)
            model.idle = pyo.Constraint(range(rows - 1), rule=lambda model, i: model.x <= 99 + i)
            return model

        toy = Problem("toy", instance=instance)
        toy.formulation(lambda need: padded(need, 3 if need == 4 else 1), name="a")
        toy.formulation(lambda need: padded(need, 1 if need == 4 else 4), name="b")
    """)
    solver = DelayedSolver({1: 0.04, 3: 0.15, 4: 0.4})
    results = benchmark(models, solvers=solver, seeds=range(10), race=True, repeats=1)
    assert list(results.summary.verdict) == ["fastest", "slower"]
    assert list(results.trials.query("formulation == 'toy-a' and seed == 0").status) == ["cut_off", "optimal"]
