"""The accuracy and speed of `diagnose` on errors planted in real models. Exits with 1 on a miss.

Run it on an idle machine: python bench/diagnosis.py MODELS_DIRECTORY
The directory holds feasible model files in its subdirectories energy, lp and milp.
"""

import argparse
import math
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import geometric_mean, median
from time import perf_counter
from types import SimpleNamespace
from zlib import crc32

import numpy as np
from diagnosis_errors import KINDS, LOCAL_KINDS, build_hourly_model, plant_errors, solve_program
from reporting import Measurement, report_measurements
from scipy.optimize import milp

from formulations.analysis.context import ModelContext, TimeBudget
from formulations.analysis.diagnosis.diagnoser import Diagnoser
from formulations.analysis.diagnosis.naming import MemberNames
from formulations.analysis.diagnosis.system import ConstraintSystem
from formulations.core.model import get_family_name
from formulations.core.program import LinearProgram
from formulations.results.metadata import RunConfig
from formulations.results.trial import JobKey
from formulations.solvers import Settings
from formulations.solvers.highs import Highs
from formulations.solving.api import compile_target

MIN_SPEEDUP = 5.0
# HiGHS's `iis_strategy`: find an infeasible subset by an elastic LP (2), and make it irreducible (4).
IIS_STRATEGY = 2 | 4
SAMPLED_MEMBER_COUNT = 10


@dataclass
class Outcome:
    label: str
    program: LinearProgram
    is_local: bool
    is_found: bool
    size_ratio: float
    conflict_s: float
    total_s: float
    solve_s: float
    peer_s: float = 0.0
    is_peer_finished: bool = False


def time_call(function, *arguments):
    start = perf_counter()
    return function(*arguments), perf_counter() - start


def run_diagnosis(model, time_limit):
    """The diagnosis or None, the seconds to its first confirmed conflict, and the seconds with the repair."""
    start = perf_counter()
    diagnoser = Diagnoser(ModelContext(JobKey("", "", 0), "", model), TimeBudget(RunConfig(), time_limit))
    subsystem, _ = diagnoser.find_first_subsystem()
    conflict_s = perf_counter() - start
    return subsystem and diagnoser.diagnose_infeasibility(subsystem), conflict_s, perf_counter() - start


def estimate_size_ratio(model, conflict, rng):
    """The size of `conflict` over that of an irreducible subset, which has every member that is necessary.

    SciPy tests a sample of the members for necessity, and tests the whole conflict for infeasibility.
    """
    system, listed = ConstraintSystem.from_program(model.program), {*conflict.constraints, *conflict.bounds}
    names = MemberNames(model, system)
    members = np.array([k for k in np.flatnonzero(system.is_member).tolist() if names.get_name(k) in listed])

    def is_feasible(subset):
        part = system.extract_program(subset)
        constraints, bounds = (part.matrix, part.row_lower, part.row_upper), (part.col_lower, part.col_upper)
        keywords = {"integrality": part.integer, "bounds": bounds, "options": {"time_limit": 5}}
        return milp(part.cost, constraints=constraints, **keywords).success

    if is_feasible(members):
        return math.inf
    sample = rng.permutation(members)[:SAMPLED_MEMBER_COUNT]
    necessary_count = sum(is_feasible(members[members != member]) for member in sample)
    return len(sample) / necessary_count if necessary_count else math.inf


def run_model(path, options):
    source, name = compile_target(path, {})[0], path.name.split(".")[0]
    solution, solve_s = time_call(solve_program, source.program, options.time_limit, "auto")
    for kind in options.kinds if solution.x is not None else ():
        rng = np.random.default_rng([options.seed, crc32(f"{name} {kind}".encode())])
        if not (case := plant_errors(kind, source.program, source.names, solution.x, rng, solve_s + 1)):
            print(f"{name} {kind}: no such error was found to make it infeasible", flush=True)
            continue
        program, names, planted = case
        model = SimpleNamespace(program=program, names=names, families=[*map(get_family_name, names.rows)])
        diagnosis, conflict_s, total_s = run_diagnosis(model, options.time_limit)
        conflicts, changes = (diagnosis.conflicts, diagnosis.changes) if diagnosis else ((), ())
        reported = [name for each in conflicts for name in (*each.constraints, *each.bounds)]
        reported += [change.name for change in changes]
        is_found = all(any(f"{each} ".startswith(f"{start} ") for each in reported) for start in planted)
        is_local = kind in LOCAL_KINDS
        ratio = estimate_size_ratio(model, conflicts[0], rng) if conflicts and is_local else math.inf
        sizes = ", ".join(f"{each.count}{'' if each.irreducible else '?'}" for each in conflicts[:4])
        print(
            f"{name} {kind}: {'found' if is_found else 'NOT FOUND'}; "
            f"conflicts of [{sizes}] in {conflict_s:.3f} s; "
            f"{len(changes)} changes in {total_s:.2f} s; solve {solve_s:.2f} s",
            flush=True,
        )
        yield Outcome(f"{name} {kind}", program, is_local, is_found, ratio, conflict_s, total_s, solve_s)
    if solution.x is None:
        print(f"{name}: skipped, because its solve ended with {solution.status}", flush=True)


def run_peer(outcome, time_limit):
    backend = Highs(options={"iis_strategy": IIS_STRATEGY, "iis_time_limit": time_limit})
    feasibility = replace(outcome.program, cost=0 * outcome.program.cost)
    settings = Settings(time_limit=time_limit)
    _, seconds = time_call(lambda: backend.load_native_model(feasibility, settings).getIis())
    outcome.peer_s, outcome.is_peer_finished = min(seconds, time_limit), seconds < time_limit


def measure_peer(outcomes, peer_limit):
    """Give getIis growing multiples of our time, until the geometric mean is proved or cannot grow."""
    outcomes, factor = sorted(outcomes, key=lambda each: each.conflict_s), 1.1 * MIN_SPEEDUP

    def compute_speedup():
        return geometric_mean(max(each.peer_s, 1e-9) / each.conflict_s for each in outcomes)

    def is_proved():
        return all(each.peer_s for each in outcomes) and compute_speedup() >= MIN_SPEEDUP

    pending = outcomes
    while pending and not is_proved():
        for outcome in pending:
            if not is_proved():
                run_peer(outcome, min(factor * outcome.conflict_s, peer_limit))
        pending = [each for each in pending if not each.is_peer_finished and each.peer_s < peer_limit]
        factor *= 4
    for each in outcomes:
        print(f"{each.label}: getIis {'took' if each.is_peer_finished else 'stopped at'} {each.peer_s:.3f} s")
    stopped_count = sum(not each.is_peer_finished for each in outcomes)
    detail = f"on {len(outcomes)} LPs" + f"; a lower bound, with {stopped_count} stopped" * (
        stopped_count > 0
    )
    return Measurement("speed-up over getIis, geometric mean", compute_speedup(), ">=", MIN_SPEEDUP, detail)


def measure_scaling(time_limit):
    seconds = []
    for hour_count in (876, 8760):
        feasible, capped = (compile_target(build_hourly_model(hour_count, cap), {})[0] for cap in (None, 4))
        solve_s = median(time_call(solve_program, feasible.program, time_limit)[1] for _ in range(3))
        runs = [run_diagnosis(capped, time_limit) for _ in range(3)]
        is_found = all(diagnosis and "fuel" in diagnosis.conflicts[0].constraints for diagnosis, _, _ in runs)
        seconds.append((solve_s, median(run[2] for run in runs) if is_found else math.nan))
    (short_solve_s, short_s), (solve_s, long_s) = seconds
    detail = f"diagnosis {short_s:.2f} s to {long_s:.2f} s, solve {short_solve_s:.3f} s to {solve_s:.2f} s"
    growth = (long_s / short_s) / (solve_s / short_solve_s)
    yield Measurement("growth from 876 to 8,760 hours, over that of the solve", growth, "<=", 1, detail)
    yield Measurement("diagnosis of 8,760 hours, over the solve", long_s / solve_s, "<=", 10)


def measure_targets(paths, options):
    outcomes = [outcome for path in paths for outcome in run_model(path, options)]
    found_count = sum(each.is_found for each in outcomes)
    share = found_count / len(outcomes) if outcomes else math.nan
    yield Measurement("planted errors reported", share, ">=", 0.95, f"{found_count} of {len(outcomes)}")
    if local := [each for each in outcomes if each.is_local]:
        worst = max(local, key=lambda each: each.size_ratio)
        yield Measurement(
            "worst local conflict, over an irreducible one", worst.size_ratio, "<=", 2, worst.label
        )
        for name, field in (("conflict", "conflict_s"), ("conflict and repair", "total_s")):
            ratio, label = max((getattr(each, field) / (3 * each.solve_s + 2), each.label) for each in local)
            yield Measurement(f"worst local {name}, over 3 solves plus 2 s", ratio, "<=", 1, label)
    if options.peer_limit and (linear := [each for each in outcomes if not each.program.is_mip]):
        yield measure_peer(linear, options.peer_limit)
    if options.scaling:
        yield from measure_scaling(options.time_limit)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument(
        "--models", nargs="+", metavar="NAME", help="file names without suffixes (default: all)"
    )
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--time-limit", type=float, default=60, help="seconds for each diagnosis and solve")
    parser.add_argument("--peer-limit", type=float, default=60, help="seconds for each getIis; 0 skips it")
    parser.add_argument("--scaling", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    files = (
        path for name in ("energy", "lp", "milp") for path in sorted((options.directory / name).glob("*"))
    )
    paths = {path.name.split(".")[0]: path for path in files}
    if missing := [name for name in options.models or () if name not in paths]:
        parser.error(f"{options.directory} has no model {missing[0]} in energy, lp or milp.")
    return report_measurements(measure_targets([paths[name] for name in options.models or paths], options))


if __name__ == "__main__":
    sys.exit(main())
