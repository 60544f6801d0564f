"""Chooses between HiGHS's dual simplex and its interior point method IPX, by starting the simplex.

The simplex is much the faster while the inverse of its basis is sparse, which is known as hypersparsity,
and usually the slower once the inverse fills in. So the simplex is paused at a few iteration counts, and
each time resumed or abandoned. No decision reads a clock, so one program always gets one method.
"""

import math
from itertools import batched
from statistics import fmean, geometric_mean
from typing import Any, NamedTuple

import numpy as np

from formulations.rewrites.auto.presolved import PresolvedHighs
from formulations.rewrites.auto.structure import MIN_DENSITY

# The simplex needs a few iterations for each row, and IPX some thousands of passes over a sparse matrix. Up
# to this many rows, the simplex is the faster even if each iteration is a whole pass.
MAX_SIMPLEX_ROWS = 300
# With more rows than columns, the dual simplex pivots only on violated rows, whereas IPX pays for all. The
# simplex is kept if the slack basis violates fewer rows than this share of the columns.
MAX_VIOLATED_SHARE = 0.25
# Otherwise IPX is chosen from this many rows for each column, because it then solves the much smaller dual.
MIN_IPX_ROWS_PER_COLUMN = 3
# The first pause comes after one iteration for this many nonzeros, which costs a few percent of an IPX solve.
NONZEROS_PER_ITERATION = 500
# The probe ends after this many iterations for each row, unless the evidence is borderline. Later, abandoning
# the simplex would waste too much, and so would a pause, since a resumed run perturbs the costs anew.
PROBE_ITERATIONS_PER_ROW = 0.4
# The basis is dense once two conditions hold. The geometric mean of the inverse's row lengths, times the mean
# column length, estimates a typical column of the tableau. Network bases stay below this length.
MIN_DENSE_TABLEAU_LENGTH = 14
# The arithmetic mean of those row lengths must reach the first value, which bases of small independent blocks
# do not. It must also reach the second as a share of the mean row length, since IPX pays for each nonzero.
MIN_DENSE_MEAN, MIN_DENSE_ROW_SHARE = 12, 0.25
# Each sampled row costs several iterations. The full sample has a standard error of about 15%.
BATCH_SIZE, MAX_SAMPLE_SIZE = 12, 96
# In standard errors. It is wide because the test is repeated after each batch and at each pause.
SIGNIFICANCE = 3

SIMPLEX, IPX = "highs", "highs-ipx"


class Method(NamedTuple):
    """SIMPLEX or IPX, and the evidence for it."""

    name: str
    reason: str


def choose_method(presolved: PresolvedHighs) -> Method:
    """Leaves the simplex of `presolved` paused, or ended if the probe was enough to solve the program."""
    highs = presolved.reduced
    row_count, column_count, nonzero_count = highs.getNumRow(), highs.getNumCol(), highs.getNumNz()
    size = f"Presolve leaves {row_count:,} rows and {column_count:,} columns"
    if row_count <= MAX_SIMPLEX_ROWS and nonzero_count <= MIN_DENSITY * row_count * column_count:
        return Method(SIMPLEX, f"{size}, so the simplex needs few iterations.")
    if row_count > column_count:
        presolved.run_simplex(0)
        violated_count = highs.getInfo().num_primal_infeasibilities
        presolved.clear_basis()  # a resumed run would perturb the costs differently from HiGHS's default
        violated = f"{size}. The slack basis violates {violated_count:,} rows"
        if violated_count < MAX_VIOLATED_SHARE * column_count:
            return Method(SIMPLEX, f"{violated}, and the dual simplex pivots only on violated rows.")
        if row_count >= MIN_IPX_ROWS_PER_COLUMN * column_count:
            return Method(IPX, f"{violated}, and IPX solves the smaller dual.")
    return _run_probe(presolved)


def _run_probe(presolved: PresolvedHighs) -> Method:
    highs, rng = presolved.reduced, np.random.default_rng(0)
    row_count, column_count, nonzero_count = highs.getNumRow(), highs.getNumCol(), highs.getNumNz()
    thresholds = (
        MIN_DENSE_TABLEAU_LENGTH * column_count / nonzero_count,
        max(MIN_DENSE_MEAN, MIN_DENSE_ROW_SHARE * nonzero_count / row_count),
    )
    dimension = min(row_count, column_count)
    last_pause = math.ceil(PROBE_ITERATIONS_PER_ROW * dimension)
    pause, peak_infeasible_count = math.ceil(nonzero_count / NONZEROS_PER_ITERATION), 0
    while presolved.run_simplex(pause):
        infeasible_count = highs.getInfo().num_primal_infeasibilities
        peak_infeasible_count = max(peak_infeasible_count, infeasible_count)
        lengths = _sample_inverse_row_lengths(highs, thresholds, rng)
        geometric_ratio, mean_ratio = _compare_means(lengths, thresholds)
        # A simplex that has removed half of the infeasibilities is likely to end before IPX would.
        is_candidate = geometric_ratio >= 1 and 2 * infeasible_count >= peak_infeasible_count
        evidence = (
            f"After {pause:,} iterations of the dual simplex, {infeasible_count:,} variables were "
            f"infeasible, and sampled rows of the basis inverse averaged {np.mean(lengths):,.0f} nonzeros"
        )
        if is_candidate and mean_ratio >= 1:
            return Method(IPX, f"{evidence}, so IPX took over.")
        if pause < last_pause:
            pause *= 4 if min(geometric_ratio, mean_ratio) < 0.5 else 2
            pause = pause if 1.5 * pause < last_pause else last_pause
        elif is_candidate and mean_ratio >= 0.5 and pause < dimension:
            pause += math.ceil(last_pause / 2)
        else:
            return Method(SIMPLEX, f"{evidence}, so it continued.")
    return Method(SIMPLEX, "The dual simplex ended while it was being probed.")


def _compare_means(lengths: list[int], thresholds: tuple[float, float]) -> tuple[float, float]:
    """The geometric and the arithmetic mean of `lengths`, each divided by its threshold."""
    return geometric_mean(lengths) / thresholds[0], fmean(lengths) / thresholds[1]


def _sample_inverse_row_lengths(
    highs: Any, thresholds: tuple[float, float], rng: np.random.Generator
) -> list[int]:
    """Count the nonzeros in random rows of the basis inverse, among the rows of structural columns.

    Sampling stops early once it is clear whether the means of the counts both reach their `thresholds`.
    """
    positions = np.flatnonzero(highs.getBasicVariables()[1] >= 0)
    lengths: list[int] = []
    for batch in batched(rng.permutation(positions)[:MAX_SAMPLE_SIZE].tolist(), BATCH_SIZE, strict=False):
        lengths += [max(int(np.count_nonzero(highs.getBasisInverseRow(row)[1])), 1) for row in batch]
        geometric_ratio, mean_ratio = _compare_means(lengths, thresholds)
        margin = math.exp(SIGNIFICANCE * np.log(lengths).std() / math.sqrt(len(lengths)))
        if geometric_ratio * margin < 1 or min(geometric_ratio, mean_ratio) > margin:
            break
    return lengths or [1]
