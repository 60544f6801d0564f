import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from formulations import InputError, Results, benchmark
from formulations.results.metadata import RunConfig
from formulations.runner.processes.child import ChildProcess, ProcessLauncher
from formulations.runner.processes.solver_process import SolverServer
from tests.runner.fakes import FaultySolver, HangingSolver
from tests.support import ROOT, has_exited, wait_until, write_toy_script

# At m=20, lad-bounding alone has 40 rows.
SMALL = {"m": 20, "n": 2, "repeats": 2}


def run_with_fault(fault, **settings):
    """The faulty formulation's trials, once it is clear that the study went on around them."""
    results = benchmark("lad", solvers=FaultySolver(fault, rows=40), **SMALL, **settings)
    trials = results.trials
    faulty = trials.formulation == "lad-bounding"
    assert list(trials[~faulty].verified) == [True] * 6
    return results, trials[faulty]


def list_hung_processes():
    wait_until(Path("pids").exists)
    return [
        psutil.Process(pid) for pid in map(int, Path("pids").read_text().split()) if psutil.pid_exists(pid)
    ]


def test_a_hanging_solver_is_stopped_once_with_its_descendants():
    results = benchmark("lad-dual", solvers=HangingSolver(), **SMALL, seeds=[0, 1], time_limit=0.5)
    assert (list(results.trials.status), list(results.trials.solve_s)) == (["time_limit"] * 2, [0.5] * 2)
    assert results.ok
    assert "> 500 ms" in repr(results)
    wait_until(lambda: all(map(has_exited, list_hung_processes())))


@pytest.mark.parametrize(
    ("fault", "cause"), [("crash_process", "SIGSEGV"), ("raise_error", "RuntimeError: out of pivots")]
)
def test_a_crash_is_one_error_row(fault, cause):
    results, faulty = run_with_fault(fault)
    assert list(faulty.status) == ["error"]
    assert cause in faulty.message.iloc[0]
    assert not results.ok


def test_a_solver_that_exceeds_the_memory_limit_is_stopped():
    results, faulty = run_with_fault("exhaust_memory", memory_limit=400)
    assert list(faulty.status) == ["memory_limit"]
    assert 400 < faulty.peak_memory_mb.iloc[0] < 1200
    assert results.ok


def test_peak_memory_belongs_to_its_own_trial():
    results, faulty = run_with_fault("allocate_memory")
    assert faulty.peak_memory_mb.min() > results.trials.peak_memory_mb.drop(faulty.index).max() + 150


@pytest.mark.parametrize(
    ("fault", "reason"), [("perturb_solution", "violated"), ("return_suboptimal", "HiGHS proves")]
)
def test_a_wrong_solution_is_reported_and_not_ranked(fault, reason):
    results, faulty = run_with_fault(fault)
    assert not faulty.verified.any()
    assert reason in faulty.message.iloc[0]
    assert list(results.summary.formulation[results.summary.verdict == ""]) == ["lad-bounding"]
    assert not results.ok


def test_a_false_claim_of_infeasibility_is_an_error():
    results, faulty = run_with_fault("claim_infeasible")
    assert list(faulty.status) == ["error"]
    assert "called it infeasible" in faulty.message.iloc[0]
    assert not results.ok


def test_a_backend_may_return_builtin_types():
    results, faulty = run_with_fault("return_builtin_types")
    assert list(faulty.iterations) == [12, 12]
    assert results.ok


def test_a_factory_that_hangs_or_dies_costs_only_its_own_row(monkeypatch):
    monkeypatch.setattr(RunConfig, "phase_limit", 2.0)
    models = write_toy_script("""
        @toy.formulation
        def stuck(need):
            while True: pass

        @toy.formulation
        def fatal(need):
            import os
            os._exit(3)
    """)
    trials = benchmark(models, time_limit=1, repeats=2).trials
    assert list(trials.status) == ["optimal", "time_limit", "error", "optimal"]
    assert "status 3 while building" in trials.message[2]
    assert list(trials.verified) == [True, False, False, True]


def test_nothing_outlives_a_killed_script_that_has_no_main_guard():
    Path("script.py").write_text(
        f"import sys; sys.path.append({str(ROOT)!r})\n"
        "from formulations import benchmark\n"
        "from tests.runner.fakes import HangingSolver\n"
        "benchmark('lad', m=20, n=2, solvers=HangingSolver())\n"
    )
    with subprocess.Popen([sys.executable, "script.py"]) as script:
        try:
            processes = list_hung_processes() + psutil.Process(script.pid).children(recursive=True)
        finally:
            script.kill()
    assert len(set(processes)) == 4  # the watchdog, the model process, the solver process and its helper
    wait_until(lambda: all(map(has_exited, processes)))


def test_logs_and_threads_are_kept():
    results = benchmark("lad-dual", **SMALL, logs=True, threads=2)
    logs = [log.read_text() for log in (results.path / "logs").iterdir()]
    assert [log.count("Model status") for log in logs] == [1, 1]
    assert results.run.solvers["highs"].items() >= {"threads": 2, "random_seed": 0}.items()


@pytest.mark.parametrize("whole_machine", [False, True])
def test_a_suspended_run_stores_no_false_limit(whole_machine):
    """Ctrl-Z stops the runner alone, and a sleeping laptop the solver too."""
    Path("script.py").write_text(
        f"import sys; sys.path.append({str(ROOT)!r})\n"
        "from formulations import benchmark\n"
        "from tests.runner.fakes import BlockingSolver\n"
        "benchmark('lad-dual', m=20, n=2, solvers=BlockingSolver(), repeats=1, time_limit=1, out='out')\n"
    )
    with subprocess.Popen([sys.executable, "script.py"]) as script:
        wait_until(Path("solving").exists)
        runner = psutil.Process(script.pid)
        stopped = [runner, *(runner.children() if whole_machine else [])]
        for process in stopped:
            process.suspend()
        Path("go").touch()
        time.sleep(2.3)  # past the limit and its grace
        for process in stopped:
            process.resume()
    (trial,) = Results("out").records
    assert (trial.status, trial.verified) == ("optimal", True)
    assert trial.solve_s < 1


def test_solvers_do_not_inherit_dasks_malloc_setting(monkeypatch):
    monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", "65536")
    with closing(ProcessLauncher(1, None)) as launcher:
        child = ChildProcess(launcher, SolverServer)
        child.call_method(60, SolverServer.release_memory)
        assert "MALLOC_TRIM_THRESHOLD_" not in psutil.Process(child.pid).environ()


def test_a_file_that_hangs_as_it_loads_is_refused(monkeypatch):
    monkeypatch.setattr("formulations.runner.processes.model_process.MIN_LOAD_TIMEOUT_S", 0)
    monkeypatch.setattr(RunConfig, "phase_limit", 0.3)
    with pytest.raises(InputError, match="Timed out after 0\\.3 s while loading"):
        benchmark(write_toy_script("while True: pass"))
