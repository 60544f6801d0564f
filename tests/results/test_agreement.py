import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from formulations import InputError
from formulations.reports.sentences import diagnoses
from formulations.results.agreement import check_agreement
from formulations.results.findings import (
    FINDINGS_FILE,
    CompletionMarker,
    OptimumFinding,
    SearchHistory,
    encode_findings,
    read_findings,
)
from formulations.solvers import Status
from tests.analysis.studies import CONFIG, JOB, write_results_with_findings
from tests.support import FORMAT_1_DIRECTORY, make_trials


def make_optimal_trials(formulation, value, solver="highs", **fields):
    return make_trials(formulation, 1.0, objective=value, solver=solver, **fields)


def make_stopped_trials(formulation, bound=None, objective=None, **fields):
    verified = objective is not None
    return make_optimal_trials(
        formulation, objective, status=Status.CUT_OFF, bound=bound, verified=verified, **fields
    )


def compute_agreement(*cells, findings=()):
    return check_agreement([trial for cell in cells for trial in cell], findings, CONFIG)[JOB]


def test_most_formulations_outvote_one():
    agreement = compute_agreement(
        make_optimal_trials("a", 7),
        make_optimal_trials("b", 7),
        make_optimal_trials("c", 8),
        make_stopped_trials("d"),
    )
    assert agreement.agrees == {"a": True, "b": True, "c": False, "d": None}
    assert (agreement.ok, agreement.disputed_pairs) == (False, {("c", "highs")})


def test_without_a_majority_nothing_is_ranked():
    agreement = compute_agreement(
        make_optimal_trials("a", 7), make_optimal_trials("b", 8), make_stopped_trials("vague", bound=5)
    )
    assert agreement.agrees == {"a": False, "b": False, "vague": None}
    assert len(agreement.disputed_pairs) == 3
    assert (
        len(
            compute_agreement(
                make_optimal_trials("a", 7),
                make_optimal_trials("b", 7),
                make_optimal_trials("c", 8),
                make_optimal_trials("d", 9),
            ).disputed_pairs
        )
        == 4
    )


def test_more_solvers_do_not_give_a_formulation_more_votes():
    assert (
        len(
            compute_agreement(
                make_optimal_trials("a", 7),
                make_optimal_trials("a", 7, "cbc"),
                make_optimal_trials("a", 7, "glpk"),
                make_optimal_trials("b", 8),
            ).disputed_pairs
        )
        == 4
    )


def test_most_solvers_outvote_one():
    cells = (
        make_optimal_trials("a", 7),
        make_optimal_trials("a", 7, "glpk"),
        make_optimal_trials("a", 8, "cbc"),
    )
    assert (compute_agreement(*cells).disputed_pairs, compute_agreement(*cells).agrees) == (
        {("a", "cbc")},
        {"a": None},
    )
    assert len(compute_agreement(*cells[1:]).disputed_pairs) == 2
    (sentence,) = diagnoses.build_alerts(
        write_results_with_findings([trial for cell in cells for trial in cell], [])
    )
    assert sentence.endswith("a on cbc is the outlier, and is not ranked there.")


def test_another_formulation_decides_which_solver_is_wrong():
    agreement = compute_agreement(
        make_optimal_trials("a", 7), make_optimal_trials("a", 8, "cbc"), make_optimal_trials("b", 7)
    )
    assert (agreement.disputed_pairs, agreement.agrees) == ({("a", "cbc")}, {"a": True, "b": True})


def test_repeats_that_differ_disagree():
    results = write_results_with_findings(make_optimal_trials("a", 7) + make_optimal_trials("a", 8), [])
    assert "7 from a; 8 from a. None is ranked there." in diagnoses.build_alerts(results)[0]


def test_the_competitors_of_an_unconfirmed_winner_leave_a_range():
    agreement = compute_agreement(
        make_optimal_trials("a", 7),
        make_stopped_trials("b", bound=5, objective=9),
        make_stopped_trials("c", relaxation=6),
    )
    assert (agreement.ok, agreement.agrees["a"], agreement.low, agreement.high) == (True, None, 6, 9)
    alone = compute_agreement(make_optimal_trials("a", 7), make_stopped_trials("b"))
    assert (alone.agrees["a"], alone.low, alone.high) == (None, -math.inf, math.inf)


@pytest.mark.parametrize(
    ("answer", "agrees"),
    [
        ((Status.OPTIMAL, 7.0, 7.0), True),
        ((Status.OPTIMAL, 6.0, 6.0), False),
        ((Status.INFEASIBLE,), False),
        ((Status.TIME_LIMIT, 7.0, 6.0), None),
        ((Status.TIME_LIMIT, 6.5, 6.0), False),
    ],
)
def test_an_untimed_solve_counts(answer, agrees):
    agreement = compute_agreement(
        make_optimal_trials("a", 7),
        make_stopped_trials("b"),
        findings=[OptimumFinding(JOB, "b", "min", *answer)],
    )
    assert agreement.agrees == {"a": agrees, "b": agrees}
    assert agreement.ok == (agrees is not False)


def test_a_solution_that_meets_another_formulations_bound_confirms():
    moved = OptimumFinding(JOB, "b", "min", Status.CUT_OFF, 7.0)
    assert compute_agreement(
        make_optimal_trials("a", 7), make_stopped_trials("b", bound=7), findings=[moved]
    ).agrees == {"a": True, "b": True}


@given(st.lists(st.sampled_from([7.0, 8.0, 9.0]), min_size=1, max_size=7))
def test_only_a_strict_majority_is_ever_ranked(values):
    agreement = compute_agreement(*(make_optimal_trials(str(k), value) for k, value in enumerate(values)))
    for k, value in enumerate(values):
        majority = 2 * values.count(value) > len(values)
        assert ((str(k), "highs") not in agreement.disputed_pairs) == majority
        assert agreement.agrees[str(k)] is (majority if len(values) > 1 else None)


def test_files_side_by_side_get_a_hint():
    hint = "put different problems in a directory"
    assert (
        hint
        in diagnoses.build_alerts(
            write_results_with_findings(
                make_optimal_trials("a.mps.gz", 7) + make_optimal_trials("b.LP", 8), []
            )
        )[0]
    )
    assert (
        hint
        not in diagnoses.build_alerts(
            write_results_with_findings(make_optimal_trials("a", 7) + make_optimal_trials("b", 8), [])
        )[0]
    )


FINDINGS = [SearchHistory(JOB, "é\n", "highs", ((0.1, None, 2.0),)), CompletionMarker(JOB, 3)]


def test_findings_that_were_truncated_anywhere_keep_their_complete_lines(tmp_path):
    content, first = encode_findings(FINDINGS), len(encode_findings(FINDINGS[:1]))
    for end in range(len(content) + 1):
        (tmp_path / FINDINGS_FILE).write_bytes(content[:end])
        complete = (end >= first - 1) + (end >= len(content) - 1)
        assert read_findings(tmp_path) == (FINDINGS[:complete], min(end, (0, first, len(content))[complete]))


@pytest.mark.parametrize("line_end", [b"\r\n", b"\r", b"\n\n"])
def test_findings_as_an_editor_saves_them(tmp_path, line_end):
    (tmp_path / FINDINGS_FILE).write_bytes(
        b"\xef\xbb\xbf" + encode_findings(FINDINGS).replace(b"\n", line_end)
    )
    assert read_findings(tmp_path)[0] == FINDINGS


def test_any_name_and_number_can_be_stored(tmp_path):
    (tmp_path / FINDINGS_FILE).write_bytes(
        encode_findings([SearchHistory(JOB, "\udce9", "a", ((np.float32(1), math.inf, 2),))])
    )
    assert read_findings(tmp_path)[0] == [SearchHistory(JOB, "\\udce9", "a", ((1.0, None, 2.0),))]


def test_malformed_findings_are_refused_and_an_older_directory_has_none(tmp_path):
    (tmp_path / FINDINGS_FILE).write_bytes(encode_findings(FINDINGS).replace(b"{", b"", 1))
    with pytest.raises(InputError, match="line 1, is malformed"):
        read_findings(tmp_path)
    assert read_findings(FORMAT_1_DIRECTORY) == ([], 0)
