"""Other people's LAD, quantile and Chebyshev fits, each timed at its best thread setting.

The peers get their input as they like it, outside the clock: with the column of ones, and in Fortran order.
They compute no standard errors. A peer that is not installed is left out.
"""

import os
import shutil
import subprocess
import sys
import warnings
from collections.abc import Callable
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from formulations import Case, Dataset, chebyshev
from formulations.core.solution import Status
from formulations.regression.spans import prepend_ones
from formulations.rewrites.recipe import resolve_recipe
from formulations.solvers.highs import METHODS
from formulations.solvers.protocol import Settings

REPEATS = 25
TIME_BUDGET = 1.0  # Seconds after which a call is not repeated.
R_TIMEOUT = 40  # Seconds after which R is stopped: its preprocessing can cycle on ties.
THREADS = sorted({1, os.cpu_count() or 1})


class Timing(NamedTuple):
    seconds: float
    result: Any


def time_best_call(call: Callable[[], object]) -> Timing:
    """The shortest of several calls: on a shared machine, noise only ever adds."""
    times = []
    while len(times) < REPEATS and sum(times) < TIME_BUDGET:
        start = perf_counter()
        result = call()
        times.append(perf_counter() - start)
    return Timing(min(times), result)


def time_quantile_peers(X: Any, y: np.ndarray, levels: list[float], names: list[str]) -> dict[str, Timing]:
    """Each named peer's time, and its coefficients with a row for each quantile and the intercept first."""
    A = prepend_ones(X) if sparse.issparse(X) else np.asfortranarray(prepend_ones(X))
    timers = {}
    if find_spec("pyqreg") and not sparse.issparse(X):
        from pyqreg import QuantReg

        model, rng = QuantReg(y, A), np.random.default_rng(0)
        timers["pyqreg2"] = partial(_time_in_python, lambda: [model.fit_ipm(level) for level in levels])
        timers["pyqreg2 pre"] = partial(
            _time_in_python, lambda: [model.fit_preproc_ipm(level, rng) for level in levels]
        )
    if _has_quantreg():
        timers |= {
            name: partial(_time_in_r, A, y, levels, name[2:]) for name in names if name.startswith("R ")
        }
    timings = {}
    for name in filter(timers.__contains__, names):
        try:
            timings[name] = min(map(timers[name], THREADS), key=lambda timing: timing.seconds)
        except np.linalg.LinAlgError, subprocess.SubprocessError:
            print(f"{name} failed or took too long at {X.shape}, and is left out.", file=sys.stderr)
    return timings


def time_best_highs(X: np.ndarray, y: np.ndarray) -> tuple[str, Timing]:
    """HiGHS's shortest solve of Chebyshev regression, over its methods and the two compact formulations.

    Only the solver's own run is timed. Each run may take twice as long as the best so far.
    """
    data = Dataset(np.column_stack([np.ones(len(y)), X]), y)
    winner, best = "", Timing(np.inf, None)
    for formulation in ("chebyshev-bounding", "chebyshev-dual"):
        program = Case(chebyshev.problem, formulation, data).program
        for method in sorted(METHODS.keys() - {"highs"}):
            for threads in THREADS:
                settings = Settings(threads=threads, time_limit=2 * best.seconds)
                solution = resolve_recipe(method).load(program, settings)()
                if solution.status == Status.OPTIMAL and solution.seconds < best.seconds:
                    winner = f"{formulation} on {method}"
                    best = Timing(solution.seconds, program.evaluate_objective(solution.x))
    return winner, best


def _time_in_python(call: Callable[[], object], threads: int) -> Timing:
    with threadpool_limits(threads), warnings.catch_warnings(action="ignore"):
        return time_best_call(call)


@cache
def _has_quantreg() -> bool:
    command = ["Rscript", "-e", "library(quantreg)"]
    return bool(shutil.which("Rscript")) and not subprocess.run(command, capture_output=True).returncode


def _time_in_r(A: Any, y: np.ndarray, levels: list[float], method: str, threads: int) -> Timing:
    with TemporaryDirectory() as directory:
        path = Path(directory, "data")
        if method == "sfn":
            rows = sparse.csr_array(A).sorted_indices()
            nonzeros, arrays = rows.nnz, [rows.data, rows.indices + 1, rows.indptr + 1]
        else:
            nonzeros, arrays = 0, [A.ravel(order="F")]
        np.concatenate([*arrays, y]).tofile(path)
        script = Path(__file__).with_name("regression.R")
        arguments = [script, path, *A.shape, nonzeros, method, REPEATS, TIME_BUDGET, *levels]
        printed = subprocess.check_output(
            ["Rscript", *map(str, arguments)],
            env=os.environ | {"OPENBLAS_NUM_THREADS": str(threads)},
            timeout=R_TIMEOUT,
        )
    seconds, *coefficients = map(float, printed.split())
    return Timing(seconds, np.reshape(coefficients, (len(levels), -1)))
