import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from formulations import InputError, Results
from formulations.results import serialization
from formulations.results.store import open_store
from formulations.results.trial import TrialOutcome
from tests.support import FORMAT_1_DIRECTORY, make_trials, write_results

TRIALS = make_trials("f", *range(1, 21))
SAVE_VARIANTS = {
    "as written": lambda text: text,
    "LF": lambda text: text.replace(b"\r\n", b"\n"),
    "CR": lambda text: text.replace(b"\r\n", b"\r"),
    "no final line end": bytes.rstrip,
    "BOM": lambda text: b"\xef\xbb\xbf" + text,
    "blank rows": lambda text: text.replace(b"\r\n", b"\r\n\r\n,,,\r\n"),
    "half a row": lambda text: text + b'p,f,highs,"m=',
    "blank rows, then half a row": lambda text: text + b"\r\n\r\np,f,hi",
}


def edit_and_resume(change):
    """Edit a directory's trials.csv, then add one more trial to it."""
    results, path = write_results(TRIALS[:-1]), Path("stored-results/trials.csv")
    path.write_bytes(change(path.read_bytes()))
    with open_store(results.path, results.run) as store:
        store.add_outcome(TrialOutcome(TRIALS[-1]))


@pytest.mark.parametrize("variant", SAVE_VARIANTS)
def test_resuming_keeps_every_complete_row_however_the_file_was_saved(variant):
    edit_and_resume(SAVE_VARIANTS[variant])
    assert Results("stored-results").records == TRIALS


@pytest.mark.parametrize(
    ("change", "line"),
    [
        (lambda text: text.replace(b"m=1,0,1,", b'"m=1,0,1,'), 3),
        (lambda text: text.replace(b"m=1,0,18,", b'"m=1,0,18,'), 20),
        (lambda text: text.replace(b"m=1,0,17,", b'"m=1,0,17,').rstrip(), 19),
        (lambda text: text.replace(b"m=1,0,5,", b"m=1,5,"), 7),
        (lambda text: text.replace(b"m=1,0,18,", b"m=1,18,"), 20),
        (lambda text: text.replace(b"0,18,3,", b"0,18,x,").rstrip(), 20),
        (lambda text: text.replace(b",", b";"), 1),
        (lambda text: b"my notes", 1),
    ],
)
def test_a_malformed_row_is_refused_and_nothing_is_cut(change, line):
    with pytest.raises(InputError, match=f"line {line},"):
        edit_and_resume(change)
    written = serialization.encode_csv(
        [serialization.TRIAL_COLUMNS, *map(serialization.serialize_trial, TRIALS[:-1])]
    )
    assert Path("stored-results/trials.csv").read_bytes() == change(written)


@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(message=st.text(alphabet="a,\"\n\r é='-", max_size=12), fraction=st.floats(0, 1))
def test_a_row_cut_before_its_last_cell_is_left_out(message, fraction):
    first, second = make_trials("f", 1.0, 2.0, message=message)
    complete = serialization.encode_csv([serialization.TRIAL_COLUMNS, serialization.serialize_trial(first)])
    last = serialization.encode_csv([serialization.serialize_trial(second)])
    Path("trials.csv").write_bytes(complete + last[: int(fraction * last.rindex(b","))])
    assert serialization.read_trials(Path()) == ([first], len(complete))


def test_a_header_that_was_truncated_is_an_empty_file():
    Path("trials.csv").write_text("problem,formula")
    assert serialization.read_trials(Path()) == ([], 0)


def test_format_1_reads_with_its_missing_columns_empty():
    results = Results(shutil.copytree(FORMAT_1_DIRECTORY, "old"))
    assert results.trials.root_bound.isna().all()
    assert results.records[0].host == "vm"
    assert results.study.shuffle is False
