"""Measure verdicts under performance variability: `python -m bench.variability DIRECTORY [NAME...]`.

Each model in DIRECTORY is written in four orders, and these are benchmarked with the default settings: none
may be `slower`. Its measured times are then resampled through the real schedule,
to estimate how often that holds and how often a true 3x difference is found. Allow 90 s for each model.
"""

import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import numpy as np

from bench.reporting import Measurement, report_measurements
from formulations import benchmark
from formulations.core.program import LinearProgram, Names
from formulations.frontends.files import is_model_file, strip_model_suffix
from formulations.frontends.files.export import write_model
from formulations.frontends.files.reader import read_model
from formulations.runner.shuffling import shuffle_program
from tests.runner.simulation import compute_verdicts, simulate_schedule

PERMUTATION_COUNT, SIMULATION_COUNT, TARGET_RATE = 4, 50, 0.9


@dataclass(frozen=True)
class PermutedModel:
    program: LinearProgram

    @property
    def names(self):
        rows, columns, _ = self.program.size
        return Names([f"r{i}" for i in range(rows)], [f"c{j}" for j in range(columns)])


def benchmark_permutations(path):
    """The summary and the solve times of one model in several orders."""
    program = read_model(path).program
    with TemporaryDirectory() as directory:
        files = [Path(directory, f"order{number}.mps") for number in range(PERMUTATION_COUNT)]
        for number, file in enumerate(files):
            write_model(PermutedModel(shuffle_program(program, [number])[0]), file)
        results = benchmark(*files, out=Path(directory, "results"))
        assert results.ok, results
        return results.summary, results.trials.solve_s.to_numpy()


def simulate_verdicts(times):
    """Return the rates at which equal models tie, and at which a 3x difference is detected."""
    rng = np.random.default_rng(0)
    draws = {"a": lambda seed: rng.choice(times), "slow": lambda seed: 3 * rng.choice(times)}
    equal_runs = [
        simulate_schedule(dict.fromkeys("abcd", draws["a"]), integers=1)[0] for _ in range(SIMULATION_COUNT)
    ]
    unequal_runs = [simulate_schedule(draws, integers=1)[0] for _ in range(SIMULATION_COUNT)]
    return (
        fmean("slower" not in compute_verdicts(trials).values() for trials in equal_runs),
        fmean(compute_verdicts(trials)["slow"] == "slower" for trials in unequal_runs),
    )


def main(directory, *names):
    rows = []
    for path in sorted(filter(is_model_file, Path(directory).iterdir())):
        if not names or strip_model_suffix(path) in names:
            summary, times = benchmark_permutations(path)
            rows.append(((summary.verdict != "slower").all(), *simulate_verdicts(times)))
            variability = f"{len(times)} solves, the slowest {times.max() / times.min():.1f}x the fastest"
            print(
                "{}: tied {}, simulated ties {:.0%}, 3x found {:.0%}; {}".format(
                    strip_model_suffix(path), *rows[-1], variability
                )
            )
    rates = dict(zip(("measured ties", "simulated ties", "3x found"), np.mean(rows, axis=0), strict=True))
    return report_measurements(Measurement(name, rate, ">=", TARGET_RATE) for name, rate in rates.items())


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
