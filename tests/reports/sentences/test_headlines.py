import itertools

import pytest

from formulations.reports.formatting import format_seconds
from formulations.solvers import Status
from tests.support import make_trials, normalize_whitespace, write_results

NO_SOLUTION = {"objective": None, "verified": False}


def get_verdicts(results):
    return dict(zip(results.summary.formulation, results.summary.verdict, strict=True))


def test_verdicts_and_their_reasons():
    results = write_results(
        make_trials("slow", 8.0, 8.1, 7.9, iterations=7700)
        + make_trials("quick", 1.0, 1.01, 0.99, iterations=1000)
        + make_trials("heavy", 3.0, 3.1, 2.9, iterations=500)
        + make_trials("stuck", 10.0, status=Status.TIME_LIMIT, **NO_SOLUTION)
    )
    assert get_verdicts(results) == {
        "quick": "fastest",
        "heavy": "slower",
        "slow": "slower",
        "stuck": "slower",
    }
    assert list(results.summary.ratio) == pytest.approx([1, 3, 8, 10])
    text = normalize_whitespace(repr(results))
    assert text.startswith("For p, use quick on highs. It is fastest at 1.00 s, 3.0x ahead of heavy.")
    assert "8.0x faster than slow: 7.7x fewer iterations and 1.04x less time per iteration." in text
    assert "3.0x faster than heavy: 6.0x less time per iteration, despite 2.0x more iterations." in text
    assert "> 10.0 s" in text


def test_a_close_second_makes_a_tie():
    results = write_results(
        make_trials("a", 1.0, 1.0) + make_trials("b", 1.05, 1.05) + make_trials("c", 3.0, 3.0)
    )
    assert get_verdicts(results) == {"a": "tie", "b": "tie", "c": "slower"}


def test_a_wrong_answer_loses_its_fast_time():
    wrong = make_trials("wrong", 0.1) + make_trials(
        "wrong", 0.1, verified=False, message="Row 3 is violated."
    )
    results = write_results(wrong + make_trials("right", 5.0))
    assert get_verdicts(results) == {"right": "fastest", "wrong": ""}
    assert normalize_whitespace(repr(results)).startswith(
        "wrong failed verification on highs (m=1) and is not ranked there: Row 3"
    )


@pytest.mark.parametrize(
    ("other", "agree"),
    [
        ({"objective": 7.0000015}, True),
        ({"objective": 7.00001}, False),
        ({"objective": 7.1, "solver": "cbc"}, False),
        ({"objective": 7.1, "seed": 1}, True),
        ({"objective": 7.5, "bound": 6.9, "integers": 1}, True),
        ({"objective": 7.5, "bound": 7.2, "integers": 1}, False),
        ({"objective": 7.0005, "integers": 1}, True),
        ({"objective": 6.9995, "integers": 1}, False),
        ({"objective": 6.9995, "integers": 1, "sense": "max"}, True),
        ({"objective": 6.0, "status": Status.TIME_LIMIT, "integers": 1}, False),
        ({"bound": 8.0, "status": Status.CUT_OFF, **NO_SOLUTION}, False),
        ({"bound": 6.0, "status": Status.CUT_OFF, **NO_SOLUTION}, True),
        ({"status": Status.INFEASIBLE, **NO_SOLUTION}, False),
        ({"status": Status.UNBOUNDED, **NO_SOLUTION}, False),
        ({"status": Status.UNSUPPORTED, **NO_SOLUTION}, True),
    ],
)
def test_agreement_with_an_optimum_of_seven(other, agree):
    results = write_results(make_trials("a", 1.0) + make_trials("b", 5.0, **other))
    assert results.ok == agree == any(results.summary.verdict)


def test_an_unbounded_model_and_its_infeasible_dual_agree():
    primal = make_trials("primal", 1.0, status=Status.UNBOUNDED, **NO_SOLUTION)
    assert write_results(
        primal + make_trials("dual", 1.0, status=Status.INFEASIBLE, sense="max", **NO_SOLUTION)
    ).ok
    assert not write_results(
        primal + make_trials("other", 1.0, status=Status.INFEASIBLE, **NO_SOLUTION), "second"
    ).ok


def test_the_headline_names_the_best_pair_and_all_pairs_are_ranked_together():
    times = {("a", "highs"): 4.0, ("b", "highs"): 2.0, ("a", "cbc"): 1.0, ("b", "cbc"): 8.0}
    trials = [
        t for (name, on), s in times.items() for t in make_trials(name, s, 1.01 * s, 0.99 * s, solver=on)
    ]
    results = write_results(trials)
    assert normalize_whitespace(repr(results)).startswith(
        "For p, use a on cbc. It is fastest at 1.00 s, 2.0x ahead of b on highs."
    )
    summary = results.summary.set_index(["formulation", "solver"]).loc[list(times)]
    assert list(summary.verdict) == ["slower", "fastest", "fastest", "slower"]
    assert list(summary.overall_verdict) == ["slower", "slower", "fastest", "slower"]
    assert list(summary.overall_ratio) == pytest.approx([4, 2, 1, 8])
    assert list(summary.agrees) == [True] * 4


def test_one_formulation_over_instances_says_which_solver_to_use():
    trials = [
        trial
        for size in range(1, 9)
        for solver, factor in (("highs", 3), ("highs-ipx", 1))
        for trial in make_trials("netlib", factor * size, solver=solver, instance=f"lp{size}")
    ]
    results = write_results(trials, study={"time_limit": 99.0})
    assert normalize_whitespace(repr(results)).startswith(
        "For p, use highs-ipx. It solved 8 of 8 instances in a mean of 3.77 s, 3.0x ahead of highs."
    )
    assert results.summary.agrees.isna().all()


def test_a_lead_that_rests_on_few_instances_is_not_called_certain():
    times = {"a": (1.0, 1.0, 2.0), "b": (9.0, 0.5, 2.0)}
    trials = [
        t for name in times for i, s in enumerate(times[name]) for t in make_trials(name, s, instance=str(i))
    ]
    assert "1.66x ahead of b, though other instances could change that." in normalize_whitespace(
        repr(write_results(trials))
    )


def test_a_winner_that_no_other_formulation_confirms_is_not_recommended():
    stopped = {"status": Status.TIME_LIMIT, "integers": 1, "objective": 9.0, "bound": 5.0}
    results = write_results(
        make_trials("a", 1.0, 1.1, 0.9, integers=1, bound=7.0) + make_trials("b", 10, 10, 10, **stopped)
    )
    text = normalize_whitespace(repr(results))
    assert text.startswith(
        "For p, a on highs is fastest at 997 ms, over 10x ahead of b, but no competitor confirmed"
    )
    assert "its optimum of 7: they put it between 5 and 9." in text
    assert "feasible, and optimal by the solver's bound" in text
    assert results.summary.agrees.isna().all()


@pytest.mark.parametrize(
    ("problems", "formulations", "solvers", "instances"),
    [(1, 4, 20, 1), (2, 4, 20, 1), (1, 50, 1, 1), (1, 1, 7, 100), (2, 4, 2, 3), (30, 3, 2, 1), (1, 2, 1, 5)],
)
@pytest.mark.parametrize(
    "fields", [{}, {"integers": 1, "nodes": 9}, {"verified": False, "message": "Wrong. " * 40}]
)
def test_the_terminal_gets_one_screen(problems, formulations, solvers, instances, fields):
    trials = [
        trial
        for p, f, s, i in itertools.product(*map(range, (problems, formulations, solvers, instances)))
        for trial in make_trials(
            f"chebyshev-sparse-bounding-{f}",
            *(fraction * (1 + f + s) for fraction in (1, 1.01, 0.99)),
            problem=f"problem{p}",
            solver=f"highs-ipx:presolve=off,seed={s}",
            instance=f"m={i}",
            **fields,
        )
    ]
    assert len(repr(write_results(trials)).splitlines()) <= 60


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.00004321, "43.2 µs"),
        (0.000871, "0.871 ms"),
        (0.01234, "12.3 ms"),
        (0.9996, "1.00 s"),
        (1234.5, "1,230 s"),
    ],
)
def test_seconds(value, text):
    assert format_seconds(value) == text


def test_a_wide_lead_on_one_order_is_neither_a_win_nor_called_close():
    text = normalize_whitespace(
        repr(
            write_results(
                make_trials("a", 1.0, integers=1, nodes=1) + make_trials("b", 15.0, integers=1, nodes=15)
            )
        )
    )
    assert text.startswith("For p, a on highs took 1.00 s, 15x ahead of b. That could be chance")
    assert "a was, perhaps by chance, 15x faster than b: 15x fewer nodes." in text
