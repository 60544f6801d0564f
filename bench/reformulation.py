"""Measure the automatic reformulation of integer models against its targets.

    python bench/reformulation.py WEAK_MODELS.py MODELS [SECTION]... [--only NAME,...] [--seeds 0,1,...]

WEAK_MODELS.py defines `generate_NAME(seed)` and `build_NAME(data, strong)` for each name in TEXTBOOK_MODELS.
MODELS contains the directory milp/ and energy/rts-gmlc-24h.mps.gz.

A time is the wall time of the whole call on one thread, in a new process that has already imported Pyomo,
HiGHS and `formulations.solve`. A baseline that reaches its time limit counts with that time, which
understates the speed-up. The exit status is 1 if a target is missed.
"""

import argparse
import math
import runpy
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from statistics import geometric_mean
from time import perf_counter
from typing import NamedTuple

import highspy  # noqa: F401
import numpy as np
import pyomo.environ as pyo
from reporting import Measurement, report_measurements
from scipy import sparse

from formulations import NoOptimumError, solve
from formulations.core.program import LinearProgram
from formulations.core.verification import verify_solution
from formulations.frontends.files import strip_model_suffix
from formulations.frontends.files.reader import read_model
from formulations.rewrites.recipe import resolve_recipe
from formulations.runner.shuffling import shuffle_program
from formulations.solvers import Settings, Status

IMPROVABLE_MODELS = ("facility", "network", "tsp", "job_shop", "coloring", "blocks")
TEXTBOOK_MODELS = (*IMPROVABLE_MODELS, "lot_sizing")
MODELS_WITH_EXPERT_FORMULATION = ("facility", "lot_sizing", "network", "tsp", "coloring")
# Pyomo's name for each baseline, and its option for one thread.
BASELINES = {"highs": ("highs", {"threads": 1}), "scip": ("scip_direct", {"lp/threads": 1})}
# Twice the default MIP gap, since each of two solves may be off by one gap.
OBJECTIVE_TOLERANCE = 2e-4
# No other benchmark or search draws its row and column orders from this seed.
ORDER_SEED = 2100


class Timing(NamedTuple):
    """`objective` is None if the solve ended without an optimum."""

    seconds: float
    objective: float | None
    recipe: str = ""


def time_pyomo_solve(path, name, seed, solver, is_strong, time_limit):
    """Time `solve` if `solver` is "auto", and otherwise Pyomo's own interface to the baseline."""
    namespace = runpy.run_path(str(path))
    model = namespace[f"build_{name}"](namespace[f"generate_{name}"](seed), is_strong)
    start = perf_counter()
    if solver == "auto":
        try:
            result = solve(model, time_limit=time_limit)
        except NoOptimumError as error:
            return Timing(math.inf, None, str(error))
        return Timing(perf_counter() - start, result.objective, result.solver)
    interface, options = BASELINES[solver]
    results = pyo.SolverFactory(interface).solve(
        model, timelimit=time_limit, options=options, load_solutions=False
    )
    if not pyo.check_optimal_termination(results):
        if results.solver.termination_condition != pyo.TerminationCondition.maxTimeLimit:
            raise RuntimeError(f"{solver} ended with {results.solver.termination_condition} on {name}.")
        return Timing(perf_counter() - start, None)
    model.solutions.load_from(results)
    return Timing(perf_counter() - start, pyo.value(next(model.component_data_objects(pyo.Objective))))


def time_file_solve(path, order, recipe, time_limit):
    """Time the solver alone on a permutation of the file. Reading and verification are the same for both."""
    program, seed, _ = shuffle_program(read_model(path).program, (ORDER_SEED, order))
    start = perf_counter()
    solution = resolve_recipe(recipe).load(program, Settings(seed=seed, time_limit=time_limit))()
    seconds = perf_counter() - start
    if solution.status == Status.TIME_LIMIT:
        return Timing(math.inf if recipe == "auto" else seconds, None)
    return Timing(seconds, verify_solution(program, solution, 1e-6, 1e-4).value, solution.recipe)


@cache
def run_in_new_process(function, *arguments):
    with ProcessPoolExecutor(1) as executor:
        return executor.submit(function, *arguments).result()


def compute_speedup(label, pairs):
    """Return the geometric mean of baseline time / our time, or NaN if our optimum is wrong or missing."""
    ratios = []
    for baseline, ours in pairs:
        is_correct = ours.objective is not None and (
            baseline.objective is None
            or math.isclose(ours.objective, baseline.objective, rel_tol=OBJECTIVE_TOLERANCE, abs_tol=1e-6)
        )
        ratios.append(baseline.seconds / ours.seconds if is_correct else math.nan)
        times = f"{'>' * (baseline.objective is None)}{baseline.seconds:.3g} s, auto {ours.seconds:.3g} s"
        mismatch = "" if is_correct else f", objective {ours.objective}, expected {baseline.objective}"
        print(f"  {label}: {times}{mismatch}", ours.recipe, flush=True)
    return compute_mean(ratios)


def compute_mean(ratios):
    return math.nan if any(map(math.isnan, ratios)) else geometric_mean(ratios)


def compare_on_textbook_model(arguments, name, baseline, is_strong=False):
    def run_solver(seed, solver, is_strong):
        return run_in_new_process(
            time_pyomo_solve, arguments.weak_models, name, seed, solver, is_strong, arguments.time_limit
        )

    pairs = (
        (run_solver(seed, baseline, is_strong), run_solver(seed, "auto", False)) for seed in arguments.seeds
    )
    return compute_speedup(f"{name}{' (expert)' * is_strong} on {baseline}", pairs)


def select_names(arguments, names):
    return [name for name in names if not arguments.only or name in arguments.only]


def measure_mean(title, speedups, target):
    if speedups:
        yield Measurement(
            f"geometric mean {title}", compute_mean(speedups.values()), ">=", target, ", ".join(speedups)
        )


def measure_beside_highs(arguments):
    speedups = {}
    for name in select_names(arguments, TEXTBOOK_MODELS):
        speedup = compare_on_textbook_model(arguments, name, "highs")
        if name in IMPROVABLE_MODELS:
            speedups[name] = speedup
        yield Measurement(f"{name} beside HiGHS", speedup, ">=", 3 if name in IMPROVABLE_MODELS else 0.8)
    yield from measure_mean("beside HiGHS", speedups, 25)


def measure_beside_scip(arguments):
    names = select_names(arguments, IMPROVABLE_MODELS)
    speedups = {name: compare_on_textbook_model(arguments, name, "scip") for name in names}
    yield from measure_mean("beside SCIP", speedups, 10)


def measure_beside_experts(arguments):
    for name in select_names(arguments, MODELS_WITH_EXPERT_FORMULATION):
        speedup = compare_on_textbook_model(arguments, name, "highs", is_strong=True)
        yield Measurement(f"{name}, time over HiGHS's on the expert's formulation", 1 / speedup, "<=", 2)


def measure_real_models(arguments):
    paths = [*sorted((arguments.models / "milp").iterdir()), arguments.models / "energy/rts-gmlc-24h.mps.gz"]
    paths, speedups = {strip_model_suffix(path): path for path in paths}, {}
    for name in select_names(arguments, paths):
        pairs = (
            [
                run_in_new_process(time_file_solve, paths[name], order, recipe, arguments.time_limit)
                for recipe in ("highs", "auto")
            ]
            for order in arguments.seeds
        )
        speedups[name] = compute_speedup(f"{name} on highs", pairs)
        yield Measurement(f"{name} beside HiGHS", speedups[name], ">=", 0.7)
    yield from measure_mean("on real models", speedups, 1)


def generate_unstructured_program(binary_share, size=100_000, nonzero_count=1_000_000):
    rng = np.random.default_rng(0)
    entries = np.divmod(rng.choice(size * size, nonzero_count, replace=False), size)
    matrix = sparse.csc_array((rng.choice([-9.0, -2, -1, 1, 3, 7], nonzero_count), entries), (size, size))
    is_binary = rng.random(size) < binary_share
    rows = np.full(size, -np.inf), rng.integers(5, 20, size).astype(float)
    columns = np.zeros(size), np.where(is_binary, 1.0, 10.0)
    return LinearProgram(rng.normal(size=size), matrix, *rows, *columns, is_binary)


def time_detection(binary_share):
    """Time all that `auto` does before it calls a backend."""
    # Not imported at the top, so that the timed calls of `solve` pay for it as a user's first call does.
    from formulations.rewrites.auto.integer import plan_integer_program

    program = generate_unstructured_program(binary_share)
    start = perf_counter()
    plan_integer_program(program, Settings())
    return perf_counter() - start


def measure_detection(arguments):
    for binary_share in (0.5, 1.0):
        seconds = run_in_new_process(time_detection, binary_share)
        yield Measurement(f"seconds of detection, 1e6 nonzeros, {binary_share:.0%} binary", seconds, "<=", 1)


SECTIONS = {
    "highs": measure_beside_highs,
    "scip": measure_beside_scip,
    "experts": measure_beside_experts,
    "real": measure_real_models,
    "detection": measure_detection,
}


def parse_arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("weak_models", type=Path)
    parser.add_argument("models", type=Path)
    parser.add_argument("sections", nargs="*", choices=SECTIONS, help="default: all")
    parser.add_argument("--only", type=lambda text: text.split(","), help="names of models")
    parser.add_argument(
        "--seeds",
        type=lambda text: [int(seed) for seed in text.split(",")],
        default=range(5),
        help="instances of a textbook model, and orders of a real one (default: 0,1,2,3,4)",
    )
    parser.add_argument("--time-limit", type=float, default=60, help="seconds for each solve (default: 60)")
    return parser.parse_args()


if __name__ == "__main__":
    arguments = parse_arguments()
    measurements = [each for name in arguments.sections or SECTIONS for each in SECTIONS[name](arguments)]
    sys.exit(
        report_measurements(measurements) if measurements else "--only selects no model of these sections."
    )
