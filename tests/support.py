"""What several test modules share."""

import json
import sys
import textwrap
import time
from dataclasses import replace
from pathlib import Path
from runpy import run_path

import psutil
import pytest

from formulations import InputError, Problem, Results
from formulations.results import serialization
from formulations.results.trial import Trial
from formulations.rewrites.recipe import resolve_recipe
from formulations.solvers import Settings, Status

ROOT = Path(__file__).parent.parent
FACILITY_EXAMPLE = ROOT / "examples" / "facility_location.py"
FORMAT_1_DIRECTORY = ROOT / "tests" / "results" / "format-1"
COMMAND = [sys.executable, "-m", "formulations"]

# min x + y  s.t.  x + y >= need: the start of a model file, to which a test adds formulations.
TOY_SOURCE = """\
import pyomo.environ as pyo
from formulations import Problem

def instance(seed: int, need: float = 4.0):
    return need + seed

toy = Problem("toy", instance=instance)

@toy.formulation
def plain(need):
    model = pyo.ConcreteModel()
    model.x = pyo.Var(domain=pyo.NonNegativeReals)
    model.y = pyo.Var(domain=pyo.NonNegativeReals)
    model.enough = pyo.Constraint(expr=model.x + model.y >= need)
    model.cost = pyo.Objective(expr=model.x + model.y)
    return model
"""


def write_toy_script(extra="", name="models.py"):
    Path(name).write_text(TOY_SOURCE + textwrap.dedent(extra))
    return name


def load_problem(example):
    """The Problem that examples/`example`.py declares."""
    values = run_path(str(ROOT / "examples" / f"{example}.py")).values()
    return next(value for value in values if isinstance(value, Problem))


def require_solver(name):
    """The solver, or a skip if it cannot run here."""
    solver = resolve_recipe(name)
    try:
        solver.describe(Settings())
    except InputError as error:
        if "not installed" not in str(error):
            raise
        pytest.skip(str(error))
    return solver


def make_trials(formulation, *seconds, solver="highs", instance="m=1", seed=0, **fields):
    """Verified trials with the given solve times."""
    base = Trial(
        "p", formulation, solver, instance, seed, 0, 3, 4, 12, Status.OPTIMAL, 7.0, True, margin=1e-6
    )
    base = replace(base, **{"sense": "min", "host": "here", **fields})
    return [replace(base, repeat=repeat, solve_s=time) for repeat, time in enumerate(seconds)]


def write_results(trials, path="stored-results", **changes):
    """A results directory that holds these trials."""
    run = json.loads((FORMAT_1_DIRECTORY / "run.json").read_text())
    run["study"] |= {"formulations": {}, "instances": {}, "time_limit": 10.0} | changes.pop("study", {})
    path = Path(path)
    path.mkdir()
    serialization.write_json(path / serialization.RUN_FILE, run | changes)
    (path / serialization.TRIALS_FILE).write_bytes(
        serialization.encode_csv([serialization.TRIAL_COLUMNS, *map(serialization.serialize_trial, trials)])
    )
    return Results(path)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"The condition did not hold within {seconds} s."
        time.sleep(0.01)
    return value


def has_exited(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def normalize_whitespace(text):
    """Terminal output without its line wrapping."""
    return " ".join(text.split())


def write_lp_file(name, need=4):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(f"Minimize\n cost: x + y\nSubject To\n enough: x + y >= {need}\nEnd\n")
    return name
