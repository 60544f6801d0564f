import csv
import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from formulations import Results
from formulations.reports.blocks import BulletList, Heading, Paragraph, TableBlock
from formulations.reports.files import write_reports
from formulations.reports.render import render_markdown
from formulations.results import serialization
from formulations.results.findings import FINDINGS_FILE
from formulations.solvers import Status
from tests.support import FORMAT_1_DIRECTORY, ROOT, make_trials, write_results

MARKUP_STRINGS = [
    "=cmd|' /C calc'!A0",
    "<script>alert(1)</script>",
    "[bold red]$\\bad{$ \x1b[2J",
    '\'@a\n"b",名',
]


def test_a_directory_of_format_1_opens_with_all_trials(cli):
    shutil.copytree(FORMAT_1_DIRECTORY, "old")
    assert cli("report", "old")[0] == 0
    results = Results("old")
    assert len(results.trials) == 16
    assert results.trials.objective[0] == 26.180820275896558
    assert sorted(set(results.summary.m)) == [30, 60]
    assert Path("old/trials.csv").read_bytes() == (FORMAT_1_DIRECTORY / "trials.csv").read_bytes()


def test_the_reference_reports_come_from_its_stored_trials_alone(cli):
    reference = ROOT / "results" / "reference"
    Path("copy").mkdir()
    for name in (
        serialization.RUN_FILE,
        serialization.TRIALS_FILE,
        serialization.PATTERNS_FILE,
        FINDINGS_FILE,
    ):
        shutil.copy(reference / name, "copy")
    assert cli("report", "copy")[0] == 0
    assert Path("copy/report.md").read_text() == (reference / "report.md").read_text()
    assert len(Results("copy").summary) == 32


@pytest.mark.parametrize(
    ("name", "corrupt", "message"),
    [
        ("run.json", lambda text: json.dumps(json.loads(text) | {"format_version": 3}), "newer than"),
        ("run.json", lambda text: "{}", "run.json is invalid"),
        ("run.json", lambda text: text[:50], "Cannot read"),
        ("trials.csv", lambda text: text.replace(",optimal,", ",fine,"), "line 2"),
    ],
)
def test_a_directory_that_cannot_be_read_is_refused(cli, name, corrupt, message):
    shutil.copytree(FORMAT_1_DIRECTORY, "old")
    Path("old", name).write_text(corrupt(Path("old", name).read_text()))
    status, _, err = cli("report", "old")
    assert status == 2
    assert message in err
    assert not Path("old/report.md").exists()


def test_a_directory_without_trials_has_a_report(cli):
    results = write_results([])
    assert cli("report", results.path)[1].startswith("No trial has finished.")
    assert results.trials.empty
    assert results.summary.empty


def get_figure_kinds(results):
    write_reports(results)
    links = MarkdownIt().render((results.path / "report.md").read_text()).split('<img src="')[1:]
    paths = [results.path / link.partition('"')[0] for link in links]
    assert all(ElementTree.parse(path).getroot().tag.endswith("svg") for path in paths)
    return {path.stem.rpartition("-")[2] for path in paths}


def test_a_figure_appears_only_with_the_data_for_it():
    assert get_figure_kinds(write_results(make_trials("a", 1.0) + make_trials("b", 2.0), "one")) == {"phases"}
    sizes = {f"m={m}": {"m": m} for m in (1, 10, 100)}
    trials = [
        trial
        for label, size in sizes.items()
        for solver in ("highs", "cbc")
        for name, seconds in (("square", 1e-2 * size["m"] ** 2), ("linear", 0.3 * size["m"]))
        for trial in make_trials(name, seconds, solver=solver, instance=label)
    ]
    results = write_results(trials, "many", study={"instances": {"p": sizes}})
    assert get_figure_kinds(results) == {"phases", "solvers", "scaling", "profiles"}
    scaling = Path("many/figures/1-p-scaling.svg").read_text()
    assert "square: 2.00" in scaling
    assert "linear: 1.00" in scaling
    assert "linear takes the lead on highs between m=10 and 100" in Path("many/report.md").read_text()


@pytest.mark.parametrize("status", [status for status in Status if status != Status.OPTIMAL])
def test_a_study_in_which_nothing_finished_is_drawn(status):
    sizes = {f"m={m}": {"m": m} for m in (1, 2, 3)}
    ending = {"status": status, "objective": None, "verified": False}
    trials = [
        trial
        for label in sizes
        for solver in ("highs", "cbc")
        for name, seconds in (("a", 1.0), ("b", None))
        for trial in make_trials(name, seconds, solver=solver, instance=label, **ending)
    ]
    assert "phases" in get_figure_kinds(write_results(trials, study={"instances": {"p": sizes}}))


@pytest.mark.parametrize("text", MARKUP_STRINGS)
def test_users_text_stays_text(cli, text):
    trials = make_trials(text, 1.0, solver=text, instance=text, problem=text, message=text)
    results = write_results(trials + make_trials("other", 9.0, problem=text, instance=text))
    _, out, _ = cli("report", results.path)
    assert "\x1b" not in out
    assert ("[bold red]" in out) == ("[bold red]" in text)
    assert "<script" not in (results.path / "report.html").read_text()
    assert get_figure_kinds(results) == {"phases", "solvers"}
    for name in ("trials.csv", "summary.csv"):
        with (results.path / name).open(newline="", encoding="utf-8") as file:
            assert not any(cell.startswith(("=", "@")) for row in csv.reader(file) for cell in row)
    assert results.records[:1] == trials


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(alphabet="a1 .)-+=*_`[]()<>&#!|\\~:$", min_size=1).map(str.strip).filter(bool))
def test_markdown_shows_any_text_as_typed(text):
    blocks = [Heading(text, 2), Paragraph(text), BulletList([text]), TableBlock(["h"], [[text]], ())]
    blocks.append(Paragraph(f"For {text}.", "finding"))
    tokens = MarkdownIt("js-default", {"html": True}).parse(render_markdown(blocks))
    rendered = [
        "".join(part.content for part in token.children) for token in tokens if token.type == "inline"
    ]
    assert rendered == [text, text, text, "h", text, f"For {text}."]
