"""The cost of `solve` beyond the solver, as whole calls. Run `python bench/solve.py MILP_DIRECTORY`."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

import click
import numpy as np
import pyomo.environ as pyo
from pyomo.contrib.solver.common.factory import SolverFactory
from reporting import Measurement, report_measurements

from formulations import dot, lad, solve, synthetic
from formulations.frontends.files import is_model_file, strip_model_suffix
from formulations.frontends.files.reader import read_model

MAX_SOLVE_RATIO, FIXED_OVERHEAD_S = 1.1, 0.02
# Paired runs of one solver call differ by about this much.
NOISE_RATIO = 1.05


def time_call(function: Callable[[], Any]) -> tuple[float, Any]:
    start = perf_counter()
    result = function()
    return perf_counter() - start, result


def build_knapsack(item_count: int, row_count: int, domain: Any) -> pyo.ConcreteModel:
    rng = np.random.default_rng(0)
    weights = rng.integers(1, 1000, (row_count, item_count))
    model = pyo.ConcreteModel()
    model.take = pyo.Var(range(item_count), domain=domain)
    model.capacity = pyo.Constraint(
        range(row_count), rule=lambda m, i: dot(weights[i], m.take) <= weights[i].sum() // 2
    )
    profits = weights.mean(axis=0) + rng.integers(1, 500, item_count)
    model.profit = pyo.Objective(expr=dot(profits, model.take), sense=pyo.maximize)
    return model


def measure_files(directory: Path) -> Iterator[Measurement]:
    for path in sorted(filter(is_model_file, directory.iterdir())):
        read_s = time_call(partial(read_model, path))[0]
        call_s, result = time_call(partial(solve, path, "highs"))
        allowed_s = MAX_SOLVE_RATIO * result.solve_s + read_s + FIXED_OVERHEAD_S
        detail = f"solve_s {result.solve_s:.3f}, reading {read_s:.3f}"
        yield Measurement(f"{strip_model_suffix(path)}: seconds of the call", call_s, "<=", allowed_s, detail)


def measure_pyomo_models() -> Iterator[Measurement]:
    factories = {
        "LP of 3 variables": (partial(build_knapsack, 3, 1, pyo.UnitInterval), 51),
        "MILP of 3 variables": (partial(build_knapsack, 3, 1, pyo.Binary), 51),
        "knapsack 5 x 30": (partial(build_knapsack, 30, 5, pyo.Binary), 5),
        "lad-splitting 2000 x 40": (partial(lad.splitting, synthetic(2000, 40)), 3),
    }
    for name, (build_model, repeat_count) in factories.items():
        own_s, peer_s = [], []
        for _ in range(repeat_count):
            own_s.append(time_call(partial(solve, build_model(), "highs"))[0])
            peer = pyo.SolverFactory("highs")
            peer_s.append(time_call(partial(peer.solve, build_model(), options={"threads": 1}))[0])
        own, other = median(own_s), median(peer_s)
        detail = f"{1e3 * own:.1f} ms against {1e3 * other:.1f} ms"
        yield Measurement(f"{name}: over SolverFactory('highs')", own / other, "<=", NOISE_RATIO, detail)


def measure_overhead() -> Iterator[Measurement]:
    """The time outside the solver on a large model, as the best of three calls."""
    data, own_s, peer_s = synthetic(5000, 100), [], []
    for _ in range(3):
        call_s, result = time_call(partial(solve, lad.splitting(data), "highs-ipx"))
        own_s.append(call_s - result.solve_s)
        peer, options = SolverFactory("highs"), {"solver": "ipx", "threads": 1}
        call_s, results = time_call(partial(peer.solve, lad.splitting(data), solver_options=options))
        peer_s.append(call_s - results.timing_info.highs_time)
    detail = f"{min(own_s):.2f} s against {min(peer_s):.2f} s"
    yield Measurement("time outside the solver, over Pyomo's", min(own_s) / min(peer_s), "<=", 1 / 3, detail)


@click.command()
@click.argument("directory", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(directory: Path) -> None:
    """Time `solve(model, "highs")` on the MILP files in DIRECTORY, and on Pyomo models."""
    solve("lad-dual", "highs", m=20, n=2)  # completes the imports
    sys.exit(report_measurements(chain(measure_pyomo_models(), measure_overhead(), measure_files(directory))))


if __name__ == "__main__":
    main()
