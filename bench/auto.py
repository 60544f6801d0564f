"""Measure `auto` on linear programs against its targets, beside HiGHS's default in the same run.

    python bench/auto.py MODELS [SECTION]... [--cpu]

MODELS holds the directories lp/, lp-mixed/ and energy/ of model files. Each time is that of one whole
`formulations.solve` call on one thread, reading or compiling and verification included. A slow baseline is
stopped once it has proved the target, and its ratio is then a lower bound, marked ">".
The exit status is 1 if a target is missed.
"""

import argparse
import math
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

from reporting import Measurement, report_measurements
from threadpoolctl import threadpool_limits

import formulations
from formulations import chebyshev, lad, synthetic
from formulations.errors import NoOptimumError

MIN_SPEEDUP = 0.6
# At first a baseline may take this many seconds, or this multiple of auto's time if that is longer.
FIRST_LIMIT_S, FIRST_LIMIT_RATIO = 10, 5
# A time limit counts wall time, of which the solve may get less than all.
LIMIT_MARGIN = 1.1


@dataclass
class Comparison:
    """One model's whole call with `auto`, and the latest with HiGHS's default."""

    name: str
    model: Any
    clock: Callable[[], float]
    baseline_s: float = 0.0
    is_lower_bound: bool = True

    def __post_init__(self) -> None:
        self.auto_s, self.result = time_call(self.model, "auto", self.clock)

    @property
    def speedup(self) -> float:
        return self.baseline_s / self.auto_s

    def run_baseline(self, speedup_limit: float) -> None:
        time_limit = LIMIT_MARGIN * speedup_limit * self.auto_s
        self.baseline_s, result = time_call(self.model, "highs", self.clock, time_limit)
        self.is_lower_bound = result is None
        if result and not math.isclose(result.objective, self.result.objective, rel_tol=1e-6, abs_tol=1e-6):
            sys.exit(f"{self.name}: auto gave {self.result.objective}, and highs {result.objective}.")
        mark = ">" if self.is_lower_bound else " "
        times = f"{self.auto_s:6.2f} s against {mark}{self.baseline_s:6.2f} s"
        print(f"  {self.name:26} {mark}{self.speedup:6.2f}x {times}  {self.result.solver}", flush=True)


def time_call(
    model: Any, recipe: str, clock: Callable[[], float], time_limit: float | None = None
) -> tuple[float, Any]:
    """The seconds of one whole call, and its result, which is None if it reached `time_limit`."""
    start = clock()
    try:
        result = formulations.solve(model, recipe, time_limit=time_limit)
    except NoOptimumError as error:
        if time_limit is None or error.status != "time_limit":
            raise
        result = None
    return clock() - start, result


def describe_bound(*comparisons: Comparison) -> str:
    return "a lower bound" if any(each.is_lower_bound for each in comparisons) else ""


def measure_collection(directory: Path, target: float, clock: Callable[[], float]) -> Iterator[Measurement]:
    comparisons = []
    for path in sorted(directory.iterdir()):
        comparisons.append(each := Comparison(path.name.partition(".")[0], path, clock))
        each.run_baseline(max(FIRST_LIMIT_RATIO, FIRST_LIMIT_S / each.auto_s))
    for each in sorted(comparisons, key=lambda each: each.auto_s):
        while each.is_lower_bound and (shortfall := math.prod(target / c.speedup for c in comparisons)) > 1:
            each.run_baseline(each.speedup * shortfall)
    mean = geometric_mean(each.speedup for each in comparisons)
    yield Measurement(f"{directory.name}, geometric mean", mean, ">=", target, describe_bound(*comparisons))
    worst = min(comparisons, key=lambda each: each.speedup)
    yield Measurement(f"{directory.name}, least speed-up", worst.speedup, ">=", MIN_SPEEDUP, worst.name)


def measure_energy(directory: Path, clock: Callable[[], float]) -> Iterator[Measurement]:
    for name, target in {"scigrid-expansion": 5, "single-node-expansion": 0.8}.items():
        (path,) = directory.glob(f"{name}.*")
        comparison = Comparison(name, path, clock)
        comparison.run_baseline(max(target, 2))
        yield Measurement(name, comparison.speedup, ">=", target, describe_bound(comparison))


def measure_eight(clock: Callable[[], float]) -> Iterator[Measurement]:
    """From Pyomo models that are already built. Compiling them is part of both sides' calls."""
    data = synthetic(m=5000, n=100)
    for module in (lad, chebyshev):
        models = {
            name: getattr(module, name)(data) for name in ("dual", "bounding", "splitting", "sparse_bounding")
        }
        best_s, best = time_call(models["dual"], "highs", clock)
        for model in list(models.values())[1:]:
            seconds, result = time_call(model, "highs", clock, best_s)
            if result and seconds < best_s:
                best_s, best = seconds, result
        for model in models.values():
            seconds, result = time_call(model, "auto", clock)
            detail = (
                f"{seconds:.2f} s against {best_s:.2f} s; {best.solve_s / result.solve_s:.1f}x in solve_s"
            )
            yield Measurement(model.name, best_s / seconds, ">=", 3, f"{detail}; {result.solver}")


def measure_overhead(clock: Callable[[], float]) -> Iterator[Measurement]:
    model = lad.dual(synthetic(m=3, n=1))
    extra_s = [time_call(model, "auto", clock)[0] - time_call(model, "highs", clock)[0] for _ in range(200)]
    yield Measurement("extra milliseconds on a tiny model", 1e3 * median(extra_s), "<=", 0.5)


SECTIONS = {
    "tiny": lambda models, clock: measure_overhead(clock),
    "eight": lambda models, clock: measure_eight(clock),
    "lp": lambda models, clock: measure_collection(models / "lp", 2.7, clock),
    "lp-mixed": lambda models, clock: measure_collection(models / "lp-mixed", 1.5, clock),
    "energy": lambda models, clock: measure_energy(models / "energy", clock),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", type=Path)
    parser.add_argument("sections", nargs="*", choices=list(SECTIONS), help="all by default")
    parser.add_argument("--cpu", action="store_true", help="measure CPU time in place of wall time")
    arguments = parser.parse_args()
    clock = time.process_time if arguments.cpu else time.perf_counter
    formulations.solve(
        lad.splitting(synthetic(m=1000, n=20))
    )  # imports the libraries before any clock starts
    with threadpool_limits(1):
        sections = (SECTIONS[name](arguments.models, clock) for name in arguments.sections or SECTIONS)
        return report_measurements(measurement for section in sections for measurement in section)


if __name__ == "__main__":
    sys.exit(main())
