"""Measure the estimators against their peers and their targets.

    python bench/regression.py [SECTION...]

The sections are lad, harder, small, ties, effects, path, chebyshev, filters, scaling and command. All of them
take about seven minutes. It prints the table of docs/regression.md, then the targets, and exits with 1 if one
is missed. The peers are optional: `pip install pyqreg2`, and R with quantreg.
"""

import os
import platform
import subprocess
import sys
import tracemalloc
from collections.abc import Iterator
from functools import partial
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from regression_peers import time_best_call, time_best_highs, time_quantile_peers
from scipy import sparse
from scipy.linalg import toeplitz

from formulations import ChebyshevRegression, LADRegression, QuantileRegression, synthetic

# How many times faster than the fastest peer a LAD fit must be.
SPEEDUPS = {(5000, 100): 2, (100_000, 20): 3, (100_000, 100): 6, (1_000_000, 10): 3}
PEER_SPEEDUP = 2  # On ties and fixed effects; and for a path, over our own loop.
HIGHS_SPEEDUP = 50
SMALL_TABLE_SPEEDUPS = {
    (300, 6): 0.2,
    (2500, 10): 1,
}  # At 300 x 6, version 0.1 measured 0.1: this is twice that.
FILTER_SECONDS = 2
MAX_MEMORY_RATIO = 1.5
MAX_COMMAND_TIME_RATIO = 1.5
NO_PEER = "no peer installed"
SEED = 2718
DENSE_PEERS = ["pyqreg2", "pyqreg2 pre", "R fn", "R pfn"]


class Row(NamedTuple):
    """One line of the table, its target, and everything else that was measured for it."""

    data: str
    shape: tuple[int, ...]
    elapsed: float
    peer_times: dict[str, float]
    target: str
    met: bool


def format_milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:,.{0 if seconds >= 0.1 else 1 if seconds >= 0.002 else 2}f} ms"


def compare_times(
    data: str, shape: tuple[int, ...], elapsed: float, peer_times: dict[str, float], required_speedup: float
) -> Row:
    met = min(peer_times.values(), default=np.inf) >= required_speedup * elapsed
    return Row(data, shape, elapsed, peer_times, f"{required_speedup}x" if peer_times else NO_PEER, met)


def benchmark_against_peers(
    data: str, X: Any, y: np.ndarray, levels: list[float], names: list[str], required_speedup: float
) -> Row:
    """Our time beside each peer's. No peer may find a lower loss."""
    estimator = QuantileRegression(levels)
    elapsed = time_best_call(lambda: estimator.fit(X, y)).seconds
    peers = time_quantile_peers(X, y, levels, names)
    for name, (_, found) in peers.items():
        residuals = y[:, None] - X @ np.array(found)[:, 1:].T - np.array(found)[:, 0]
        losses = np.maximum(residuals * levels, residuals * levels - residuals).sum(axis=0)
        if (losses < estimator.objective_ * (1 - 1e-9)).any():
            sys.exit(f"{name} found a lower loss on {data}, {X.shape}.")
    elapsed = min(
        elapsed, time_best_call(lambda: estimator.fit(X, y)).seconds
    )  # Before and after, like the peers' two settings.
    return compare_times(
        data, X.shape, elapsed, {name: timing.seconds for name, timing in peers.items()}, required_speedup
    )


def make_dummies(levels: np.ndarray) -> Any:
    return sparse.csr_array((np.ones(len(levels)), (np.arange(len(levels)), levels)))[:, 1:]


def measure_lad() -> Iterator[Row]:
    for shape, required_speedup in SPEEDUPS.items():
        data = synthetic(*shape, SEED)
        yield benchmark_against_peers(
            "median, normal data", data.X, data.y, [0.5], DENSE_PEERS, required_speedup
        )


def measure_harder() -> Iterator[Row]:
    data = synthetic(100_000, 20, SEED)
    X = data.X @ np.linalg.cholesky(toeplitz(0.9 ** np.arange(20)), upper=True)
    noise = np.random.default_rng(SEED).standard_t(1.5, data.m) * (0.2 + np.abs(X[:, 0]) + X[:, -1] ** 2)
    name = "quantile 0.9, correlated columns, uneven t(1.5) noise"
    yield benchmark_against_peers(name, X, X @ data.beta + noise, [0.9], DENSE_PEERS, SPEEDUPS[X.shape])


def measure_small() -> Iterator[Row]:
    for shape, required_speedup in SMALL_TABLE_SPEEDUPS.items():
        data = synthetic(*shape, SEED)
        yield benchmark_against_peers(
            "median, small table", data.X, data.y, [0.5], [*DENSE_PEERS, "R br"], required_speedup
        )


def measure_ties() -> Iterator[Row]:
    rng, m, peers = np.random.default_rng(SEED), 200_000, ["pyqreg2", "R fn", "R pfn", "R sfn"]
    X = sparse.hstack([make_dummies(rng.integers(count, size=m)) for count in (30, 7)]).toarray(order="C")
    stars = np.clip(np.round(4 + X @ rng.normal(0, 0.4, 35) + rng.normal(size=m)), 1, 5)
    yield benchmark_against_peers("median, ratings on two factors", X, stars, [0.5], peers, PEER_SPEEDUP)
    X = np.column_stack([X, rng.normal(size=(m, 2))])
    counts = rng.poisson(np.exp(0.5 + X @ rng.normal(0, 0.3, 37))).astype(float)
    yield benchmark_against_peers(
        "quantile 0.75, counts on factors and covariates", X, counts, [0.75], peers, PEER_SPEEDUP
    )


def measure_effects() -> Iterator[Row]:
    for count in (1990, 2010, 20_000):
        rng, groups = np.random.default_rng(SEED), np.arange(count).repeat(10)
        covariates = rng.normal(size=(len(groups), 5))
        y = 0.3 * covariates.sum(axis=1) + rng.normal(size=count)[groups] + rng.standard_t(3, len(groups))
        X = sparse.hstack([covariates, make_dummies(groups)], format="csr")
        yield benchmark_against_peers("median, sparse fixed effects", X, y, [0.5], ["R sfn"], PEER_SPEEDUP)


def measure_path() -> Iterator[Row]:
    data, levels = synthetic(50_000, 20, SEED), (np.arange(1, 100) / 100).tolist()
    row = benchmark_against_peers("99 quantiles", data.X, data.y, levels, ["R pfnb"], PEER_SPEEDUP)
    yield row
    loop = time_best_call(lambda: [QuantileRegression(level).fit(data.X, data.y) for level in levels]).seconds
    yield compare_times(row.data, row.shape, row.elapsed, {"ours, one at a time": loop}, PEER_SPEEDUP)


def measure_chebyshev() -> Iterator[Row]:
    data = synthetic(5000, 100, SEED)
    elapsed, fitted = time_best_call(lambda: ChebyshevRegression().fit(data.X, data.y))
    winner, (seconds, objective) = time_best_highs(data.X, data.y)
    if not np.isclose(objective, fitted.objective_, rtol=1e-6):
        sys.exit(f"HiGHS found {objective}, and we {fitted.objective_}.")
    yield compare_times("Chebyshev, normal data", data.X.shape, elapsed, {winner: seconds}, HIGHS_SPEEDUP)


def measure_filters() -> Iterator[Row]:
    for taps, edge, stop in ((1025, 1 / 128, 2 / 128), (542, 0.155, 0.2)):
        f = np.append(*(np.linspace(a, b, int(16 * taps * (b - a)) + 2) for a, b in ((0, edge), (stop, 0.5))))
        X = np.cos(2 * np.pi * np.outer(f, np.arange((taps + 1) // 2) + (0 if taps % 2 else 0.5)))
        elapsed = time_best_call(
            partial(ChebyshevRegression(fit_intercept=False).fit, X, 1.0 * (f <= edge))
        ).seconds
        yield Row(
            f"Chebyshev, filter of {taps:,} taps",
            X.shape,
            elapsed,
            {},
            f"{FILTER_SECONDS} s",
            elapsed < FILTER_SECONDS,
        )


def measure_scaling() -> Iterator[Row]:
    data = synthetic(10_000_000, 10, SEED)
    for name, estimator in (("median", LADRegression()), ("Chebyshev", ChebyshevRegression())):
        elapsed = time_best_call(partial(estimator.fit, data.X, data.y)).seconds
        tracemalloc.start()  # NumPy reports its arrays to it.
        estimator.fit(data.X, data.y)
        share = tracemalloc.get_traced_memory()[1] / data.X.nbytes
        tracemalloc.stop()
        target = f"extra memory of {share:.2f} times X, below {MAX_MEMORY_RATIO}"
        yield Row(f"{name}, normal data", data.X.shape, elapsed, {}, target, share < MAX_MEMORY_RATIO)


def measure_command() -> Iterator[Row]:
    data = synthetic(1_000_000, 10, SEED)
    with TemporaryDirectory() as directory:
        file = str(Path(directory, "table.csv"))
        pd.DataFrame(data.X).add_prefix("x").assign(y=data.y).to_csv(file, index=False)
        commands = (
            [sys.executable, "-m", "formulations", "fit", file, "--target", "y"],
            [sys.executable, "-c", "import sys, pandas, sklearn; pandas.read_csv(sys.argv[1])", file],
        )
        rounds = [
            [time_best_call(partial(subprocess.check_output, line)).seconds for line in commands]
            for _ in range(4)
        ]
    elapsed, reading = np.min(rounds, axis=0)
    peer_times = {"importing scikit-learn and reading with pandas": reading}
    yield compare_times(
        "`fit` on a CSV file", data.X.shape, elapsed, peer_times, round(1 / MAX_COMMAND_TIME_RATIO, 2)
    )


def main(names: list[str]) -> int:
    sections = {
        name.removeprefix("measure_"): value
        for name, value in globals().items()
        if name.startswith("measure_")
    }
    if not set(names) <= sections.keys():
        sys.exit(__doc__)
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "scikit-learn", "highspy"))
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}, {libraries}\n")
    print("| fit | rows x columns | ours | fastest peer | speed-up |\n|---|---|---|---|---|")
    rows = []
    for row in (row for name in names or sections for row in sections[name]()):
        rows.append(row)
        cells = [row.data, "{:,} x {:,}".format(*row.shape), format_milliseconds(row.elapsed), "", ""]
        if row.peer_times:
            name, seconds = min(row.peer_times.items(), key=lambda entry: entry[1])
            cells[3:] = f"{format_milliseconds(seconds)}, {name}", f"{seconds / row.elapsed:.1f}x"
        print(f"| {' | '.join(cells)} |", flush=True)
    print()
    for row in rows:
        peer_times = "".join(
            f"; {name} {format_milliseconds(seconds)}" for name, seconds in row.peer_times.items()
        )
        status = "not checked" if row.target == NO_PEER else "met" if row.met else "MISSED"
        print(f"{status}: {row.target} for {row.data}, {row.shape}{peer_times}")
    return int(not all(row.met for row in rows))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
