"""What is particular to the solvers behind Pyomo: implied options, limits, threads and signals."""

import itertools
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import psutil
import pytest
from scipy.optimize import milp

from formulations import Case, lad, synthetic
from formulations.core.verification import verify_solution
from formulations.solvers import Settings, Sos, Status
from formulations.solvers.bridge.processes import get_command_prefix
from formulations.tuning.options import OPTION_SPACES
from tests.solvers.test_conformance import INF, make_knapsack, make_program
from tests.support import ROOT, require_solver, wait_until


def enumerate_sos_optimum(mip):
    """The maximum over each window of columns that the set allows to be nonzero, by SciPy."""
    (sos,), optima = mip.sos, []
    for window in itertools.pairwise(sos.columns) if sos.level == 2 else zip(sos.columns):
        upper = mip.col_upper.copy()
        upper[[column for column in sos.columns if column not in window]] = 0
        rows = mip.matrix, mip.row_lower, mip.row_upper
        optima.append(
            -milp(-mip.cost, integrality=mip.integer, bounds=(mip.col_lower, upper), constraints=rows).fun
        )
    return max(optima)


@pytest.mark.parametrize("seed", range(12))
def test_cbc_solves_an_sos_with_integer_variables(seed):
    rng = np.random.default_rng(seed)
    bounds = [(0, 8)] * 3 + [(rng.choice([0, -INF]), 4), (0, 1)]
    rows = [(rng.choice([1, -INF]), [1, 1, 1, 1, 0], rng.integers(10, 25) + 0.5)]
    sos = (Sos(1 + seed % 2, (0, 1, 2), (1.0, 2.0, 3.0)),)
    mip = make_program(rng.integers(1, 5, 5), rows, bounds, [False] * 3 + [True] * 2, maximize=True, sos=sos)
    solution = require_solver("cbc").load(mip, Settings())()
    assert verify_solution(mip, solution, 1e-6, 1e-4).value == pytest.approx(enumerate_sos_optimum(mip))


@pytest.mark.parametrize("name", ["cbc", "glpk"])
def test_each_tuned_lp_option_changes_the_iteration_count(name):
    lp = Case(lad.problem, "lad-sparse-bounding", synthetic(80, 5)).program
    default = require_solver(name).load(lp, Settings())()
    for option in OPTION_SPACES[name][0].option_overrides:
        solution = require_solver(f"{name}:{option}").load(lp, Settings())()
        assert verify_solution(lp, solution, 1e-6, 0).value == pytest.approx(lp.evaluate_objective(default.x))
        assert solution.iterations is not None, option
        if option != "nopresol=true":  # GLPK's presolve leaves this program as it is
            assert solution.iterations != default.iterations, option


@pytest.mark.parametrize(
    "spec",
    [
        "gurobi:SoftMemLimit=1e-4",
        "gurobi:MemLimit=1e-4",
        "cplex:mip_limits_treememory=1e-4",
        "scip:limits/memory=1",
    ],
)
def test_a_memory_limit_is_a_result(spec):
    require_solver(spec.partition(":")[0])
    assert require_solver(spec).load(make_knapsack(100, rows=10), Settings())().status == Status.MEMORY_LIMIT


@pytest.mark.parametrize("name", ["cbc", "glpk", "gurobi"])
def test_concurrent_solves_return_their_own_optimum(name):
    solver, streams = require_solver(name), (sys.stdout, sys.stderr)

    def solve_program(minimum):
        return solver.load(make_program([1], [(minimum, [1], INF)], [(0, 9)]), Settings())().x[0]

    with ThreadPoolExecutor(4) as executor:
        assert list(executor.map(solve_program, range(8), timeout=60)) == list(range(8))
    assert (sys.stdout, sys.stderr) == streams


@pytest.mark.parametrize("name", ["cbc", "glpk", "gurobi", "cplex", "scip"])
def test_sigint_raises_keyboard_interrupt(name):
    solve = require_solver(name).load(make_knapsack(190, rows=30), Settings(mip_gap=0, time_limit=30))
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    children = set(psutil.Process().children())
    # A thread could not send the signal while a solver holds the GIL.
    with subprocess.Popen(["sh", "-c", f"sleep 0.4; kill -INT {os.getpid()}"]) as sender:
        try:
            with pytest.raises(KeyboardInterrupt):
                solve()
        finally:
            sender.kill()
            signal.signal(signal.SIGINT, previous_handler)
    assert {child for child in psutil.Process().children() if is_running(child)} <= children


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.skipif(not get_command_prefix(), reason="needs util-linux's setpriv")
def test_the_executables_die_with_their_parent(tmp_path):
    require_solver("cbc"), require_solver("glpk")
    code = """
import os
from formulations.rewrites.recipe import resolve_recipe
from tests.solvers.test_conformance import Settings, make_knapsack
solver = resolve_recipe("cbc" if os.fork() else "glpk")
solver.load(make_knapsack(190, rows=30), Settings(mip_gap=0, time_limit=30))()
"""
    with psutil.Popen(
        [sys.executable, "-c", code], cwd=ROOT, env=os.environ | {"TMPDIR": str(tmp_path)}
    ) as parent:

        def find_solvers():
            found = []
            for child in parent.children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    found += [child] * bool({"-import", "--write"} & set(child.cmdline()))
            return found if len(found) == 2 else None

        solvers = wait_until(
            lambda: (found := find_solvers()) and all(s.name() != "setpriv" for s in found) and found
        )
        for process in [solver.parent() for solver in solvers]:
            process.kill()
    wait_until(lambda: not any(map(is_running, solvers)), seconds=5)
