import numpy as np
import pytest

from formulations.solvers import Status
from tests.support import make_trials, normalize_whitespace, write_results

BASELINE_TIMES = (1.0, 1.01, 0.99, 1.02, 0.98)
NO_SOLUTION = {"objective": None, "verified": False}


def make_scaled_trials(name, factor, **fields):
    return make_trials(name, *(factor * seconds for seconds in BASELINE_TIMES), **fields)


def test_changes_in_time_size_and_software(cli):
    old = write_results(
        make_scaled_trials("a", 1)
        + make_scaled_trials("b", 1)
        + make_scaled_trials("c", 1)
        + make_scaled_trials("gone", 1),
        "old",
    )
    changed = {"nonzeros": 15}
    trials = (
        make_scaled_trials("a", 1.5, **changed)
        + make_scaled_trials("b", 0.5, **changed)
        + make_scaled_trials("c", 1.03, **changed)
    )
    write_results(trials, "new", packages=old.run.packages | {"pyomo": "7.0"})
    status, out, _ = cli("compare", "old", "new")
    assert status == 0
    for expected in (
        "Of 3 cells: 1 slower, 1 faster, 1 not shown to differ.",
        "a 1.00 s 1.50 s 1.50x slower b 1.00 s 500 ms 2.0x faster",
        "nonzeros from 12 to 15.",
        "Only in old: gone on highs",
        "pyomo was 6.11.0 and is now 7.0",
    ):
        assert expected in normalize_whitespace(out)


@pytest.mark.parametrize(
    ("new", "percent", "status"),
    [
        (make_scaled_trials("a", 1), 0, 0),
        (make_scaled_trials("a", 1.07), 5, 1),
        (make_scaled_trials("a", 1.5), 20, 1),
        (make_scaled_trials("a", 1.5), 60, 0),
        (make_scaled_trials("a", 0.2), 20, 0),
        (make_trials("a", 0.5, 2.5, 1.3, 0.7, 1.9), 20, 0),
        (make_trials("a", 1.5, status=Status.TIME_LIMIT, **NO_SOLUTION), 20, 1),
        (make_trials("a", None, status=Status.ERROR, **NO_SOLUTION), 20, 1),
        (make_scaled_trials("a", 0.2, verified=False), 20, 1),
    ],
)
def test_the_gate(cli, new, percent, status):
    write_results(make_scaled_trials("a", 1), "old")
    write_results(new, "new")
    assert cli("compare", "old", "new", "--fail-slower", percent)[0] == status


@pytest.mark.parametrize(
    ("before", "after", "change"),
    [
        ({}, {"objective": 8.0}, "7 to 8"),
        ({}, {"status": Status.INFEASIBLE, **NO_SOLUTION}, "7 to infeasible"),
        ({"status": Status.INFEASIBLE, **NO_SOLUTION}, {}, "infeasible to 7"),
    ],
)
def test_a_changed_optimum_fails_the_gate_and_is_not_faster(cli, before, after, change):
    write_results(make_scaled_trials("a", 1, **before), "old")
    write_results(make_scaled_trials("a", 0.2, **after), "new")
    status, out, _ = cli("compare", "old", "new", "--fail-slower", 20)
    assert status == 1
    assert f"a on highs (m=1) from {change}." in normalize_whitespace(out)
    assert "0 faster" in out


def test_two_runs_of_many_cells_pass_though_each_cell_drifts(cli):
    rng = np.random.default_rng(0)
    for run in ("old", "new"):
        times = 0.001 * rng.lognormal(0, 0.1, (50, 1)) * rng.lognormal(0, 0.12, (50, 20))
        write_results(
            [trial for i, each in enumerate(times.tolist()) for trial in make_trials(f"f{i}", *each)], run
        )
    assert cli("compare", "old", "new", "--fail-slower", 20)[0] == 0


@pytest.mark.parametrize(("digest", "status"), [("same", 1), ("other", 0)])
def test_variability_does_not_hide_a_slowdown_of_the_same_integer_model(cli, digest, status):
    has_variability = (0.5, 2.5, 1.3, 0.7, 1.9)
    write_results(make_trials("a", *has_variability, integers=1, digest="same"), "old")
    write_results(
        make_trials("a", *(1.4 * seconds for seconds in has_variability), integers=1, digest=digest), "new"
    )
    assert cli("compare", "old", "new", "--fail-slower", 20)[0] == status


def test_a_gate_with_nothing_to_compare_does_not_pass(cli):
    write_results(make_scaled_trials("a", 1), "old")
    write_results(make_scaled_trials("b", 1), "new")
    status, _, err = cli("compare", "old", "new", "--fail-slower", 10)
    assert status == 2
    assert "nothing to compare" in err
