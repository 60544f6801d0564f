"""Measure the runner against its speed and memory targets: `python bench/targets.py [NAME...]`.

Run nothing else meanwhile. All of them take about 20 minutes, half of it the plain script's. The exit
status is 1 if a target is missed.
"""

import gc
import subprocess
import sys
from contextlib import chdir, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter, time

import highspy
import numpy as np
import plain_pyomo
import psutil
from reporting import Measurement, report_measurements

from formulations import Case, Results, benchmark, chebyshev, lad, synthetic
from formulations.api import run_study
from formulations.results import serialization
from formulations.solvers import UnsupportedError
from formulations.solvers.highs import Highs
from formulations.study.settings import make_study

PROBLEMS = {name: problem for problem in (lad.problem, chebyshev.problem) for name in problem.formulations}


def time_command(*arguments):
    """Return the wall time of one command, and the peak memory of its largest process in MB."""
    start, peak = perf_counter(), 0
    process = psutil.Popen([sys.executable, "-m", "formulations", *arguments], stdout=subprocess.DEVNULL)
    while True:
        with suppress(psutil.TimeoutExpired):
            assert process.wait(0.005 if perf_counter() - start < 5 else 0.1) == 0
            return perf_counter() - start, peak / 1e6
        if perf_counter() - start > 5:
            with suppress(psutil.Error):
                peak = max(peak, *(each.memory_info().rss for each in [process, *process.children()]))


def get_leaders(results):
    return [sorted(cell.name for cell in ranking.leaders) for ranking in results.rankings]


def measure_build():
    data, our_times, peer_times = synthetic(), [], []
    for _ in range(3):
        our_times.append(0.0)
        peer_times.append(0.0)
        for name in PROBLEMS:
            gc.collect()
            peer_times[-1] += plain_pyomo.build_and_load(name, data)[0]
        trials = benchmark(time_limit=0.01, repeats=1).trials
        our_times[-1] = trials[["build_s", "compile_s", "load_s"]].to_numpy().sum()
    detail = f"{median(our_times):.1f} s against {median(peer_times):.1f} s"
    yield (
        "build + compile + load, times faster than the plain script",
        median(peer_times) / median(our_times),
        ">=",
        4,
        detail,
    )


def measure_race():
    """The default run, the same as a race, and the plain script five times over."""
    wall, peak = time_command("bench", "--out", "full")
    full = Results("full")
    solving = full.trials.solve_s.sum()
    yield "default run: wall time over the sum of solve_s", wall / solving, "<=", 1.15, f"{wall:.0f} s"
    yield "default run: largest process, MB", max(peak, full.trials.peak_memory_mb.max()), "<=", 1000, ""
    raced, _ = time_command("bench", "--race", "--out", "race")
    optima, data = dict(zip(full.summary.formulation, full.summary.objective, strict=True)), synthetic()
    start = perf_counter()
    for name in list(PROBLEMS) * 5:
        objective = plain_pyomo.build_and_load(name, data)[1]()
        assert abs(objective - optima[name]) <= 1e-6 * optima[name]
    plain = perf_counter() - start
    yield (
        "--race, times sooner than the plain script",
        plain / raced,
        ">=",
        8,
        f"{raced:.0f} s against {plain:.0f} s",
    )
    pairs = list(zip(get_leaders(full), get_leaders(Results("race")), strict=True))
    detail = "; ".join(f"full {a}, race {b}" for a, b in pairs)
    yield "--race, problems with other winners", sum(a != b for a, b in pairs), "<=", 0, detail


def time_highspy_run(program):
    highs, lp = highspy.Highs(), highspy.HighsLp()
    highs.silent()
    highs.setOptionValue("threads", 1)
    lp.num_row_, lp.num_col_, _ = program.size
    lp.col_cost_, lp.col_lower_, lp.col_upper_ = program.cost, program.col_lower, program.col_upper
    lp.row_lower_, lp.row_upper_ = program.row_lower, program.row_upper
    matrix = program.matrix
    lp.a_matrix_.start_, lp.a_matrix_.index_, lp.a_matrix_.value_ = matrix.indptr, matrix.indices, matrix.data
    lp.sense_ = highspy.ObjSense.kMaximize if program.maximize else highspy.ObjSense.kMinimize
    highs.passModel(lp)
    start = perf_counter()
    highs.run()
    return perf_counter() - start


def make_trial_callback(action):
    """Return a progress callback that calls `action` before each lad-dual trial, and at no other step."""
    return lambda description, _fraction: description.startswith("lad-dual on") and action()


def measure_isolation():
    def measure_overhead(repeats, **size):
        """The mean time from the start of one repeat to the next, less the solver's."""
        starts = []
        study = make_study(["lad-dual"], {"repeats": 2 + repeats, **size})
        trials = run_study(study, "", make_trial_callback(lambda: starts.append(perf_counter()))).trials[1:-1]
        return (starts[-1] - starts[1] - trials.solve_s.sum() - trials.load_s.sum()) / repeats

    for m, n, repeats in ((200, 5, 400), (5000, 100, 30)):
        overhead = measure_overhead(repeats, m=m, n=n)
        yield f"isolating, checking and storing a trial at {m} x {n}, ms", 1000 * overhead, "<=", 30, ""
    # Each trial follows a bare run. One such pair can differ by 10% by chance, so it takes many.
    program, highspy_times = Case(lad.problem, "lad-dual", synthetic()).program, []
    study = make_study(["lad-dual"], {"repeats": 80})
    callback = make_trial_callback(lambda: highspy_times.append(time_highspy_run(program)))
    ratios = run_study(study, "", callback).trials.solve_s / highspy_times
    yield "solve_s against a bare highspy run, % apart", 100 * abs(median(ratios) - 1), "<=", 5, ""


def measure_commands():
    yield "--help, s", median(time_command("--help")[0] for _ in range(5)), "<=", 0.3, ""
    small = ["bench", "-m", "200", "-n", "5", "--repeats", "1"]
    yield "bench -m 200 -n 5 --repeats 1, s", median(time_command(*small)[0] for _ in range(5)), "<=", 3, ""


@dataclass(frozen=True)
class LoadTimestampSolver:
    """A solver that loads the model as HiGHS does, then raises an error with the current time."""

    name: str = "arrival"

    def describe(self, settings):
        return Highs().describe(settings)

    def load(self, program, settings):
        Highs().load(program, settings)
        raise UnsupportedError(str(time()))


def write_random_model(path, columns, rows, nonzeros_per_column=10):
    rng, highs, lp = np.random.default_rng(0), highspy.Highs(), highspy.HighsLp()
    highs.silent()
    lp.num_row_, lp.num_col_, lp.col_cost_ = rows, columns, rng.random(columns)
    lp.col_lower_, lp.col_upper_ = np.zeros(columns), np.ones(columns)
    lp.row_lower_, lp.row_upper_ = np.full(rows, 0.1), np.full(rows, np.inf)
    band = rows // nonzeros_per_column
    lp.a_matrix_.start_ = np.arange(columns + 1) * nonzeros_per_column
    offsets = rng.integers(band, size=(columns, nonzeros_per_column))
    lp.a_matrix_.index_ = (offsets + band * np.arange(nonzeros_per_column)).ravel()
    lp.a_matrix_.value_ = rng.uniform(1, 2, columns * nonzeros_per_column).round(6)
    highs.passModel(lp)
    highs.writeModel(path)
    return path


def measure_files():
    def time_until_loaded(path):
        start = time()
        return float(benchmark(path, solvers=LoadTimestampSolver()).records[0].message.split()[-1]) - start

    def time_highspy_read(path):
        code = "import highspy, sys, time; h = highspy.Highs(); h.silent(); start = time.perf_counter(); "
        code += "h.readModel(sys.argv[1]); print(time.perf_counter() - start)"
        return float(subprocess.check_output([sys.executable, "-c", code, path]))

    start_up = median(time_until_loaded(write_random_model("tiny.mps", 20, 10)) for _ in range(3))
    for nonzeros, runs in ((10**6, 5), (10**7, 1)):
        path = write_random_model("large.mps", nonzeros // 10, nonzeros // 100)
        samples = [(time_until_loaded(path), time_highspy_read(path)) for _ in range(runs)]
        load_s, read_s = np.median(samples, axis=0)
        detail = f"{load_s:.2f} s with {start_up:.2f} s of start-up, against {read_s:.2f} s"
        yield (
            f"a file of {nonzeros:,} nonzeros to the solver, over readModel",
            (load_s - start_up) / read_s,
            "<=",
            1.3,
            detail,
        )
    Path("small").mkdir()
    for number in range(100):
        write_random_model(f"small/{number}.mps", 100 + number, 50)
    start_up_wall = time_command("bench", "tiny.mps", "--repeats", "1")[0]
    wall = time_command("bench", "small", "--repeats", "1", "--out", "many")[0]
    overhead = wall - start_up_wall - Results("many").trials.solve_s.sum()
    yield (
        "a directory of 100 small files, ms a trial above solving and start-up",
        10 * overhead,
        "<=",
        30,
        f"{wall:.1f} s in all",
    )


def measure_large_study():
    """10,000 trials: 8 formulations, 25 sizes, 10 seeds and 5 repeats. The times are copies, for speed."""
    study = ["-m", ",".join(map(str, range(20, 45))), "-n", "2", "--repeats"]
    seeds = ["--seeds", ",".join(map(str, range(10)))]
    planning_s, _ = time_command("bench", *study, "5", *seeds, "--dry-run")
    yield "planning 10,000 trials, s", planning_s, "<=", 10, ""
    time_command("bench", *study, "5", "--out", "large")
    trials = [replace(trial, seed=seed) for trial in Results("large").records for seed in range(10)]
    assert len(trials) == 10_000
    Path("large", serialization.TRIALS_FILE).write_bytes(
        serialization.encode_csv([serialization.TRIAL_COLUMNS, *map(serialization.serialize_trial, trials)])
    )
    yield "reporting 10,000 trials, s", time_command("report", "large")[0], "<=", 10, ""


def run_sections(names):
    sections = (
        measure_commands,
        measure_isolation,
        measure_files,
        measure_large_study,
        measure_build,
        measure_race,
    )
    measurements = {section.__name__.removeprefix("measure_"): section for section in sections}
    for name in names or measurements:
        with TemporaryDirectory() as directory, chdir(directory):
            yield from map(Measurement._make, measurements[name]())


if __name__ == "__main__":
    sys.exit(report_measurements(run_sections(sys.argv[1:])))
