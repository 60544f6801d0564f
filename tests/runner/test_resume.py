import errno
import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pandas as pd
import pyomo.environ as pyo
import pytest
from filelock import FileLock

from formulations import InputError, Problem, Results, benchmark
from formulations.results import serialization
from tests.support import COMMAND, wait_until, write_lp_file, write_toy_script

STUDY_COMMAND = [*COMMAND, "bench", "lad", "-m150", "-n4", "--seeds=0,1,2", "--repeats=8", "--out=out"]
TRIALS = Path("out/trials.csv")


def count_lines():
    return TRIALS.read_bytes().count(b"\n") if TRIALS.exists() else 0


def assert_each_trial_once():
    results = Results("out")
    assert len(results.trials) == len(results.trials.groupby(["formulation", "seed", "repeat"])) == 4 * 3 * 8
    assert results.trials.verified.all()
    assert results.trials.groupby(["formulation", "seed"]).build_s.nunique().max() == 1
    assert "not complete" not in Path("out/report.md").read_text()


def test_a_study_killed_at_random_moments_ends_with_every_trial_once():
    rng, kept = random.Random(0), b""
    for _ in range(4):
        target_count = min(count_lines() + rng.randint(1, 20), 97)
        with subprocess.Popen(STUDY_COMMAND, stdout=subprocess.DEVNULL) as run:
            wait_until(lambda: count_lines() >= target_count)  # noqa: B023
            time.sleep(rng.uniform(0, 0.02))
            run.kill()
        content = TRIALS.read_bytes()
        assert content.startswith(kept)
        kept = content[: content.rfind(b"\n") + 1]
        TRIALS.write_bytes(kept + b'lad,lad-dual,highs,"m=15')
    subprocess.run(STUDY_COMMAND, check=True, stdout=subprocess.DEVNULL)
    assert TRIALS.read_bytes().startswith(kept)
    assert_each_trial_once()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_study_is_reported_and_resumed(stop):
    models = write_toy_script("""
        @toy.formulation
        def slow(need):
            import pathlib, time
            while not pathlib.Path("go").exists():
                time.sleep(0.01)
            return plain(need)
    """)
    command = [*COMMAND, "bench", models, "--repeats", "2", "--out", "out"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        wait_until(lambda: count_lines() == 2)
        run.send_signal(stop)
        out, err = run.communicate(timeout=30)
    assert (run.returncode, err.strip()) == (130, "")
    assert "toy-plain" in out
    assert "not complete" in Path("out/report.md").read_text()
    Path("go").touch()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    assert list(Results("out").trials.formulation) == ["toy-plain", "toy-slow"] * 2


def test_a_full_disk_loses_nothing(monkeypatch):
    def fsync(descriptor):
        if count_lines() > 30:
            os.ftruncate(descriptor, os.fstat(descriptor).st_size - 40)
            raise OSError(errno.ENOSPC, "No space left on device")

    study = {"m": 150, "n": 4, "seeds": [0, 1, 2], "repeats": 8, "out": "out"}
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        with pytest.raises(InputError, match=r"No space left.*finished trials are safe"):
            benchmark("lad", **study)
    assert len(Results("out").trials) == 29
    benchmark("lad", **study)
    assert_each_trial_once()


def assert_refused(match, *targets, **settings):
    before = {path: path.read_bytes() for path in Path("out").glob("*.*")}
    with pytest.raises(InputError, match=match):
        benchmark(*targets, out="out", **settings)
    assert before == {path: path.read_bytes() for path in Path("out").glob("*.*")}


def test_a_changed_study_is_never_mixed_with_old_trials():
    Path("helper.py").write_text("SCALE = 1\n")
    models = write_toy_script("import helper\n")
    benchmark(models, repeats=1, out="out")
    assert_refused("repeats was 1 and is now 2", models, repeats=2)
    assert_refused("need=5.0 is new", models, repeats=1, params={"need": 5})
    Path("helper.py").write_text("SCALE = 2\n")
    assert_refused("helper.py has changed", models, repeats=1)
    Path("helper.py").write_text("SCALE = 1\n")
    run = serialization.read_metadata(Path("out"))
    run.solvers["highs"]["version"] = "0.9"
    serialization.write_json(Path("out/run.json"), run)
    assert_refused("highs: version was 0.9", models, repeats=1)


def test_changed_data_is_never_mixed_with_old_trials():
    Path("t.csv").write_text("x,y\n1,2\n2,3\n3,7\n")
    study = {"data": "t.csv", "target": "y", "repeats": 1}
    benchmark("lad-dual", **study, out="out")
    Path("t.csv").write_text("x,y\n1,2\n2,3\n3,8\n")
    assert_refused("t.csv has changed", "lad-dual", **study)


def test_a_second_run_is_locked_out():
    Path("out").mkdir()
    with FileLock("out/.lock"):
        assert_refused("Another run", "lad-dual", m=5, n=1)


def test_data_that_only_the_instance_function_sees_is_never_mixed_with_old_trials():
    """A file and a global, with all seeds done or some still to run."""
    table = pd.DataFrame({"need": [1.0]})
    problem = Problem(
        "p", instance=lambda seed: table.need.sum() + float(Path("need.txt").read_text()) + seed
    )

    @problem.formulation
    def bound(need):
        model = pyo.ConcreteModel()
        model.x = pyo.Var(bounds=(need, None))
        model.cost = pyo.Objective(expr=model.x)
        return model

    Path("need.txt").write_text("2")
    benchmark(problem, seeds=[0, 1], repeats=1, out="out")
    table.need *= 100
    assert_refused("not the one that the stored trials timed", problem, seeds=[0, 1], repeats=1)
    table.need /= 100
    TRIALS.write_bytes(b"".join(TRIALS.read_bytes().splitlines(keepends=True)[:2]))
    Path("need.txt").write_text("3")
    assert_refused("not the one that the stored trials timed", problem, seeds=[0, 1], repeats=1)


def test_a_directory_of_files_resumes_unless_a_file_has_changed():
    write_lp_file("set/a.lp", 1), write_lp_file("set/b.lp", 2)
    benchmark("set", repeats=1, out="out")
    TRIALS.write_bytes(b"".join(TRIALS.read_bytes().splitlines(keepends=True)[:2]))
    assert list(benchmark("set", repeats=1, out="out").trials.objective) == [1, 2]
    write_lp_file("set/b.lp", 3)
    assert_refused('set on "b" is not the one', "set", repeats=1)
