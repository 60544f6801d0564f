import gc
import os

import pytest
from hypothesis import settings

from formulations.analysis import reference_solver
from formulations.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # `Case.load` collects garbage, which would walk every library and test each time


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs every optional package, so a skip there would hide an untested feature."""
    report = yield
    if report.skipped and os.environ.get("FORMULATIONS_NO_SKIPS") and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = (
            "failed",
            f"Skipped with FORMULATIONS_NO_SKIPS set: {report.longrepr}",
        )
    return report


@pytest.fixture(autouse=True)
def _use_temp_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")


@pytest.fixture
def cli(capsys):
    """Run the command in this process: its exit status, standard output and standard error."""

    def run_command(*arguments):
        capsys.readouterr()
        return main([str(argument) for argument in arguments]), *capsys.readouterr()

    return run_command


@pytest.fixture
def searches(monkeypatch):
    """The arguments of each second search."""
    calls, search = [], reference_solver.find_better_solution
    monkeypatch.setattr(
        reference_solver, "find_better_solution", lambda *args: calls.append(args) or search(*args)
    )
    return calls
