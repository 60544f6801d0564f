import json
import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from formulations import Results
from formulations.study.plan import make_plan
from formulations.study.settings import make_study
from tests.support import COMMAND, ROOT, normalize_whitespace, write_toy_script

STACK_LOSS = ROOT / "data" / "stackloss.csv"


def test_stack_loss_from_the_command_to_the_files(cli):
    status, out, err = cli("bench", "--data", STACK_LOSS, "--target", "stackloss", "--repeats", 2)
    assert (status, err) == (0, "")
    assert "4 of 4 verified, objective 42.08115942" in out
    assert "4 of 4 verified, objective 4.743620607" in out
    assert max(map(len, out.splitlines())) <= 80
    assert "\x1b" not in out
    (directory,) = Path("results").iterdir()
    trials, summary = pd.read_csv(directory / "trials.csv"), pd.read_csv(directory / "summary.csv")
    assert list(summary.objective) == pytest.approx([42.08115942] * 4 + [4.743620607] * 4, rel=1e-9)
    assert list(trials.repeat) == ([0] * 4 + [1] * 4) * 2
    assert (trials[["build_s", "compile_s", "load_s", "solve_s", "peak_memory_mb"]] > 0).all(axis=None)
    assert trials.groupby("formulation").compile_s.nunique().max() == 1
    assert set(trials.instance) == {"stackloss.csv"}
    assert json.loads((directory / "run.json").read_text())["format_version"] == 2
    headline = (directory / "report.md").read_text().splitlines()[2]
    assert re.match(r"\*\*For lad, (use )?lad-[a-z-]+ on highs", headline)


def test_dropped_rows_are_counted_and_the_intercept_can_go(cli):
    Path("t.csv").write_text("x;y;note\n1;2,5;a\n2;;b\n2;4,0;c\n")
    options = ["--data", "t.csv", "--target", "Y", "--features", "x", "--repeats", 1, "--no-intercept"]
    status, out, _ = cli("bench", "lad-dual", *options, "--drop-missing")
    assert status == 0
    assert "Dropped 1 row of t.csv" in out
    assert "objective 0.5." in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["lad-duel"], 'Did you mean "lad-dual"'),
        (["--solver", "hihgs"], 'Did you mean "highs"'),
        (["--solver", "highs:presolve=maybe"], "rejects presolve=maybe"),
        (["-m", "0"], "m must be an integer, at least 1"),
        (["-n", "ten"], "n must be an integer"),
        (["-m", "10,,20"], "m must be an integer"),
        (["-m", "100000000"], "GB of memory"),
        (["--param", "nois=cauchy"], 'Did you mean "noise"'),
        (["--param", "outliers=nan"], "outliers must be a number"),
        (["--param", "noise"], "KEY=V1,V2"),
        (["--time-limit", "inf"], "time limit must be"),
        (["--repeats", "0"], "repeats must be"),
        (["--seeds", ",".join(map(str, range(999))), "--repeats", "9999"], "the limit is 1,000,000"),
        (["missing.py"], "Cannot read missing.py"),
        (["--data", "missing.csv", "--target", "y"], "missing.csv"),
        (["--data", STACK_LOSS], "needs --target"),
        (["--data", STACK_LOSS, "--target", "stackloos"], 'Did you mean "stackloss"'),
        (["--data", STACK_LOSS, "--target", "stackloss", "-m", "5"], "do not apply"),
        (["--out", "mine"], "contains thesis.tex but no run.json"),
        (["--out", "mine/thesis.tex"], "is a file"),
        (["--out", "mine/thesis.tex/deeper"], "Cannot write"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(cli, arguments, message):
    Path("mine").mkdir()
    Path("mine/thesis.tex").write_text("years of work")
    status, out, err = cli("bench", *arguments)
    assert (status, out, err.count("Error")) == (2, "", 1)
    assert message in err
    assert sorted(map(str, Path().rglob("*"))) == ["mine", "mine/thesis.tex"]
    assert Path("mine/thesis.tex").read_text() == "years of work"


def test_a_study_file_holds_the_flags_and_the_flags_override_it(cli):
    Path("study.toml").write_text(
        'targets = ["lad-dual"]\nm = [10, 20]\nn = 2\nrepeats = 3\nshuffle = true\n'
        '[params]\nnoise = "cauchy"\n'
    )
    assert cli("bench", "study.toml", "--repeats", 1, "--out", "out")[0] == 0
    results = Results("out")
    assert list(results.trials.instance) == ["m=10, n=2, noise=cauchy", "m=20, n=2, noise=cauchy"]
    assert results.study.shuffle


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("repeets = 3", 'Did you mean "repeats"'),
        ("race = 'yes'", "true or false"),
        ("m = [1,\nn =", "line 2"),
        ("# nothing yet", "holds no settings"),
    ],
)
def test_a_typing_error_in_a_study_file_is_named(cli, text, message):
    Path("study.toml").write_text(text)
    status, _, err = cli("bench", "study.toml")
    assert status == 2
    assert "study.toml" in err
    assert message in err


def test_a_dry_run_prints_the_plan_and_writes_nothing(cli):
    status, out, _ = cli(
        "bench", "lad", "-m", "10,20", "-n", "1,2,3", "--seeds", "0,1", "--repeats", 2, "--dry-run"
    )
    assert status == 0
    assert normalize_whitespace(out).startswith("96 trials")
    assert "(m=20, n=3)" in normalize_whitespace(out)
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    "study", sorted((ROOT / "bench" / "studies").glob("*.toml")), ids=lambda path: path.stem
)
def test_the_shipped_studies_can_be_planned(study):
    assert make_plan(make_study([study], {})).solve_count > 8


def test_a_terminal_gets_a_progress_bar():
    ours, theirs = pty.openpty()
    slow = "import time\ntoy.formulation(lambda need: time.sleep(1.3) or plain(need), name='slow')"
    command = [*COMMAND, "bench", write_toy_script(slow), "toy-slow"]  # the bar is drawn once a second
    subprocess.run(
        command, stdout=subprocess.DEVNULL, stderr=theirs, env=os.environ | {"TERM": "xterm"}, check=True
    )
    assert b"toy-slow on highs" in os.read(ours, 10**5)
    os.close(ours)
    os.close(theirs)


def test_help_and_version_load_no_heavy_library():
    script = (
        "import sys; from formulations.cli import cli, main\n"
        "assert not any(main([name, '--help']) for name in cli.commands) and not main(['--version'])\n"
        "assert not {'numpy', 'pyomo', 'rich'} & set(sys.modules)"
    )
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (ran.returncode, ran.stderr) == (0, "")
    assert "formulations, version" in ran.stdout


def test_list(cli):
    status, out, _ = cli("list")
    assert status == 0
    assert all(
        word in normalize_whitespace(out)
        for word in ("chebyshev-sparse-bounding", "noise=normal", "highs-hipo ready")
    )
