"""PuLP, linopy and CVXPY models through `formulations.solve`, against each library's own solve.

python bench/frontends.py [--scale 0.1] [LIBRARY ...]

overhead: the time outside HiGHS on a sparse model of a million nonzeros, over that of the library's own
    HiGHS interface. The median of five runs, each on a new model.
speed-up: the whole call on LAD at 5000 x 100. The library's default solve runs in a child process, which is
    stopped once it has taken ten times as long as ours.
"""

import argparse
import gc
import logging
import math
import multiprocessing
import os
import statistics
import sys
from contextlib import suppress
from time import perf_counter

import cvxpy as cp
import linopy
import numpy as np
import pandas as pd
import psutil
import pulp
import xarray as xr
from reporting import Measurement, report_measurements
from scipy import sparse

import formulations

OVERHEAD_TARGETS = {"pulp": 0.5, "linopy": 1.0, "cvxpy": 1.0}
SPEEDUP_TARGET = 5
BASELINE_TIMEOUT_FACTOR = 2 * SPEEDUP_TARGET
# The defaults of a plain installation. linopy and CVXPY would prefer an installed commercial solver, whose
# pip build refuses a model of this size. PuLP's default is CBC.
DEFAULT_SOLVERS = {"pulp": [], "linopy": ["highs"], "cvxpy": [cp.CLARABEL]}
REPEATS = 5
ROW_LENGTH = 50


def generate_covering(row_count):
    """min cost·x s.t. A x >= rhs, x >= 0, with ROW_LENGTH entries in each row. Few rows can bind."""
    rng, column_count = np.random.default_rng(0), row_count // 2
    offsets = rng.choice(column_count, ROW_LENGTH, replace=False)
    columns = (rng.integers(column_count, size=(row_count, 1)) + offsets) % column_count
    rhs = np.where(np.arange(row_count) % 100 == 0, 1.0, -1.0)
    return columns, rng.uniform(1, 2, columns.shape), rhs, rng.uniform(1, 2, column_count)


def build_covering(library, columns, coefficients, rhs, cost):
    match library:
        case "pulp":
            model = pulp.LpProblem("covering")
            x = np.array(model.add_variable_matrix("x", range(len(cost)), lowBound=0))
            model += pulp.lpSum_vars_coefs(zip(x, cost.tolist(), strict=True))
            for indices, values, bound in zip(columns, coefficients.tolist(), rhs.tolist(), strict=True):
                model += pulp.lpSum_vars_coefs(zip(x[indices], values, strict=True)) >= bound
        case "linopy":
            model = linopy.Model()
            x = model.add_variables(0, coords=[pd.RangeIndex(len(cost), name="j")], name="x")
            terms = {"vars": (("i", "_term"), columns), "coeffs": (("i", "_term"), coefficients)}
            body = linopy.LinearExpression(xr.Dataset(terms, {"i": range(len(rhs))}), model)
            model.add_constraints(body >= xr.DataArray(rhs, dims="i"))
            model.add_objective((cost * x).sum())
        case "cvxpy":
            starts = np.arange(len(rhs) + 1) * ROW_LENGTH
            matrix = sparse.csr_array((coefficients.ravel(), columns.ravel(), starts), (len(rhs), len(cost)))
            x = cp.Variable(len(cost), nonneg=True)
            model = cp.Problem(cp.Minimize(cost @ x), [matrix.tocsc() @ x >= rhs])
    return model


def generate_regression(row_count, column_count=100):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(row_count, column_count))
    return X, X @ rng.normal(size=column_count) + rng.laplace(size=row_count)


def build_lad(library, X, y):
    """`cp.norm1` in CVXPY, and t >= |y - X beta| as two inequalities in the others."""
    match library:
        case "pulp":
            model = pulp.LpProblem("lad")
            beta = model.add_variable_matrix("beta", range(X.shape[1]))
            t = model.add_variable_matrix("t", range(len(y)), lowBound=0)
            model += pulp.lpSum(t)
            for row, target, bound in zip(X.tolist(), y.tolist(), t, strict=True):
                residual = target - pulp.lpSum_vars_coefs(zip(beta, row, strict=True))
                model += bound >= residual
                model += bound >= -residual
        case "linopy":
            model = linopy.Model()
            rows, columns = pd.RangeIndex(len(y), name="i"), pd.RangeIndex(X.shape[1], name="j")
            beta, t = model.add_variables(coords=[columns]), model.add_variables(0, coords=[rows])
            fit, target = (xr.DataArray(X, [rows, columns]) * beta).sum("j"), xr.DataArray(y, [rows])
            model.add_constraints(t + fit >= target)
            model.add_constraints(t - fit >= -target)
            model.add_objective(t.sum())
        case "cvxpy":
            model = cp.Problem(cp.Minimize(cp.norm1(y - X @ cp.Variable(X.shape[1]))))
    return model


def get_objective(library, model):
    return model.objective.value() if library == "pulp" else model.objective.value


def solve_with_highs(library, model):
    """Solve through the library's fastest HiGHS interface, and return the seconds inside HiGHS."""
    match library:
        case "pulp":
            model.solve(pulp.HiGHS(msg=False))
            return model.solverModel.getRunTime()
        case "linopy":
            model.solve("highs", io_api="direct", output_flag=False)
            return model.solver_model.getRunTime()
        case "cvxpy":
            model.solve(cp.HIGHS)
            return model.solver_stats.solve_time


def time_call(function, *arguments):
    gc.collect()
    start = perf_counter()
    result = function(*arguments)
    return perf_counter() - start, result


def require_same_objective(objective, expected):
    if not math.isclose(objective, expected, rel_tol=1e-5):
        raise AssertionError(f"The objective is {objective}, but the library's is {expected}.")


def measure_overhead(library, scale):
    ours, theirs = [], []
    for row_count in [200] + [round(20_000 * scale)] * REPEATS:  # the first completes the imports
        data = generate_covering(row_count)
        seconds, result = time_call(formulations.solve, build_covering(library, *data), "highs")
        ours.append(seconds - result.solve_s)
        seconds, solver_s = time_call(solve_with_highs, library, model := build_covering(library, *data))
        theirs.append(seconds - solver_s)
        require_same_objective(result.objective, get_objective(library, model))
    our_s, their_s = statistics.median(ours[1:]), statistics.median(theirs[1:])
    detail = f"{our_s:.3f} s against {their_s:.3f} s, {result.model.program.size.nonzeros:,} nonzeros"
    return Measurement(f"{library} overhead", our_s / their_s, "<=", OVERHEAD_TARGETS[library], detail)


def run_default_solve(library, row_count, connection):
    """Send None when the clock starts, and then the seconds and the objective."""
    with open(os.devnull, "w") as null:  # noqa: PTH123
        os.dup2(null.fileno(), sys.stdout.fileno())
    logging.disable()
    arguments = DEFAULT_SOLVERS[library]
    build_lad(library, *generate_regression(20, 2)).solve(*arguments)
    model = build_lad(library, *generate_regression(row_count))
    connection.send(None)
    seconds, _ = time_call(model.solve, *arguments)
    connection.send((seconds, get_objective(library, model)))


def time_default_solve(library, row_count, timeout):
    """The seconds and the objective, or `timeout` and None."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("spawn").Process(
        target=run_default_solve, args=(library, row_count, sender)
    )
    child.start()
    sender.close()
    try:
        receiver.recv()
        return receiver.recv() if receiver.poll(timeout) else (timeout, None)
    finally:
        with suppress(psutil.NoSuchProcess):
            for process in psutil.Process(child.pid).children(recursive=True):  # PuLP's cbc
                process.kill()
        child.kill()
        child.join()


def measure_speedup(library, scale):
    row_count, times = round(5000 * scale), []
    for _ in range(REPEATS):
        seconds, result = time_call(formulations.solve, build_lad(library, *generate_regression(row_count)))
        times.append(seconds)
    our_s = statistics.median(times)
    their_s, objective = time_default_solve(library, row_count, BASELINE_TIMEOUT_FACTOR * our_s)
    if objective is not None:
        require_same_objective(result.objective, objective)
    detail = f"{our_s:.3f} s by {result.solver} against {'over ' * (objective is None)}{their_s:.2f} s"
    return Measurement(f"{library} LAD speed-up", their_s / our_s, ">=", SPEEDUP_TARGET, detail)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("libraries", nargs="*", choices=list(OVERHEAD_TARGETS))
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the number of rows")
    options = parser.parse_args()
    return report_measurements(
        measure(library, options.scale)
        for library in options.libraries or OVERHEAD_TARGETS
        for measure in (measure_overhead, measure_speedup)
    )


if __name__ == "__main__":
    sys.exit(main())
