"""Measure `tune` against its targets, by timing each recipe in whole calls of `formulations.solve`.

    python bench/tuning.py MODELS [SECTION]... [--only NAME,...] [--budget SECONDS]

MODELS contains the directories lp/, milp/ and energy/ of model files. Times are wall-clock seconds on one
thread, so the machine must be idle. The exit status is 1 if a target is missed.
"""

import argparse
import math
import sys
from itertools import chain
from pathlib import Path
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory
from time import perf_counter

import tuning_models
import tuning_peers
from reporting import Measurement, report_measurements
from threadpoolctl import threadpool_limits

import formulations
from formulations import chebyshev, lad
from formulations.frontends.files import strip_model_suffix
from formulations.frontends.files.reader import read_model
from formulations.runner.shuffling import shuffle_program
from formulations.solvers import Settings
from formulations.solvers.highs import Highs

# `tune` draws its permutations from small seeds, so it has seen none of these.
PERMUTATION_SEED = 1000
LP_REPEATS, MILP_PERMUTATIONS = 2, 8
# If the default takes longer than this, the model gets a quarter of the runs.
LONG_SOLVE_S = 10
PEER_MODELS = ("bell5", "dcmulti", "gt2", "lseu", "misc03", "p0201")


def time_call(model, recipe):
    start_time = perf_counter()
    formulations.solve(model, recipe)
    return perf_counter() - start_time


def generate_models(target):
    """An LP as it is given, or an integer model's file in new orders of its rows and columns."""
    if callable(target) or not (program := read_model(target).program).is_mip:
        yield from (target() if callable(target) else target for _ in range(LP_REPEATS))
        return
    with TemporaryDirectory() as directory:
        for index in range(MILP_PERMUTATIONS):
            permuted, path = (
                shuffle_program(program, (PERMUTATION_SEED, index))[0],
                f"{directory}/{index}.mps",
            )
            Highs().load_native_model(permuted, Settings()).writeModel(path)
            yield path


def time_recipes(target, *recipes):
    """The geometric mean time of each recipe on the same models. The first is the default."""
    times = {recipe: [] for recipe in recipes}
    for count, model in enumerate(generate_models(target), 1):
        for recipe, seconds in times.items():
            seconds.append(time_call(model, recipe))
        if times[recipes[0]][0] > LONG_SOLVE_S and (model == target or count >= MILP_PERMUTATIONS / 4):
            break
    return [geometric_mean(times[recipe]) for recipe in recipes]


def run_tune(target, budget, **settings):
    """The result of `tune`, and the seconds of the call."""
    with TemporaryDirectory() as directory:
        start_time = perf_counter()
        result = formulations.tune(target, out=directory, budget=budget, **settings)
        return result, perf_counter() - start_time


def print_row(*cells):
    print("| " + " | ".join(f"{c:.3g}" if isinstance(c, float) else str(c) for c in cells) + " |", flush=True)


def print_header(*names):
    print()
    print_row(*names)
    print_row(*["---"] * len(names))


def is_selected(arguments, name):
    return not arguments.only or name in arguments.only


def list_files(arguments, directory):
    paths = {strip_model_suffix(path): path for path in sorted((arguments.models / directory).iterdir())}
    return {name: path for name, path in paths.items() if is_selected(arguments, name)}


def measure_speedups(targets, budget):
    """For each model: its speed-up, the seconds of the default, and those of `tune`."""
    print_header("model", "recipe", "default, s", "tuned, s", "speed-up", "printed", "tune, s")
    rows = []
    for name, target in targets.items():
        result, tune_s = run_tune(target, budget)
        default_s, tuned_s = time_recipes(target, "highs", result.solver)
        printed = result.speedup or "none"
        print_row(name, f"`{result.solver}`", default_s, tuned_s, default_s / tuned_s, printed, tune_s)
        rows.append((default_s / tuned_s, default_s, tune_s))
    return rows


def require_speedups(section, rows, mean_target, min_target):
    speedups, detail = [speedup for speedup, _, _ in rows], f"on {len(rows)} models"
    yield Measurement(
        f"{section}: geometric mean speed-up", geometric_mean(speedups), ">=", mean_target, detail
    )
    yield Measurement(f"{section}: least speed-up", min(speedups), ">=", min_target)


def measure_lp(arguments):
    if rows := measure_speedups(list_files(arguments, "lp"), arguments.budget):
        yield from require_speedups("lp", rows, 3.9, 1)
        cost = median(tune_s / max(15 * default_s, 10) for _, default_s, tune_s in rows)
        yield Measurement("lp: median time of tune over max(15 default solves, 10 s)", cost, "<=", 1)


def measure_milp(arguments):
    if rows := measure_speedups(list_files(arguments, "milp"), arguments.budget):
        yield from require_speedups("milp", rows, 2.5, 0.9)


def measure_energy(arguments):
    """The targets fix these budgets, so --budget does not apply."""
    paths = list_files(arguments, "energy")
    if path := paths.get(name := "scigrid-expansion"):
        print(result := run_tune(path, 140)[0])
        try:
            seconds = formulations.solve(path, result.solver, time_limit=140).solve_s
        except formulations.NoOptimumError:
            seconds = math.inf
        yield Measurement(f"{name}: seconds of the recipe that --budget 140 finds", seconds, "<=", 140)
    if path := paths.get(name := "rts-gmlc-24h"):
        ((speedup, _, _),) = measure_speedups({name: path}, None)
        yield Measurement(f"{name}: speed-up", speedup, ">=", 1.5)
    if path := paths.get(name := "rts-gmlc-48h"):
        print(result := run_tune(path, None)[0])
        gap_count = sum(gap is not None and gap < math.inf for gap in (result.gap, result.baseline_gap))
        yield Measurement(f"{name}: gaps reported", gap_count, ">=", 2)


def measure_eight(arguments):
    """Compares `solve_s`, since the formulations of one problem take different times to compile."""
    print_header("formulation", "recipe", "solve_s", "best as written, s", "speed-up")
    speedups = []
    for problem in (lad.problem, chebyshev.problem):
        if not (names := [name for name in problem.formulations if is_selected(arguments, name)]):
            continue
        with TemporaryDirectory() as directory:
            trials = formulations.benchmark(problem, repeats=2, race=True, out=directory).trials
        best_s = trials.query("status == 'optimal'").solve_s.min()
        for name in names:
            recipe = run_tune(name, 30)[0].solver
            seconds = geometric_mean(formulations.solve(name, recipe).solve_s for _ in range(LP_REPEATS))
            speedups.append(best_s / seconds)
            print_row(name, f"`{recipe}`", seconds, best_s, speedups[-1])
    if speedups:
        yield Measurement(
            "eight: least speed-up over the best formulation as written", min(speedups), ">=", 2
        )


def measure_pyomo(arguments):
    factories = {each.__name__: each for each in tuning_models.ALL if is_selected(arguments, each.__name__)}
    measure_speedups(factories, arguments.budget)
    return []  # these models have no target


def measure_peers(arguments):
    searches, speedups = tuning_peers.list_searches(), []
    print_header("model", "seconds for each", "tune", *searches)
    for name, path in list_files(arguments, "milp").items():
        if arguments.only or name in PEER_MODELS:
            result, tune_s = run_tune(path, arguments.budget, solvers="highs")
            recipes = [search(read_model(path).program, tune_s) for search in searches.values()]
            default_s, *times = time_recipes(path, "highs", result.solver, *recipes)
            speedups.append([default_s / seconds for seconds in times])
            print_row(name, tune_s, *speedups[-1])
    if speedups:
        own, *others = map(geometric_mean, zip(*speedups, strict=True))
        for name, other in zip(searches, others, strict=True):
            yield Measurement(f"peers: speed-up, against that of {name} in equal time", own, ">=", other)


SECTIONS = {
    function.__name__.removeprefix("measure_"): function
    for function in (measure_lp, measure_milp, measure_energy, measure_eight, measure_pyomo, measure_peers)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", type=Path)
    parser.add_argument("sections", nargs="*", choices=SECTIONS, help="[default: all]")
    parser.add_argument("--only", type=lambda text: text.split(","), help="the models to run, by name")
    parser.add_argument("--budget", type=float, help="for each model [default: that of tune]")
    options = parser.parse_args()
    with threadpool_limits(1):
        formulations.solve("lad-dual", "highs", m=20, n=2)  # no timed call pays for the imports
        sections = (SECTIONS[name](options) for name in options.sections or SECTIONS)
        sys.exit(report_measurements(chain.from_iterable(sections)))
